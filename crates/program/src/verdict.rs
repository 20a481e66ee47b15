//! Judges the rows of a reply by their witnesses.

use std::sync::Arc;

/// Whether a row of a result can be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It is within the plan's bound.
    Sound,
    /// One of its values left a watched range.
    Culprit {
        /// Where that happened, as the plan's summary names it.
        layer: Arc<str>,
    },
    /// It shares its ciphertexts with a culprit, which may have ruined it. Send it again without the culprits.
    Bystander,
}

/// What one witness must pass.
#[derive(Clone, Debug)]
pub struct Test {
    pub layer: Arc<str>,
    /// The largest witness of a sound row.
    pub threshold: f64,
    /// The largest slot of any kind, if all rows are sound.
    pub peak: f64,
    /// What decoding adds to each slot, as a share of the largest.
    pub float_share: f64,
    /// The deviation of the client's blur in each coefficient.
    pub blur: Option<f64>,
}

/// A row that has failed a test.
pub struct Outlier {
    /// A bound on each of its decrypted witnesses.
    pub witnesses: Vec<f64>,
    /// Its own slot, and those of any spare rows that are its copies.
    pub slots: usize,
}

/// A proof that outliers have done no harm.
pub trait Confinement: std::fmt::Debug + Send + Sync {
    /// Whether the witnesses of these `outliers` are true, and every other row of their ciphertexts is intact.
    fn holds(&self, outliers: &[Outlier]) -> bool;
}

/// The verdicts on some `rows` that share their ciphertexts. For each of the `tests`, `witnesses` has every slot, of which
/// the first of each row is `stride` after that of the last.
#[cfg(feature = "rlwe")]
pub(crate) fn verdicts(
    tests: &[Test],
    confinement: Option<&dyn Confinement>,
    witnesses: &[zeroize::Zeroizing<Vec<f64>>],
    rows: usize,
    stride: usize,
) -> Vec<Verdict> {
    let of_rows = |slots: &[f64]| of_rows(slots, rows, stride);
    let passes = |(test, slots): &(&Test, &zeroize::Zeroizing<Vec<f64>>)| {
        largest(slots) <= test.peak && of_rows(slots).iter().all(|&own| own <= test.threshold)
    };
    let mut from_failure = tests.iter().zip(witnesses).skip_while(passes).peekable();
    let Some((failed, _)) = from_failure.peek() else {
        return vec![Verdict::Sound; rows];
    };

    if let Some(verdicts) = confinement.and_then(|proof| confined(tests, proof, witnesses, rows)) {
        return verdicts;
    }

    // A later layer may have got an outlier from a neighbouring row, so only this one names culprits.
    let layer = failed.layer.clone();
    let mut verdicts = vec![Verdict::Bystander; rows];
    for (test, slots) in from_failure.take_while(|(test, _)| test.layer == layer) {
        let slack = test.float_share * largest(slots);
        // No sum of squares is negative, so this one has wrapped around.
        if slots.iter().any(|&slot| slot < -test.peak - slack) {
            break;
        }
        for (verdict, _) in verdicts
            .iter_mut()
            .zip(of_rows(slots))
            .filter(|&(_, own)| own - slack > test.threshold)
        {
            *verdict = Verdict::Culprit {
                layer: layer.clone(),
            };
        }
    }
    verdicts
}

/// The witness of each of some `rows`. The spare ones are copies of the last, which answers for them.
#[cfg(feature = "rlwe")]
fn of_rows(slots: &[f64], rows: usize, stride: usize) -> Vec<f64> {
    let mut witnesses = Vec::from_iter(slots.iter().step_by(stride).copied());
    let worst_copy = witnesses.drain(rows - 1..).fold(f64::MIN, f64::max);
    witnesses.push(worst_copy);
    witnesses
}

#[cfg(feature = "rlwe")]
fn largest(slots: &[f64]) -> f64 {
    slots.iter().fold(0.0, |most, slot| slot.abs().max(most))
}

/// The verdicts on `rows` that have one slot each, if their outliers are proved to be confined. No row is then a bystander.
#[cfg(feature = "rlwe")]
fn confined(
    tests: &[Test],
    proof: &dyn Confinement,
    witnesses: &[zeroize::Zeroizing<Vec<f64>>],
    rows: usize,
) -> Option<Vec<Verdict>> {
    let slacks = Vec::from_iter(
        tests
            .iter()
            .zip(witnesses)
            .map(|(test, slots)| test.float_share * largest(slots)),
    );
    let mut verdicts = vec![Verdict::Sound; rows];
    let mut outliers = Vec::new();
    let by_rows = Vec::from_iter(witnesses.iter().map(|slots| of_rows(slots, rows, 1)));
    for (row, verdict) in verdicts.iter_mut().enumerate() {
        let own = Vec::from_iter(
            by_rows
                .iter()
                .zip(&slacks)
                .map(|(own, slack)| own[row] + slack),
        );
        let Some(failed) = tests
            .iter()
            .zip(&own)
            .position(|(test, &own)| own > test.threshold)
        else {
            continue;
        };
        // Decoding beside a huge witness must not make a culprit of a sound row.
        (own[failed] - 2.0 * slacks[failed] > tests[failed].threshold).then_some(())?;
        *verdict = Verdict::Culprit {
            layer: tests[failed].layer.clone(),
        };
        let copies = if row + 1 == rows {
            witnesses[0].len() - rows
        } else {
            0
        };
        outliers.push(Outlier {
            witnesses: own,
            slots: 1 + copies,
        });
    }
    (!outliers.is_empty() && proof.holds(&outliers)).then_some(verdicts)
}
