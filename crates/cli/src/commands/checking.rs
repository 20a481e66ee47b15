//! Compares a decrypted result with the plain computation.

use anyhow::{Result, bail};
use cipherblas::Answer;
use cipherblas::ndarray::{ArrayD, Zip};

/// Other data may err by more than the sample did, so a result is allowed this many measured tolerances.
const MEASURED_TOLERANCES: f64 = 2.0;

/// What a result is held to, besides its own bounds.
#[derive(Clone, Copy)]
pub struct Check {
    pub measured_tolerance: Option<f64>,
    /// Whether a witness has refused rows, which are NaN and are left out.
    pub has_refused_rows: bool,
}

impl Check {
    /// The largest error in a result of reals, or 0 for whole numbers. It fails if any entry breaks its bound.
    pub fn largest_error(self, got: &Answer, expected: Answer) -> Result<f64> {
        // The bounds of whole numbers say which are uncertain, and those go by the measured tolerance already.
        let allowed = self
            .measured_tolerance
            .filter(|_| !got.is_integer())
            .map_or(f64::INFINITY, |tolerance| MEASURED_TOLERANCES * tolerance);
        let mut largest = 0.0f64;
        let mut broken = None;
        Zip::from(&self.errors(got, expected)?)
            .and_broadcast(&got.error_bounds())
            .for_each(|&error, &bound| {
                if error.is_nan() && self.has_refused_rows {
                    return;
                }
                if error.is_nan() || error > bound {
                    broken = Some((error, bound));
                } else if !got.is_integer() {
                    largest = largest.max(error);
                }
            });
        const REMEDY: &str =
            "give a sample that is more like the data, or ask for a promise with --tolerance";
        match broken {
            Some(_) if self.measured_tolerance.is_some() && got.is_integer() => bail!(
                "a class that is not marked as uncertain differs from the plain one, so the error passes twice the measured tolerance; {REMEDY}"
            ),
            Some((error, bound)) => bail!(
                "an error of {error:e} breaks the promised bound of {bound:e}; this is a fault in cipherblas, so please report it"
            ),
            None if largest > allowed => bail!(
                "an error of {largest:.2e} passes {allowed:.2e}, which is twice the measured tolerance; {REMEDY}"
            ),
            None => Ok(largest),
        }
    }

    fn errors(self, got: &Answer, expected: Answer) -> Result<ArrayD<f64>> {
        if got.is_integer() && !self.has_refused_rows {
            let got: ArrayD<i64> = got.clone().into_array()?;
            let expected: ArrayD<i64> = expected.into_array()?;
            let pairs = Zip::from(&got).and(&expected);
            return Ok(pairs.map_collect(|got, expected| got.abs_diff(*expected) as f64));
        }
        let got: ArrayD<f64> = got.clone().into_array()?;
        let expected: ArrayD<f64> = expected.into_array()?;
        Ok((got - expected).mapv_into(f64::abs))
    }
}
