//! Random formulas, against the same operations on ndarray.

use cipherblas::ndarray::{ArrayD, IxDyn};
use cipherblas::{Error, Method, Plan, Reference};
use proptest::prelude::*;
use proptest::sample::select;

use crate::harness::{Case, assert_within_bounds, largest_error};
use crate::random_programs::Program;
use crate::writer::{Lengths, Sample, Style, write};

fn case(sample: &Sample) -> Case<f64> {
    let add = |case: Case<f64>, (name, encrypted, data): &(&'static str, bool, ArrayD<f64>)| {
        if *encrypted {
            case.encrypted(name, data)
        } else {
            case.plain(name, data)
        }
    };
    sample.operands.iter().fold(Case::of(&sample.formula), add)
}

fn largest(values: &ArrayD<f64>) -> f64 {
    values.fold(0.0, |largest, value| value.abs().max(largest))
}

/// The library's own plain computation must agree to within the roundings of `f64`.
fn check_reference(plan: &Plan, sample: &Sample) {
    let mut reference = Reference::new(plan);
    for (name, _, data) in &sample.operands {
        reference = reference.operand(name, data).unwrap();
    }
    let error = largest(&(reference.evaluate::<f64, IxDyn>().unwrap() - &sample.value));
    assert!(error <= 1e-12 * sample.largest_term, "{error:e}\n{plan}");
}

/// The largest entry of the result if each secret of both signs loses its negative entries. A plan
/// cannot know that a secret's entries cancel, so it cannot add precision for that.
fn largest_without_cancelling(plan: &Plan, sample: &Sample) -> f64 {
    let mut operands = sample.operands.clone();
    for (_, encrypted, data) in &mut operands {
        if *encrypted && data.iter().any(|&value| value > 0.0) {
            data.mapv_inplace(|value| value.max(0.0));
        }
    }
    let mut reference = Reference::new(plan);
    for (name, _, data) in &operands {
        reference = reference.operand(name, data).unwrap();
    }
    largest(&reference.evaluate::<f64, IxDyn>().unwrap())
}

/// Under the default tolerance, a result is within its bound, and is given only if that bound is
/// under 0.001 or a hundredth of the result. Returns the plan.
fn check(sample: &Sample, exact: bool, public: bool, general: bool) -> Result<Plan, TestCaseError> {
    let case = case(sample);
    let mut job = if exact {
        case.job().exact()
    } else {
        case.job()
    };
    job = if public { job.public_encryption() } else { job };
    job = if general {
        job.method(Method::Tensor)
    } else {
        job
    };
    let plan = match job.plan() {
        Err(Error::Limit(cause)) if exact && cause.contains("exact") => {
            return Err(TestCaseError::reject(cause));
        }
        plan => plan.unwrap_or_else(|error| panic!("{}: {error}", sample.formula)),
    };
    let bound = plan.error_bound();
    let (client, reply) = case.evaluate(&plan);
    let got = client
        .with_tolerance(bound)
        .unwrap()
        .decrypt::<f64, IxDyn>(&reply)
        .unwrap();
    largest_error(&plan, &got, &sample.value);

    let is_useful = bound <= 1e-3 || bound <= largest(&got) / 100.0;
    assert_eq!(
        client.decrypt::<f64, IxDyn>(&reply).is_ok(),
        is_useful,
        "{plan}"
    );
    check_reference(&plan, sample);
    Ok(plan)
}

/// An encrypted kernel of zeros meets a small plain image, whose range must not be widened for it.
#[test]
fn a_factor_of_an_encrypted_zero_keeps_its_range() {
    let style = Style {
        exact: false,
        lengths: Lengths::Small,
        uneven: true,
        depth: 4,
    };
    let sample = write(17495915617033099140, style);
    assert!(
        sample
            .operands
            .iter()
            .any(|(_, encrypted, data)| *encrypted && largest(data) == 0.0)
    );
    check(&sample, false, false, true).unwrap();
}

proptest! {
    #[test]
    fn property_random_programs_stay_within_their_bounds(seed: u64) {
        let Program { text, operands, value, .. } = Program::random(seed);
        let case = Case::of(&text).encrypted(&operands[0].0, &operands[0].1);
        let case = operands[1..].iter().fold(case, |case, (name, data)| case.plain(name, data));
        let plan = match case.job().client_steps().tolerance(1e-3).plan() {
            Err(error @ Error::Tolerance { .. }) => return Err(TestCaseError::reject(error.to_string())),
            plan => plan.unwrap_or_else(|error| panic!("{text}{error}")),
        };
        match case.answers(&plan) {
            // A row may be constant, and then has no correlation.
            Err(error) if text.contains("corrcoef") && error.to_string().contains("may be zero") => {}
            answers => assert_within_bounds(&answers.unwrap_or_else(|error| panic!("{text}{error}"))[0], &value, &plan),
        }
    }

    #[test]
    fn property_random_formulas_stay_within_their_bounds(
        seed: u64,
        [exact, public, general, uneven] in any::<[bool; 4]>(),
        lengths in select(&[Lengths::Small, Lengths::Thin, Lengths::LongSum]),
    ) {
        let sample = write(seed, Style { exact, lengths, uneven, depth: 4 });
        check(&sample, exact, public, general)?;
    }

    /// Errors line up only where a value repeats in all the slots of a ring.
    #[test]
    fn property_uneven_data_that_fills_a_ring_gets_a_useful_bound(
        seed: u64,
        [public, general] in any::<[bool; 2]>(),
        rows in select(&[1024, 2048, 4096]),
    ) {
        let style = Style { exact: false, lengths: Lengths::Tall(rows), uneven: true, depth: 2 };
        let sample = write(seed, style);
        let plan = check(&sample, false, public, general)?;
        let size = largest(&sample.value).max(largest_without_cancelling(&plan, &sample));
        let useful = f64::max(1e-3, 1e-4 * size);
        prop_assert!(plan.error_bound() <= useful, "{plan}");
    }
}
