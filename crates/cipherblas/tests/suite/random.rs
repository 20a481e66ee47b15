//! Random formulas, against the same operations on ndarray.

use cipherblas::ndarray::IxDyn;
use cipherblas::{Error, Method, Reference};
use proptest::prelude::*;

use crate::harness::Case;
use crate::writer::{Lengths, Sample, Style, write};

proptest! {
    #[test]
    fn property_random_formulas_stay_within_their_bounds(
        seed: u64,
        exact: bool,
        public: bool,
        general: bool,
        lengths in proptest::sample::select(&[Lengths::Small, Lengths::Thin, Lengths::LongSum, Lengths::Tall(20)]),
    ) {
        let Sample { formula, operands, value: want } = write(seed, Style { exact, lengths, uneven: false, depth: 4 });
        let case = operands.iter().fold(Case::of(&formula), |case, (name, encrypted, data)| {
            if *encrypted { case.encrypted(name, data) } else { case.plain(name, data) }
        });
        let mut job = if exact { case.job().exact() } else { case.job() };
        job = if public { job.public_encryption() } else { job };
        let plan = match if general { job.method(Method::Tensor) } else { job }.plan() {
            Err(Error::Limit(cause)) if exact && cause.contains("exact") => return Err(TestCaseError::reject(cause)),
            plan => plan.unwrap_or_else(|error| panic!("{formula}: {error}")),
        };
        case.check(&plan, &want);

        let reference = operands.iter().fold(Reference::new(&plan), |reference, (name, _, data)| reference.operand(name, data).unwrap());
        let errors = reference.evaluate::<f64, IxDyn>().unwrap() - &want;
        prop_assert!(errors.iter().all(|error| error.abs() <= 1e-3 * plan.error_bound()), "{plan}");
    }
}
