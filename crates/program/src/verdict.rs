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

/// The verdicts on some `rows` that share their ciphertexts. For each of the `tests`, `witnesses` has every slot, of which
/// the first of each row is `stride` after that of the last.
#[cfg(feature = "rlwe")]
pub(crate) fn verdicts(
    tests: &[Test],
    witnesses: &[zeroize::Zeroizing<Vec<f64>>],
    rows: usize,
    stride: usize,
) -> Vec<Verdict> {
    let of_rows = |slots: &[f64]| Vec::from_iter(slots.iter().step_by(stride).take(rows).copied());
    let largest = |slots: &[f64]| slots.iter().fold(0.0, |most, slot| slot.abs().max(most));
    let passes = |(test, slots): &(&Test, &zeroize::Zeroizing<Vec<f64>>)| {
        largest(slots) <= test.peak && of_rows(slots).iter().all(|&own| own <= test.threshold)
    };
    let mut from_failure = tests.iter().zip(witnesses).skip_while(passes).peekable();
    let Some((failed, _)) = from_failure.peek() else {
        return vec![Verdict::Sound; rows];
    };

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
