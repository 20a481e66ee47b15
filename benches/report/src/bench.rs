//! What a suite is given: its settings, its report, and the way to time rivals fairly.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cipherblas::ndarray::Array2;
use cipherblas_kernels::{Grouped, Isa};

use crate::peer::Peer;
use crate::report::{Race, Section, units};
use crate::timing::{Run, largest_error, median, seconds_of, timed};

/// It is odd, so that the median is one of the runs.
const MOST_ROUNDS: usize = 21;
/// A side may overrun its time to get this many runs.
const ROUNDS_FOR_A_MEDIAN: usize = 3;
/// The time that one side has for one job, on the scoreboard and elsewhere.
const SCOREBOARD_SECONDS: f64 = 4.0;
const QUICK_SECONDS: f64 = 1.0;

/// How much of the report runs. Each set includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Set {
    /// Minutes and under 2 GB on a small board.
    Default,
    /// Every target, and the peers.
    Scoreboard,
    /// Every target, and all of the papers' tables.
    Full,
}

pub struct Bench {
    pub set: Set,
    /// Where the peers are installed, if they take part.
    pub peers: Option<PathBuf>,
    pub memory: u64,
    pub report: Section,
}

/// One of the rivals in a job.
pub struct Side<'a> {
    pub name: String,
    run: Box<dyn FnMut() -> Result<Run> + 'a>,
}

impl<'a> Side<'a> {
    pub fn new(name: impl Into<String>, run: impl FnMut() -> Result<Run> + 'a) -> Self {
        Self {
            name: name.into(),
            run: Box::new(run),
        }
    }

    pub fn ours(run: impl FnMut() -> Result<Run> + 'a) -> Self {
        Self::new("cipherblas", run)
    }

    /// Ours with its default protections, which no peer has.
    pub fn protected(run: impl FnMut() -> Result<Run> + 'a) -> Self {
        Self::new("cipherblas, by default", run)
    }

    /// One run, outside any measurement.
    pub fn run_once(&mut self) -> Result<Run> {
        (self.run)()
    }

    /// Lends this side to one job, and keeps it for the next.
    pub fn borrowed(&mut self) -> Side<'_> {
        Side::new(&self.name, &mut self.run)
    }
}

/// The runs of one side so far.
#[derive(Clone, Default)]
struct Record {
    runs: Vec<Run>,
    /// This includes the parts of a run that do not count towards its time.
    seconds_spent: f64,
}

impl Record {
    /// The median time and the largest error. Sizes do not change from run to run.
    fn summary(&self) -> Run {
        Run {
            seconds: median(self.runs.iter().map(|run| run.seconds)),
            error: self.runs.iter().fold(0.0, |most, run| run.error.max(most)),
            ..self.runs[0]
        }
    }
}

impl Bench {
    /// Whether a `job` has the `gigabytes` that it needs. If not, the report says so.
    pub fn fits(&mut self, job: &str, gigabytes: f64) -> bool {
        let needed = (gigabytes * 1e9) as u64;
        if needed > self.memory {
            let [needed, free] = [needed, self.memory].map(units::bytes);
            self.report.note(format!(
                "Skipped: {job} needs about {needed}, and {free} is free."
            ));
        }
        needed <= self.memory
    }

    /// Whether to run a job that is too large for the default set. It needs about `gigabytes`.
    pub fn takes_large(&mut self, job: &str, gigabytes: f64) -> bool {
        self.set > Set::Default && self.fits(job, gigabytes)
    }

    /// Whether to run a job. Only one that is too large for the default set has `gigabytes`.
    pub fn takes(&mut self, job: &str, gigabytes: Option<f64>) -> bool {
        gigabytes.is_none_or(|gigabytes| self.takes_large(job, gigabytes))
    }

    /// Starts a peer, if peers take part.
    pub fn peer(
        &self,
        name: &str,
        arguments: &[&str],
        operands: &[&Array2<f64>],
    ) -> Result<Option<Peer>> {
        self.peers
            .as_ref()
            .map(|folder| Peer::start(folder, name, arguments, operands))
            .transpose()
    }

