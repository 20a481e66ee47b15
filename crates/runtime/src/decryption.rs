//! Takes a reply to its numbers.

use cipherblas_base::{Error, Result};
use cipherblas_formula::element::{Element, Numbers};
use cipherblas_formula::statement::USEFUL_ERROR;
use cipherblas_formula::units::two_digits_up;
use cipherblas_ir::encode;
use cipherblas_program::family::Blurring;
use ndarray::{Array, Dimension};

use crate::bad_rows::{Record, SkippedRows, check_widened};
use crate::ciphertext::Ciphertext;
use crate::client::{Client, SKIPPING_PURPOSE};
use crate::sealed::Sealed;
use crate::survey::Signal;
use crate::warning::Warning;

impl Client {
    /// Decrypts a result into the element type and rank asked for.
    ///
    /// Reals get the noise that makes them [safe to show](Plan::protects_results), which is the same
    /// each time. `f64` is within the plan's error bound. `f32` is within its tolerance, or if it has none,
    /// the nearest to the `f64`. An exact result goes into any type that holds every entry exactly,
    /// and `i64` always does. A [skipped row](crate::BadRows::Skip) is NaN, and so needs a float.
    ///
    /// # Errors
    ///
    /// It refuses a type or rank that cannot hold the result, and a ciphertext of another plan or
    /// key.
    ///
    /// If nobody gave a tolerance, it refuses a result as [`Error::Noise`] when the bound is over
    /// 0.001 and over 1% of the largest entry. Row blocks from one [`BlockReader`](crate::BlockReader)
    /// or [`Parts`](crate::Parts) are judged together, so the last to be decrypted is the one that is
    /// refused. Discard the others then.
    pub fn decrypt<T: Element, D: Dimension>(&self, result: &Ciphertext) -> Result<Array<T, D>> {
        self.decrypt_with_warnings(result).map(|(values, _)| values)
    }

    /// Decrypts as [`decrypt`](Self::decrypt) does, and tells of a result that is smaller than its
    /// error bound. For a table in row blocks, that comes with the last of them.
    pub fn decrypt_with_warnings<T: Element, D: Dimension>(
        &self,
        result: &Ciphertext,
    ) -> Result<(Array<T, D>, Vec<Warning>)> {
        let records = self.records(result)?;
        let index = result.result().unwrap_or(0);
        let output = &self.plan.program().results[index];
        let blur = output.blur.map(|width| self.blurring(width, result));
        let secret = &self.keys.secret;
        let matrix = secret.decrypt(
            &output.layout,
            &result.value,
            blur.transpose()?,
            &self.progress,
        )?;
        let mut array = output
            .folding
            .unfold_numbers(matrix, &output.computed_shape(result.shape()));
        if let Some((axis, _)) = output.filled {
            array.truncate(axis, result.shape()[axis]);
        }
        let source = self.plan.source();
        let mut numbers = source.targets[index].result(array, output.factor);

        let factor = correction(&records, index);
        check_widened(
            output.error_bound,
            factor,
            self.tolerance.or(source.statement.given_tolerance()),
        )?;
        if let Numbers::Approximate(values) = &mut numbers
            && factor != 1.0
        {
            *values *= factor;
        }
        let bound = output.error_bound * factor;
        let warning = self.judge(result, &numbers, bound)?;
        let slack = self.plan.slack(index) - (bound - output.error_bound);
        let mut values = numbers.convert(result.shape(), slack.max(0.0))?;
        for record in &records {
            record.mark(index, &mut values, T::NOT_A_NUMBER)?;
        }
        Ok((values, Vec::from_iter(warning)))
    }

    /// The largest error in any entry of this `result`. It is the plan's bound for it, unless it has
    /// means from which rows were [skipped](crate::BadRows::Skip).
    ///
    /// # Errors
    ///
    /// It refuses an operand, and a ciphertext of another plan or key.
    pub fn error_bound(&self, result: &Ciphertext) -> Result<f64> {
        let records = self.records(result)?;
        let index = result.result().unwrap_or(0);
        Ok(self.plan.program().results[index].error_bound * correction(&records, index))
    }

    /// The rows that a `result` leaves out, for each operand that was encrypted under
    /// [`BadRows::Skip`](crate::BadRows::Skip).
    ///
    /// # Errors
    ///
    /// It refuses an operand, and a ciphertext of another plan or key.
    pub fn skipped_rows(&self, result: &Ciphertext) -> Result<Vec<SkippedRows>> {
        let records = self.records(result)?;
        let index = result.result().unwrap_or(0);
        let both = records.iter().zip(&result.description.skipped);
        Ok(both
            .map(|(record, sealed)| record.report(&sealed.operand, index))
            .collect())
    }

    /// Checks that this key decrypts `result`, and opens its records of skipped rows.
    fn records(&self, result: &Ciphertext) -> Result<Vec<Record>> {
        result.check_belongs(&self.plan, self.keys.public.fingerprint())?;
        if let Some(name) = result.operand() {
            return Err(Error::Mismatch(format!(
                "this is the encrypted operand `{name}`, not a result; evaluate it first"
            )));
        }
        let description = &result.description;
        let open = |sealed: &Sealed| {
            let record: Record = sealed.open(&*self.keys.derive_seed(SKIPPING_PURPOSE, &[])?)?;
            let blocks = sealed.block.zip(description.place);
            let is_in_place = blocks.is_none_or(|(block, place)| block.index == place.name().index);
            if is_in_place && record.fits(description.result, result.shape()) {
                Ok(record)
            } else {
                Err(Error::malformed(
                    "its skipped rows are those of another block",
                ))
            }
        };
        description.skipped.iter().map(open).collect()
    }

    /// The noise of this `width` for a `result`. It is the same each time, so that decrypting again shows
    /// nothing new. It is new if anything in the reply is, since two results with the same noise would
    /// show the difference of their own errors.
    fn blurring(&self, width: f64, result: &Ciphertext) -> Result<Blurring> {
        let index = result.result().unwrap_or(0);
        let context = encode(&(
            self.plan.fingerprint().as_bytes(),
            index,
            result.shape(),
            width,
        ))?;
        let mut parts = vec![&context[..]];
        parts.extend(result.value.blocks().into_iter().flatten());
        let seed = self
            .keys
            .derive_seed("cipherblas blur of a result", &parts)?;
        Ok(Blurring { width, seed })
    }

    /// Refuses a table that may be noise, and warns of one that the user's tolerance lets be.
    fn judge(&self, result: &Ciphertext, numbers: &Numbers, bound: f64) -> Result<Option<Warning>> {
        let Numbers::Approximate(values) = numbers else {
            return Ok(None);
        };
        let own = Signal::of(values, bound);
        let whole = match &result.survey {
            Some((index, survey)) => survey.record(*index, own),
            None => Some(own),
        };
        let Some(signal) = whole else { return Ok(None) };

        let source = self.plan.source();
        let is_accepted = self
            .tolerance
            .or(source.statement.given_tolerance())
            .is_some();
        if signal != Signal::Clear && bound > USEFUL_ERROR && !is_accepted {
            return Err(Error::noise(
                bound,
                two_digits_up(bound),
                source.statement.advice(source.limits),
            ));
        }
        Ok((signal == Signal::BelowBound).then_some(Warning::SmallResult { error_bound: bound }))
    }
}

/// What a result is multiplied by, so that its means count no skipped row.
fn correction(records: &[Record], result: usize) -> f64 {
    records.iter().map(|record| record.factor(result)).product()
}
