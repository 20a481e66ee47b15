use anyhow::Result;
use cipherblas::{Job, Method, Scheme};

use super::{Set, Suite};
use crate::bench::Bench;
use crate::jobs::Stages;
use crate::report::Goal::AtLeast;
use crate::report::units::{seconds, times};
use crate::timing::median;
use crate::{Task, data};

pub const SUITE: Suite = Suite {
    name: "threads",
    title: "Threads",
    about: "\
One job for each method, on one thread and on two. A gain is the median over pairs of runs, and the
target covers each time of 100 ms or more.",
    from: Set::Default,
    run,
};

type Case = (&'static str, fn() -> Task, fn(Job) -> Job);

fn reals([n, m, p]: [usize; 3]) -> [cipherblas::ndarray::Array2<f64>; 2] {
    [data::reals(1, [n, m], 1.0), data::reals(2, [m, p], 1.0)]
}

fn bytes([n, m, p]: [usize; 3]) -> Task {
    Task::product([data::integers(1, [n, m], 8), data::integers(2, [m, p], 8)])
}

fn network() -> Task {
    let ([x, w], v) = (reals([256, 128, 128]), data::reals(3, [128, 16], 1.0));
    let want = x.dot(&w).pow2().dot(&v);
    Task::new("(x @ w) ** 2 @ v", vec![("x", x), ("w", w), ("v", v)], want)
}

const CASES: [Case; 10] = [
    (
        "CP-MM, 2048×768×3072",
        || Task::product(reals([2048, 768, 3072])),
        |job| job.tolerance(0.03),
    ),
    (
        "CP-MM on 8-bit integers, 2048³",
        || bytes([2048; 3]),
        Job::exact,
    ),
    (
        "CP-MM with `--hide-plain`, 2048×256×256",
        || Task::product(reals([2048, 256, 256])),
        Job::hide_plain,
    ),
    (
        "Polynomial products, 128×2048×3072",
        || Task::product(reals([128, 2048, 3072])),
        |job| job.method(Method::Blas),
    ),
    (
        "`diagonal`, 64×1024×1024",
        || Task::product(reals([64, 1024, 1024])),
        |job| job.method(Method::Diagonal),
    ),
    (
        "`bicyclic`, 256³",
        || Task::of_two_secrets(reals([256; 3])),
        |job| job.method(Method::Bicyclic),
    ),
    (
        "`blas` with both encrypted, 512³",
        || Task::of_two_secrets(reals([512; 3])),
        |job| job.method(Method::Blas),
    ),
    ("`tensor`, `(x @ w) ** 2 @ v`", network, |job| {
        job.method(Method::Tensor)
    }),
    (
        "Ristretto, 64³",
        || bytes([64; 3]),
        |job| job.exact().scheme(Scheme::Ristretto),
    ),
    (
        "P-256, 32³",
        || bytes([32; 3]),
        |job| job.exact().scheme(Scheme::P256),
    ),
];

const CC_MM: Case = (
    "CC-MM, 2048³",
    || Task::of_two_secrets(reals([2048; 3])),
    |job| job.tolerance(0.03),
);
const PAILLIER: Case = (
    "Paillier, 64×32×16",
    || bytes([64, 32, 16]),
    |job| job.exact().scheme(Scheme::Paillier),
);

fn run(bench: &mut Bench) -> Result<()> {
    if std::thread::available_parallelism()?.get() < 2 {
        bench.report.note("Skipped: this machine has one core.");
        return Ok(());
    }
    let large = [(CC_MM, 3.0), (PAILLIER, 0.1)].into_iter();
    let large = Vec::from_iter(large.filter(|(case, size)| bench.takes_large(case.0, *size)));
    let two = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    let (mut least, rounds) = (None::<f64>, if bench.set == Set::Default { 3 } else { 9 });
    for (name, task, options) in CASES
        .into_iter()
        .chain(large.into_iter().map(|(case, _)| case))
    {
        let task = task();
        let workload = task.planned(options)?;
        let rounds = if name == CC_MM.0 { 3 } else { rounds };
        let pair = |_| Ok([workload.stages()?, two.install(|| workload.stages())?]);
        // The first pair maps the memory that the others use.
        let pairs = (0..=rounds)
            .map(pair)
            .collect::<Result<Vec<_>>>()?
            .split_off(1);
        let mut cells = vec![name.to_owned()];
        for time in [|stages: &Stages| stages.eval, Stages::total] {
            let one = median(pairs.iter().map(|[one, _]| time(one)));
            let gain = median(pairs.iter().map(|[one, two]| time(one) / time(two)));
            cells.extend([seconds(one), times(gain)]);
            least = least
                .into_iter()
                .chain((one >= 0.1).then_some(gain))
                .reduce(f64::min);
        }
        bench.report.row(
            "Job                                     | `eval`  | Gain on two | All three stages | Gain on two",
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
