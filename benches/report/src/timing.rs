use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// One timed run of anyone's code. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Run {
    pub seconds: f64,
    /// The largest in any entry.
    pub error: f64,
    /// What the server must be sent once.
    pub keys: u64,
    /// The encrypted inputs and the result.
    pub traffic: u64,
    /// In bits, and `None` for what is not encrypted.
    pub security: Option<u32>,
}

/// Runs `work`, and returns its result with the seconds that it took.
pub fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, f64), E> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

/// The seconds that `work` takes.
pub fn seconds_of(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The middle one of some samples.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The largest difference between the two, which is infinite if one is not a number.
pub fn largest_error<'a>(
    got: impl IntoIterator<Item = &'a f64>,
    want: impl IntoIterator<Item = &'a f64>,
) -> f64 {
    let errors = got
        .into_iter()
        .zip(want)
        .map(|(got, want)| (got - want).abs());
    errors.fold(0.0, |most, error| {
        if error.is_nan() {
            f64::INFINITY
        } else {
            error.max(most)
        }
    })
}

/// Runs `work` on a rayon pool of this size.
pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?
        .install(work)
}
