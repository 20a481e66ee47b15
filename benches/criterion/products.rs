//! Each stage of `x @ w + b` through the public interface, on one thread.

use std::cell::LazyCell;
use std::time::Duration;

use anyhow::Result;
use cipherblas::Job;
use cipherblas_benches::{Request, Task, data, on_threads};
use criterion::{Criterion, SamplingMode};

struct Product {
    label: &'static str,
    /// Rows, terms and columns.
    shape: [usize; 3],
    /// The width of the entries, if they are integers.
    integer_bits: Option<u32>,
    options: fn(Job) -> Job,
}

const PRODUCTS: [Product; 5] = [
    Product {
        label: "reals to 1e-2",
        shape: [2048, 512, 512],
        integer_bits: None,
        options: |job| job.tolerance(1e-2),
    },
    Product {
        label: "reals to 1e-2, public key",
        shape: [2048, 512, 512],
        integer_bits: None,
        options: |job| job.tolerance(1e-2).public_encryption(),
    },
    Product {
        label: "reals to 1e-10",
        shape: [4096, 256, 256],
        integer_bits: None,
        options: |job| job.tolerance(1e-10),
    },
    Product {
        label: "reals to 1e-2",
        shape: [1, 512, 512],
        integer_bits: None,
        options: |job| job.tolerance(1e-2),
    },
    Product {
        label: "8-bit integers",
        shape: [2048, 512, 512],
        integer_bits: Some(8),
        options: Job::exact,
    },
];

impl Product {
    fn task(&self) -> Task {
        let [rows, inner, columns] = self.shape;
        let operand = |seed, shape| match self.integer_bits {
            Some(bits) => data::integers(seed, shape, bits),
            None => data::reals(seed, shape, 1.0),
        };
        let x = operand(1, [rows, inner]);
        let w = operand(2, [inner, columns]);
        let b = operand(3, [1, columns]);
        Task::layer([x, w, b])
    }

    fn time_stages(&self, criterion: &mut Criterion) {
        // Nothing is prepared for a product that is only listed, or that a filter leaves out.
        let task = LazyCell::new(|| self.task());
        let workload = LazyCell::new(|| {
            let workload = task.planned(self.options).expect("the product has a plan");
            workload.stages().expect("the answer keeps its bound");
            workload
        });
        let input = LazyCell::new(|| workload.encrypt().expect("it ran once"));
        let reply = LazyCell::new(|| workload.eval(&input).expect("it ran once"));

        let [rows, inner, columns] = self.shape;
        let mut group =
            criterion.benchmark_group(format!("{rows}x{inner}x{columns}, {}", self.label));
        group.sampling_mode(SamplingMode::Flat);
        group.bench_function("encrypt", |bencher| {
            let workload = LazyCell::force(&workload);
            bencher.iter(|| workload.encrypt().expect("it ran once"));
        });
        group.bench_function("eval", |bencher| {
            let input = LazyCell::force(&input);
            bencher.iter(|| workload.eval(input).expect("it ran once"));
        });
        group.bench_function("decrypt", |bencher| {
            let reply = LazyCell::force(&reply);
            bencher.iter(|| workload.decrypt(reply).expect("it ran once"));
        });
    }
}

fn main() -> Result<()> {
    let request = Request::new(std::env::args_os());
    if !request.criterion {
        return Ok(());
    }
    on_threads(1, || {
        let mut criterion = Criterion::default()
            .sample_size(10)
            .nresamples(10_000)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_secs(1))
            .configure_from_args();
        for mut product in PRODUCTS {
            // Tests are built with overflow checks, under which the full sizes take a minute.
            if request.smoke_run {
                product.shape = product.shape.map(|len| len.div_ceil(16));
            }
            product.time_stages(&mut criterion);
        }
        criterion.final_summary();
        Ok(())
    })
}
