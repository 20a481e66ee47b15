use anyhow::Result;
use cipherblas::Job;

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::Task;
use crate::report::units;
use crate::suite::Suite;
use crate::timing::median;

pub const SUITE: Suite = Suite {
    name: "privacy",
    title: "Privacy options",
    about: "\
The GPT-2 layer again. A wider modulus takes more GEMMs and a larger ring, whose masks 2,048 rows do
not fill. Hiding also takes one encryption for each column of the result.",
    from: Set::Scoreboard,
    run,
};

const TOLERANCE: f64 = 1e-3;

fn run(bench: &mut Bench) -> Result<()> {
    let task = Task::layer(data::gpt2_layer()?);
    type Setting = fn(Job) -> Job;
    let options: [(_, Setting); 2] = [
        ("`--share-result`", Job::share_result),
        ("`--hide-plain`", Job::hide_plain),
    ];
    for (name, option) in options {
        let workload = task.planned(|job| option(job.tolerance(TOLERANCE)))?;
        let mut client = Vec::new();
        let side = Side::ours(|| {
            workload.run_counting(|stages| {
                client.push(stages.encrypt + stages.decrypt);
                stages.eval
            })
        });
        let run = bench.measure(TOLERANCE, &mut [side])?[0];
        let plan = &workload.plan;
        bench.report.row(
            &[
                "Option",
                "N",
                "Modulus",
                "`eval`",
                "`encrypt` plus `decrypt`",
                "Input",
                "Result",
            ],
            [
                name.into(),
                plan.ring_degree().unwrap_or(0).to_string(),
                format!("2^{}", plan.log_q().unwrap_or(0)),
                units::seconds(run.seconds),
                units::seconds(median(client)),
                units::bytes(plan.sizes().input),
                units::bytes(plan.sizes().output),
            ],
        );
    }
    Ok(())
}
