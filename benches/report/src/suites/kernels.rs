use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;

use crate::bench::{Bench, Set};
use crate::kernels::each_kernel;
use crate::report::units::{number, percent, seconds};
use crate::suite::Suite;

pub const SUITE: Suite = Suite {
    name: "kernels",
    title: "Kernels against the processor's limits",
    about: "\
Each limit is measured, by a loop that does nothing but that kind of operation on the same lanes, or
that only reads memory. A kernel's share counts the operations that its algorithm needs. Times here
are the least of many.",
    from: Set::Default,
    run,
};

/// The time for one kernel and its limit together.
const SECONDS_PER_KERNEL: f64 = 0.3;
/// Calls are timed in batches this long, so that reading the clock does not count.
const SECONDS_PER_BATCH: f64 = 1e-3;

/// The least seconds of one call, for each of two pieces of work that take turns.
fn least_seconds(mut works: [&mut dyn FnMut(); 2]) -> [f64; 2] {
    let mut least = [f64::INFINITY; 2];
    let mut calls = [1; 2];
    let start = Instant::now();
    while start.elapsed().as_secs_f64() < SECONDS_PER_KERNEL {
        for ((work, least), calls) in works.iter_mut().zip(&mut least).zip(&mut calls) {
            let start = Instant::now();
            (0..*calls).for_each(|_| black_box(&mut *work)());
            *least = least.min(start.elapsed().as_secs_f64() / f64::from(*calls));
            *calls = (SECONDS_PER_BATCH / *least).ceil() as u32;
        }
    }
    least
}

fn run(bench: &mut Bench) -> Result<()> {
    each_kernel(|kernel| {
        let Some(mut limit) = kernel.limit.filter(|_| kernel.lanes != "portable") else {
            return;
        };
        let mut spun = 0;
        let [time, spinning] = least_seconds([kernel.run, &mut || spun = (limit.spin)()]);
        let peak = spun as f64 / spinning;
        bench.report.row(
            &[
                "Kernel",
                "Lanes",
                "Time",
                "The limit, in 10⁹ a second",
                "Share of it",
            ],
            [
                kernel.name.into(),
                kernel.lanes.into(),
                seconds(time),
                format!("{} {}", number(peak / 1e9), limit.unit),
                percent(limit.needed as f64 / time / peak),
            ],
        );
    });
    Ok(())
}
