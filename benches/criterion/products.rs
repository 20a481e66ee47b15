//! Each stage of `x @ w + b` through the public interface, on one thread.

use std::time::Duration;

use anyhow::Result;
use cipherblas::Job;
use cipherblas_benches::{Task, Workload, data, on_threads};
use criterion::{Criterion, SamplingMode};

fn stages(criterion: &mut Criterion, name: &str, workload: &Workload) -> Result<()> {
    let input = workload.encrypt()?;
    let reply = workload.eval(&input)?;
    workload.stages()?;

    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("encrypt", |b| b.iter(|| workload.encrypt().expect("it ran above")));
    group.bench_function("eval", |b| b.iter(|| workload.eval(&input).expect("it ran above")));
    group.bench_function("decrypt", |b| b.iter(|| workload.decrypt(&reply).expect("it ran above")));
    Ok(())
}

fn suite(criterion: &mut Criterion) -> Result<()> {
    type Options = fn(Job) -> Job;
    let jobs: [(&str, [usize; 3], Option<u32>, Options); 5] = [
        ("reals to 1e-2", [2048, 512, 512], None, |job| job.tolerance(1e-2)),
        ("reals to 1e-2, public key", [2048, 512, 512], None, |job| {
            job.tolerance(1e-2).public_encryption()
        }),
        ("reals to 1e-10", [4096, 256, 256], None, |job| job.tolerance(1e-10)),
        ("reals to 1e-2", [1, 512, 512], None, |job| job.tolerance(1e-2)),
        ("8-bit integers", [2048, 512, 512], Some(8), Job::exact),
    ];
    for (kind, [rows, inner, columns], bits, options) in jobs {
        let operands =
            [(1, [rows, inner]), (2, [inner, columns]), (3, [1, columns])].map(|(seed, shape)| {
                match bits {
                    Some(bits) => data::integers(seed, shape, bits),
                    None => data::reals(seed, shape, 1.0),
                }
            });
        let task = Task::layer(operands);
        let workload = task.planned(options)?;
        stages(criterion, &format!("{rows}x{inner}x{columns}, {kind}"), &workload)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    on_threads(1, || {
        let mut criterion = Criterion::default()
            .sample_size(10)
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_secs(2))
            .configure_from_args();
        suite(&mut criterion)?;
        criterion.final_summary();
        Ok(())
    })
}
