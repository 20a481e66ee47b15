//! Runs our side of a race again, as accurately as a peer that errs far less.

use anyhow::Result;
use cipherblas::Job;

use super::workload::Task;
use crate::bench::{Bench, Side};
use crate::report::Race;

/// A peer whose error is this many times smaller than ours gets a row at its accuracy. Errors vary from run to run, so this
/// is less than the 100 at which the row is promised.
const FAR_MORE_ACCURATE: f64 = 50.0;

/// The tolerances that are tried, as multiples of the peer's error. A promise is several times the error that is then measured.
const SLACKS: [f64; 4] = [8.0, 4.0, 2.0, 1.0];

/// Adds a row to the `race` that was reported last, for each such peer. Its measured error is no larger than the peer's.
pub fn match_accuracy(
    bench: &mut Bench,
    race: &Race,
    task: &Task,
    options: impl Fn(Job) -> Job,
) -> Result<()> {
    for (peer, theirs) in race.encrypted_peers() {
        if theirs.error * FAR_MORE_ACCURATE > race.ours().error {
            continue;
        }
        for slack in SLACKS {
            let tolerance = slack * theirs.error;
            let workload = task.planned(|job| options(job).tolerance(tolerance))?;
            let run = bench.measure(tolerance, &mut [Side::ours(|| workload.run())])?[0];
            if run.error <= theirs.error {
                bench
                    .report
                    .join_race(format!("cipherblas, as accurate as {peer}"), run);
                break;
            }
        }
    }
    Ok(())
}
