//! Each kernel on each instruction set of this processor.

use std::time::Duration;

use cipherblas_benches::{Request, each_kernel};
use criterion::Criterion;

fn main() {
    if !Request::new(std::env::args_os()).criterion {
        return;
    }
    // Criterion's defaults would take 8 s for each of dozens of kernels.
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .configure_from_args();
    each_kernel(|kernel| {
        let name = format!("{}/{}", kernel.name, kernel.lanes);
        criterion.bench_function(&name, |bencher| bencher.iter(&mut *kernel.run));
    });
    criterion.final_summary();
}
