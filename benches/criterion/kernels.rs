//! Each kernel on each instruction set of this processor.

use std::time::Duration;

use cipherblas_benches::each_kernel;
use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    each_kernel(|kernel| {
        let name = format!("{}/{}", kernel.name, kernel.lanes);
        criterion.bench_function(&name, |bencher| bencher.iter(&mut *kernel.run));
    });
    criterion.final_summary();
}
