use anyhow::Result;
use cipherblas::{Job, Method, Scheme};

use crate::bench::{Bench, Set};
use crate::data;
use crate::jobs::{Stages, Task};
use crate::report::Goal::AtLeast;
use crate::report::units::{seconds, times};
use crate::suite::Suite;
use crate::timing::median;

pub const SUITE: Suite = Suite {
    name: "threads",
    title: "Threads",
    about: "\
One job for each method, on one thread and on two. A gain is the median over pairs of runs, and the
target covers each time of 100 ms or more.",
    from: Set::Default,
    run,
};

/// A stage that takes fewer seconds than this is not held to the target.
const SHORTEST_JUDGED: f64 = 0.1;

struct Case {
    name: &'static str,
    task: fn() -> Task,
    options: fn(Job) -> Job,
}

fn reals([n, m, p]: [usize; 3]) -> [cipherblas::ndarray::Array2<f64>; 2] {
    [data::reals(1, [n, m], 1.0), data::reals(2, [m, p], 1.0)]
}

fn bytes([n, m, p]: [usize; 3]) -> Task {
    Task::product([data::integers(1, [n, m], 8), data::integers(2, [m, p], 8)])
}

fn network() -> Task {
    let [x, w] = reals([256, 128, 128]);
    let v = data::reals(3, [128, 16], 1.0);
    let want = x.dot(&w).pow2().dot(&v);
    Task::new("(x @ w) ** 2 @ v", vec![("x", x), ("w", w), ("v", v)], want)
}

const CASES: [Case; 10] = [
    Case {
        name: "CP-MM, 2048×768×3072",
        task: || Task::product(reals([2048, 768, 3072])),
        options: |job| job.tolerance(0.03),
    },
    Case {
        name: "CP-MM on 8-bit integers, 2048³",
        task: || bytes([2048; 3]),
        options: Job::exact,
    },
    Case {
        name: "CP-MM with `--hide-plain`, 2048×256×256",
        task: || Task::product(reals([2048, 256, 256])),
        options: Job::hide_plain,
    },
    Case {
        name: "Polynomial products, 128×2048×3072",
        task: || Task::product(reals([128, 2048, 3072])),
        // For many requests, CP-MM on fixed masks would win.
        options: |job| job.method(Method::Blas).requests(1),
    },
    Case {
        name: "`diagonal`, 64×1024×1024",
        task: || Task::product(reals([64, 1024, 1024])),
        options: |job| job.method(Method::Diagonal),
    },
    Case {
        name: "`bicyclic`, 256³",
        task: || Task::of_two_secrets(reals([256; 3])),
        options: |job| job.method(Method::Bicyclic),
    },
    Case {
        name: "`blas` with both encrypted, 512³",
        task: || Task::of_two_secrets(reals([512; 3])),
        options: |job| job.method(Method::Blas),
    },
    Case {
        name: "`tensor`, `(x @ w) ** 2 @ v`",
        task: network,
        options: |job| job.method(Method::Tensor),
    },
    Case {
        name: "Ristretto, 64³",
        task: || bytes([64; 3]),
        options: |job| job.exact().scheme(Scheme::Ristretto),
    },
    Case {
        name: "P-256, 32³",
        task: || bytes([32; 3]),
        options: |job| job.exact().scheme(Scheme::P256),
    },
];

const CC_MM: Case = Case {
    name: "CC-MM, 2048³",
    task: || Task::of_two_secrets(reals([2048; 3])),
    options: |job| job.tolerance(0.03),
};
const PAILLIER: Case = Case {
    name: "Paillier, 64×32×16",
    task: || bytes([64, 32, 16]),
    options: |job| job.exact().scheme(Scheme::Paillier),
};

fn run(bench: &mut Bench) -> Result<()> {
    if std::thread::available_parallelism()?.get() < 2 {
        bench.report.note("Skipped: this machine has one core.");
        return Ok(());
    }
    let large = [(CC_MM, 3.0), (PAILLIER, 0.1)].into_iter();
    let large =
        Vec::from_iter(large.filter(|(case, gigabytes)| bench.takes_large(case.name, *gigabytes)));
    let two = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    let mut least = None::<f64>;
    let rounds = if bench.set == Set::Default { 3 } else { 9 };
    for case in CASES
        .into_iter()
        .chain(large.into_iter().map(|(case, _)| case))
    {
        let task = (case.task)();
        let workload = task.protected(case.options)?;
        let rounds = if case.name == CC_MM.name { 3 } else { rounds };
        let pair = |_| Ok([workload.stages()?, two.install(|| workload.stages())?]);
        // The first pair maps the memory that the others use.
        let pairs = (0..=rounds)
            .map(pair)
            .collect::<Result<Vec<_>>>()?
            .split_off(1);
        let mut cells = vec![case.name.to_owned()];
        for time in [|stages: &Stages| stages.eval, Stages::total] {
            let one = median(pairs.iter().map(|[one, _]| time(one)));
            let gain = median(pairs.iter().map(|[one, two]| time(one) / time(two)));
            cells.extend([seconds(one), times(gain)]);
            least = least
                .into_iter()
                .chain((one >= SHORTEST_JUDGED).then_some(gain))
                .reduce(f64::min);
        }
        bench.report.row(
            &[
                "Job",
                "`eval`",
                "Gain on two",
                "All three stages",
                "Gain on two",
            ],
            cells,
        );
    }
    bench.report.target(
        "The least gain from a second thread",
        least,
        AtLeast(1.7),
        times,
    );
    Ok(())
}
