//! Decides which of the operands' bounds go into a plan.

use cipherblas_base::Result;
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::graph::{Labels, first};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::names::check_fit;
use cipherblas_formula::naming::Naming;
use cipherblas_formula::scales::Scales;
use cipherblas_formula::statement::Statement;
use cipherblas_passes::{Problem, Rewrites};
use cipherblas_program::method::Method;
use cipherblas_program::scheme::Scheme;

use super::builder::Job;

impl Job {
    /// The job with the bounds of all named columns in the order in which they are computed, and with what its kept data fixes.
    pub(super) fn matched_by_name(&self) -> Result<Self> {
        let named = Vec::from_iter(
            self.operands
                .iter()
                .map(|(name, _, operand)| operand.named(name)),
        );
        let mut job = self.clone();
        // Names that do not fit their columns are refused with the other bounds.
        if named
            .iter()
            .all(|own| check_fit(own.columns, own.shape).is_ok())
        {
            let naming = Naming::of(&self.formula, &named)?;
            for (index, (.., operand)) in job.operands.iter_mut().enumerate() {
                naming
                    .order(index)
                    .into_iter()
                    .for_each(|order| operand.reorder(order));
            }
        }
        job.with_kept_scheme()
    }

    /// The problem under a stand-in tolerance, with those measured bounds that the formula can use.
    pub(super) fn draft(&self, exact: bool) -> Result<Problem> {
        let draft = self.with_measured_bounds(exact)?;
        self.check_disclosures()?;
        Ok(self.with_stretch(self.with_small_operands_widened(draft), exact))
    }

    pub(super) fn with_measured_bounds(&self, exact: bool) -> Result<Problem> {
        let divisors = self.formula.names_in_divisors();
        let mut operands = Vec::new();
        for (name, encrypted, operand) in &self.operands {
            let mut bounds = operand.bounds(name, exact)?;
            if !encrypted && divisors.contains(&&name[..]) {
                operand.keep_sign(&mut bounds);
            }
            operands.push(Declared {
                columns: operand.named(name).columns.clone(),
                any_size: operand.is_any_size(),
                kept: operand.stored().map(|stored| stored.facts.clone()),
                ..Declared::new(name, *encrypted, bounds)
            });
        }
        let mut statement = Statement {
            formula: self.formula.text().into(),
            operands,
            tolerance: Some(1.0),
            public_encryption: self.public_encryption,
            hide_plain: self.preferences.hide_plain,
            share_result: self.share_result,
            public_plain: self.public_plain,
            private_result: self.private_result,
            client_steps: self.client_steps,
            keep: self.keep,
            is_sampled: !self.samples.is_empty(),
            is_measured: false,
            is_default_tolerance: false,
        };

        // Narrower ranges refuse more of the later data, so secret ones get them only if the formula needs that, or if it
        // spares the server a polynomial.
        let stages = statement.stages(self.limits);
        if !stages
            .as_ref()
            .is_ok_and(|stages| !stages.has_activations())
        {
            let mut narrowed = statement.clone();
            for (declared, (.., operand)) in narrowed.operands.iter_mut().zip(&self.operands) {
                if divisors.contains(&&declared.name[..]) {
                    operand.keep_sign(&mut declared.bounds);
                }
            }
            if stages.is_err()
                || narrowed
                    .stages(self.limits)
                    .is_ok_and(|stages| !stages.has_activations())
            {
                statement = narrowed;
            }
        }
        let summed = summed_axes(&statement, self.limits)?;
        for (index, &axes) in summed.iter().enumerate() {
            let (.., operand) = &self.operands[index];
            let declared = &mut statement.operands[index];
            operand.add_norms(axes, &mut declared.bounds);
            let is_weights = axes != 0 && !declared.encrypted && declared.bounds.shape.len() == 2;
            if is_weights
                && self.preferences.method == Some(Method::Diagonal)
                && !self.preferences.hide_plain
            {
                declared.bounds.diagonals = operand.diagonals();
            }
        }

        let mut statement = self.with_measured_matrix_norms(statement, &summed);
        if self.uses_kept_data()
            && (self.preferences.scheme == Some(Scheme::Bfv) || !self.preferences.admits_rlwe())
        {
            // These schemes keep whole units, which limits for columns would change.
            statement
                .operands
                .iter_mut()
                .for_each(|declared| declared.bounds.scales = None);
            return Problem::new(statement, Rewrites::default(), self.limits);
        }
        let scaled = self.with_measured_scales(statement.clone(), &summed);
        if !exact
            && scaled != statement
            && let Ok(problem) = Problem::new(scaled, Rewrites::default(), self.limits)
            && problem.is_levelled()
        {
            return Ok(problem);
        }
        self.centred(statement, exact)
    }

    /// Gives scales to encrypted tables, and then to the plain operands that may meet their columns.
    fn with_measured_scales(&self, mut statement: Statement, summed: &[Labels]) -> Statement {
        let mut public = Vec::<Scales>::new();
        for (declared, (.., operand)) in statement.operands.iter_mut().zip(&self.operands) {
            if declared.encrypted {
                let scales = &mut declared.bounds.scales;
                *scales = scales.take().or_else(|| operand.measured_column_scales());
                public.extend(scales.clone());
            }
        }
        let lens = Vec::from_iter(public.iter().map(|scales| scales.exponents.len()));
        for (index, declared) in statement.operands.iter_mut().enumerate() {
            if declared.encrypted || declared.bounds.scales.is_some() {
                continue;
            }
            let (.., operand) = &self.operands[index];
            let mut scales = operand.measured_scales(&lens, summed[index]);
            // Measured scales would publish the size of each entry of a protected vector.
            if !self.public_plain {
                scales = scales.and_then(|own| {
                    let mut meeting = public.iter();
                    own.following(meeting.find(|met| met.exponents.len() == own.exponents.len())?)
                });
            }
            declared.bounds.scales = scales;
        }
        statement
    }
}

/// For each operand, the axes that some product sums over. One that is encrypted in another rank counts by its rows.
fn summed_axes(statement: &Statement, limits: Limits) -> Result<Vec<Labels>> {
    let stages = statement.stages(limits)?;
    let mut graph = stages.graph();
    let mut summed = vec![0; stages.operands.len()];
    for reply in stages.read(&mut graph)? {
        for (index, axes) in graph.summed_axes(&reply.view) {
            summed[index] |= axes;
        }
    }
    summed.truncate(statement.operands.len());
    for (index, axes) in summed.iter_mut().enumerate() {
        let rank = statement.operands[index].bounds.shape.len();
        if *axes != 0 && rank != stages.operands[index].bounds.shape.len() {
            *axes = first(rank) & !first(rank.saturating_sub(1));
        }
    }
    Ok(summed)
}