    /// Starts a peer that has one job, if peers take part, and gives it as a side in that job.
    pub fn rival(
        &self,
        name: &str,
        arguments: &[&str],
        operands: &[&Array2<f64>],
    ) -> Result<Option<Side<'static>>> {
        let side = |mut peer: Peer| Side::new(peer.name.clone(), move || peer.ask(""));
        Ok(self.peer(name, arguments, operands)?.map(side))
    }

    /// The unencrypted product: OpenBLAS if peers take part, and otherwise our own GEMM.
    pub fn dgemm(&self, x: &Array2<f64>, w: &Array2<f64>) -> Result<Side<'static>> {
        if let Some(peer) = self.rival("dgemm.py", &[], &[x, w])? {
            return Ok(peer);
        }
        let [left, right] = [x, w].map(|matrix| Vec::from_iter(matrix.t().iter().copied()));
        let right = Grouped::new(right, w.nrows());
        let rows = x.nrows();
        let want = x.row(0).dot(w);
        // Ones, so that its pages are mapped before it is timed.
        let mut product = vec![1.0; rows * w.ncols()];
        Ok(Side::new("our plain f64 GEMM", move || {
            let seconds = seconds_of(|| Isa::best().gemm(&left, &right, &mut product));
            let error = largest_error(product.iter().step_by(rows), &want);
            let traffic = (size_of::<f64>() * (left.len() + product.len())) as u64;
            Ok(Run {
                seconds,
                error,
                traffic,
                ..Run::default()
            })
        }))
    }

    /// Each side's median time and largest error, which must be within `tolerance`. The sides take
    /// turns, so that they meet the same noise, and each stops when it has used its time.
    pub fn measure(&self, tolerance: f64, sides: &mut [Side]) -> Result<Vec<Run>> {
        let budget = if self.set == Set::Scoreboard {
            SCOREBOARD_SECONDS
        } else {
            QUICK_SECONDS
        };
        let mut records = vec![Record::default(); sides.len()];
        for round in 0..MOST_ROUNDS {
            let allowed = if round < ROUNDS_FOR_A_MEDIAN {
                budget * ROUNDS_FOR_A_MEDIAN as f64
            } else {
                budget
            };
            for (side, record) in sides.iter_mut().zip(&mut records) {
                if record.seconds_spent < allowed {
                    let (run, seconds) = timed(&mut side.run)?;
                    ensure!(
                        run.error <= tolerance,
                        "{} errs by {:.1e}",
                        side.name,
                        run.error
                    );
                    record.runs.push(run);
                    record.seconds_spent += seconds;
                }
            }
        }
        Ok(records.iter().map(Record::summary).collect())
    }

    /// Measures a job of the scoreboard, and reports it.
    pub fn race<'a>(
        &mut self,
        job: &str,
        tolerance: f64,
        ours: Side<'a>,
        others: impl IntoIterator<Item = Side<'a>>,
    ) -> Result<Race> {
        let mut sides = Vec::from_iter([ours].into_iter().chain(others));
        let runs = self.measure(tolerance, &mut sides)?;
        let race = Race {
            job: job.into(),
            entries: sides.into_iter().map(|side| side.name).zip(runs).collect(),
        };
        self.report.race(&race);
        Ok(race)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bench(set: Set) -> Bench {
        Bench {
            set,
            peers: None,
            memory: 3_000_000_000,
            report: Section::new(""),
        }
    }

    #[test]
    fn large_jobs_run_only_when_asked_for_and_when_they_fit() {
        let taken = [(Set::Default, 1.0), (Set::Full, 2.9), (Set::Full, 3.1)]
            .map(|(set, gigabytes)| bench(set).takes_large("a job", gigabytes));
        assert_eq!(taken, [false, true, false]);
    }

    #[test]
    fn a_wrong_answer_stops_the_benchmark() {
        let side = |error| {
            [Side::ours(move || {
                Ok(Run {
                    error,
                    ..Run::default()
                })
            })]
        };
        assert!(bench(Set::Default).measure(1e-3, &mut side(1e-3)).is_ok());
        for error in [2e-3, f64::NAN, largest_error(&[f64::NAN, 0.0], &[0.0; 2])] {
            assert!(bench(Set::Default).measure(1e-3, &mut side(error)).is_err());
        }
    }
}
