//! Takes the replies of one evaluation to its results.

use cipherblas_base::{Error, Result};
use cipherblas_formula::element::{Element, Numbers};
use cipherblas_formula::names::first_few;
use cipherblas_formula::source::{Adjustment, Estimate};
use cipherblas_formula::statement::USEFUL_ERROR;
use cipherblas_formula::units::two_digits_up;
use cipherblas_program::verdict::Verdict;
use ndarray::{Array, Dimension};

use crate::answer::Answer;
use crate::bad_rows::{BadRows, SkippedRows};
use crate::ciphertext::Ciphertext;
use crate::client::{Client, RECORD_PURPOSE};
use crate::plan::Plan;
use crate::record::Record;
use crate::sealed::Sealed;
use crate::stage;
use crate::survey::Signal;
use crate::verdicts::{first_row, rows_where};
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
    /// key. It refuses a plan with several results or replies, and a class that is [uncertain](Answer::uncertain).
    /// [`decrypt_all`](Self::decrypt_all) takes those.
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
        Plan::require_one(self.plan.results(), "results", "decrypt_all")?;
        Plan::require_one(self.plan.replies(), "replies", "decrypt_all")?;
        let mut answer = self.decrypt_all([result])?.swap_remove(0);
        let rows = answer.uncertain_rows();
        if !rows.is_empty() {
            return Err(Error::Invalid(format!(
                "the error could change the result in the rows {} (counting from 0); `decrypt_all` gives the best guess and marks them",
                first_few(rows.iter().map(usize::to_string))
            )));
        }
        let warnings = std::mem::take(&mut answer.warnings);
        Ok((answer.into_array()?, warnings))
    }

    /// Decrypts all `replies` of one evaluation, given in any order, and takes the formula's last steps. It gives each
    /// result in the formula's order, with its own bound.
    ///
    /// # Errors
    ///
    /// It refuses a ciphertext of another plan, key or evaluation, and a result that may be noise, as
    /// [`decrypt`](Self::decrypt) does. It refuses a last step that has no bound, such as a division by a value that may
    /// be zero. It refuses a row that [left a watched range](Verdict), unless the client has [`BadRows::Skip`].
    /// It refuses a new reply that would pass the key's [counted budget](Plan::counted_values).
    pub fn decrypt_all<'a>(
        &self,
        replies: impl IntoIterator<Item = &'a Ciphertext>,
    ) -> Result<Vec<Answer>> {
        stage!("decrypt", plan = self.plan.fingerprint());
        let mut replies = Vec::from_iter(replies);
        replies.sort_by_key(|reply| reply.reply());
        let mut adjustments = self.adjustments(&replies)?;
        self.plan.check_widened(&adjustments, self.tolerance)?;
        // Taking a reply's verdicts charges it to a counted budget, so this must come before its values.
        for reply in &replies {
            adjustments.extend(self.refusals(reply)?);
        }
        let decrypted = replies
            .iter()
            .enumerate()
            .map(|(index, reply)| self.numbers(index, reply));
        let estimates = self.estimates(decrypted.collect::<Result<_>>()?, &adjustments)?;
        let mut answers = Answer::all(self.plan.source(), estimates);
        for (index, answer) in answers.iter_mut().enumerate() {
            answer.warnings = self.judge(replies[0], index, answer)?;
        }
        Ok(answers)
    }

    /// The results of the `decrypted` replies. Under a measured tolerance, classes are uncertain by twice that tolerance,
    /// and reals keep their true bound.
    fn estimates(
        &self,
        decrypted: Vec<(Numbers, f64)>,
        adjustments: &[Adjustment],
    ) -> Result<Vec<Estimate>> {
        let source = self.plan.source();
        let Some(tolerance) = self.plan.measured_tolerance() else {
            return source.decode(decrypted, adjustments, true);
        };
        let likely_error = 2.0 * tolerance / source.finish.gain;
        let likely = decrypted
            .iter()
            .map(|(numbers, bound)| (numbers.clone(), bound.min(likely_error)));
        let mut estimates = source.decode(likely.collect(), adjustments, true)?;
        // The true bound may be too wide for a last step, such as a division, to have any.
        let proved = source.decode(decrypted, adjustments, true).ok();
        for (index, estimate) in estimates.iter_mut().enumerate() {
            if !source.finish.outcomes[index].is_integer {
                estimate.bound = proved
                    .as_ref()
                    .map_or(f64::INFINITY, |all| all[index].bound);
                estimate.radii = proved.as_ref().and_then(|all| all[index].radii.clone());
            }
        }
        Ok(estimates)
    }

    /// The values of reply `index`, and a bound on their error.
    fn numbers(&self, index: usize, reply: &Ciphertext) -> Result<(Numbers, f64)> {
        let output = &self.plan.program().results[index];
        let blur = output
            .blur
            .map(|width| self.blurring("cipherblas blur of a result", width, reply));
        let mut matrix = self.keys.secret.decrypt(
            &output.layout,
            &reply.value,
            blur.transpose()?,
            &self.progress,
        )?;
        let blocks = &reply.description.extras.blocks;
        if let Some(cut) = self
            .plan
            .program()
            .cut_of(output.value)
            .filter(|_| !blocks.is_empty())
        {
            let starts = (0..).step_by(cut.block_rows);
            matrix = matrix.select(&Vec::from_iter(
                starts
                    .zip(blocks)
                    .flat_map(|(start, rows)| start..start + rows),
            ));
        }
        let mut array = output
            .folding
            .unfold_numbers(matrix, &output.computed_shape(reply.shape()));
        if let Some((axis, _)) = output.filled {
            array.truncate(axis, reply.shape()[axis]);
        }
        let source = self.plan.source();
        Ok((
            source.targets[index].result(array, output.factor),
            output.error_bound / source.finish.gain,
        ))
    }

    /// Checks that the `replies`, in their order, are those of one evaluation. It gives what their operands ask for.
    fn adjustments(&self, replies: &[&Ciphertext]) -> Result<Vec<Adjustment>> {
        let mut records = replies
            .iter()
            .map(|reply| self.records(reply))
            .collect::<Result<Vec<_>>>()?;
        let count = self.plan.replies();
        let belongs = |(index, reply): (usize, &&Ciphertext)| {
            let [own, first] = [reply, &replies[0]].map(|reply| &reply.description.extras);
            own.reply == index && own.evaluation == first.evaluation && own.records == first.records
        };
        if replies.len() != count || !replies.iter().enumerate().all(belongs) {
            return Err(Error::Mismatch(format!(
                "the plan needs its {count} replies, each once and all from one evaluation"
            )));
        }
        let mut adjustments = Vec::from_iter(records.swap_remove(0).iter().map(Record::adjustment));
        let source = self.plan.source();
        let extras = &replies[0].description.extras;
        for &[place, rows] in &extras.counts {
            let padding = source.stages.paddings.get(place);
            let found =
                padding.and_then(|padding| Some((padding.operands[0], padding.factors(rows)?)));
            let (operand, factors) = found
                .ok_or_else(|| Error::malformed("it counts rows that the plan cannot have"))?;
            // A record has the count without the skipped rows.
            if extras
                .records
                .iter()
                .all(|record| record.operand != source.operand(operand).name)
            {
                adjustments.push(Adjustment {
                    factors,
                    ..Adjustment::default()
                });
            }
        }
        Ok(adjustments)
    }

    /// The rows that a `result` leaves out, for each operand that was encrypted under
    /// [`BadRows::Skip`]. If this client has that setting, the [refused](Verdict) rows of a network are among them.
    ///
    /// # Errors
    ///
    /// It refuses an operand, and a ciphertext of another plan or key.
    pub fn skipped_rows(&self, result: &Ciphertext) -> Result<Vec<SkippedRows>> {
        let records = self.records(result)?;
        let extras = &result.description.extras;
        let both = records.iter().zip(&extras.records);
        let mut all = Vec::from_iter(
            both.filter_map(|(record, sealed)| record.report(&sealed.operand, extras.reply)),
        );
        if self.bad_rows != BadRows::Skip {
            return Ok(all);
        }
        let refused = rows_where(&self.verdicts(result)?, |verdict| {
            *verdict != Verdict::Sound
        });
        if !refused.is_empty() {
            let operand = &self
                .plan
                .source()
                .operand(self.plan.program().inputs[0].map.operand)
                .name;
            let earlier = all
                .extract_if(.., |own| own.operand == *operand)
                .flat_map(|own| own.rows);
            let mut rows =
                Vec::from_iter(earlier.chain(refused.iter().map(|row| first_row(result) + row)));
            rows.sort_unstable();
            rows.dedup();
            all.push(SkippedRows {
                operand: operand.clone(),
                rows,
                are_nan: true,
            });
        }
        Ok(all)
    }

    /// Checks that this key decrypts `result`, and opens its records of rows.
    fn records(&self, result: &Ciphertext) -> Result<Vec<Record>> {
        self.check_is_reply(result)?;
        let description = &result.description;
        let open = |sealed: &Sealed| {
            let record: Record = sealed.open(&*self.keys.derive_seed(RECORD_PURPOSE, &[])?)?;
            let blocks = sealed.block.zip(description.place);
            let is_in_place = blocks.is_none_or(|(block, place)| block.index == place.name().index);
            if is_in_place && record.fits(description.extras.reply, result.shape()) {
                Ok(record)
            } else {
                Err(Error::malformed(
                    "its sealed rows are those of another block",
                ))
            }
        };
        description.extras.records.iter().map(open).collect()
    }

    /// Refuses a result that may be noise, and warns of one that the user's tolerance lets be. `reply` tells the table
    /// that it is a row block of.
    fn judge(&self, reply: &Ciphertext, result: usize, answer: &Answer) -> Result<Vec<Warning>> {
        let (Numbers::Approximate(values), false) = (&answer.estimate.numbers, answer.is_integer())
        else {
            return Ok(Vec::new());
        };
        // The user has chosen to go by the sample, and not by the bound.
        if self.plan.measured_tolerance().is_some() && self.tolerance.is_none() {
            return Ok(Vec::new());
        }
        let source = self.plan.source();
        let error_bound = answer.error_bound();
        let accepted = self.tolerance.or(source.statement.given_tolerance());
        let has_own_bound =
            source.finish.outcomes[result].slope.is_none() && source.stages.any_size.is_none();
        let missed = accepted.filter(|&tolerance| has_own_bound && error_bound > tolerance);
        let mut warnings = Vec::from_iter(missed.map(|tolerance| Warning::WideBound {
            error_bound,
            tolerance,
        }));

        let own = Signal::of(values, error_bound);
        let whole = match &reply.survey {
            Some((index, survey)) => survey.record(result, *index, own),
            None => Some(own),
        };
        if whole.is_some_and(|signal| signal != Signal::Clear)
            && error_bound > USEFUL_ERROR
            && accepted.is_none()
        {
            return Err(Error::noise(
                error_bound,
                two_digits_up(error_bound),
                source.stages.advice(),
            ));
        }
        warnings.extend(
            (whole == Some(Signal::BelowBound)).then_some(Warning::SmallResult { error_bound }),
        );
        Ok(warnings)
    }
}
