//! A plan, for people.

use std::fmt;

use cipherblas_formula::bounds::Shape;
use cipherblas_formula::language::printable;
use cipherblas_formula::names::{first_few, listed};
use cipherblas_formula::source::Finish;
use cipherblas_formula::units::{byte_size, counted};
use cipherblas_program::method::Method;

use super::checked::Plan;

/// The summary. The alternate form, `{:#}`, adds the ops' settings for experts.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.source();
        let family = self.family();
        let sizes = self.sizes();
        let statement = &source.statement;
        let lines = Vec::from_iter(statement.formula.trim_end().lines().map(printable));
        let separator = if lines.len() > 1 { "\n    " } else { " " };
        writeln!(
            f,
            "Plan {} for{separator}{}",
            self.fingerprint(),
            lines.join(separator)
        )?;
        for (index, operand) in statement.operands.iter().enumerate() {
            let role = if operand.kept.is_some() {
                "kept"
            } else if operand.encrypted {
                "encrypted"
            } else {
                "plain"
            };
            write!(f, "  {role:<10} {}: ", operand.name)?;
            if operand.any_size {
                write!(f, "{} reals of any size", Shape(&operand.bounds.shape))?;
            } else {
                write!(f, "{}", operand.bounds)?;
            }
            writeln!(
                f,
                "{}",
                if source.stages.padding(index).is_some() {
                    ", or fewer rows"
                } else {
                    ""
                }
            )?;
            if !operand.columns.is_empty() {
                writeln!(
                    f,
                    "             with the columns {}",
                    listed(&operand.columns)
                )?;
            }
        }
        self.write_results(f)?;
        self.write_watching(f)?;
        self.write_bootstraps(f)?;
        self.write_keeping(f)?;
        self.write_client_steps(f)?;
        let bits = self.security().bits();
        let senders = if statement.public_encryption {
            ", public-key encryption"
        } else {
            ""
        };
        let fixed = if source.is_fixed_point() {
            " in fixed point"
        } else {
            ""
        };
        writeln!(
            f,
            "  scheme     {}{fixed}, {family}, {bits}-bit security{senders}",
            self.scheme()
        )?;
        self.write_methods(f)?;
        let [keys, input, output] = [sizes.keys, sizes.input, sizes.output].map(byte_size);
        writeln!(
            f,
            "  sizes      keys {keys}, input {input}, result {output}"
        )?;
        writeln!(f, "  privacy    the server sees no encrypted value")?;
        if self.program().inputs[0].layout.secrets().has_fixed_masks() {
            writeln!(
                f,
                "             all requests have the same masks, and each has new secrets"
            )?;
        }
        writeln!(f, "             {}", self.leak_to_the_client())?;
        if let Some(line) = self.leak_by_values() {
            writeln!(f, "             {line}")?;
        }
        write!(f, "             {}", self.leak_to_the_server())
    }
}

impl Plan {
    fn write_results(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.source();
        let Finish {
            outcomes,
            gain,
            reserve,
            ..
        } = &source.finish;
        let program = self.program();
        for (index, (heading, outcome)) in source.stages.results.iter().zip(outcomes).enumerate() {
            let name = heading
                .name
                .as_ref()
                .filter(|_| outcomes.len() > 1)
                .map(|name| format!("{name}: "));
            write!(
                f,
                "  result     {}{}, ",
                name.unwrap_or_default(),
                Shape(&heading.shape)
            )?;
            let of_replies = program.error_bound() / gain * reserve;
            match outcome.slope {
                Some(_) if outcome.is_integer => writeln!(f, "exact")?,
                Some(_) if source.stages.closing.is_none() => {
                    self.write_accuracy(f, program.results[index].error_bound)?
                }
                Some(slope) => self.write_accuracy(
                    f,
                    (slope * of_replies + outcome.rounding).min(self.error_bound()),
                )?,
                None if outcome.is_integer => {
                    writeln!(f, "marked as uncertain wherever the error could change it")?
                }
                None if source.stages.closing.is_none() => writeln!(
                    f,
                    "error at most {:.2e} of the norm of its row and a 1",
                    self.error_bound()
                )?,
                None => writeln!(f, "with a bound that decrypting reports")?,
            }
        }
        Ok(())
    }

    fn write_watching(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = self
            .program()
            .results
            .iter()
            .flat_map(|result| &result.watching.tests);
        let mut layers = Vec::from_iter(tests.map(|test| &*test.layer));
        layers.dedup();
        if layers.is_empty() {
            return Ok(());
        }
        writeln!(
            f,
            "  watches    the range of {}; a row that leaves one is refused",
            first_few(layers.into_iter().map(String::from))
        )
    }

    fn write_bootstraps(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bootstraps() {
            0 => Ok(()),
            count => writeln!(
                f,
                "  depth      {}, whose keys pass through an ephemeral sparse secret of weight 32",
                counted(count, "bootstrap")
            ),
        }
    }

    fn write_keeping(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holdings = self
            .program()
            .results
            .iter()
            .filter_map(|result| result.layout.holding());
        if let Some(left) = holdings.map(|holding| holding.room.multiplications).min() {
            let room = if self.scheme().is_additive() {
                "later sums and products with plain weights".into()
            } else if self.program().may_bootstrap() {
                "any depth, by bootstraps".into()
            } else {
                format!(
                    "later sums and {} in a row",
                    counted(left.into(), "more multiplication")
                )
            };
            writeln!(
                f,
                "  keeps      inputs and results at the server, with room for {room}"
            )?;
        }
        if let Some(terms) = self.terms() {
            writeln!(
                f,
                "             a total of up to {}, which the error above is for",
                counted(terms, "term")
            )?;
        }
        if self
            .source()
            .statement
            .operands
            .iter()
            .any(|operand| operand.kept.is_some())
        {
            writeln!(
                f,
                "  trust      the bounds and the noise of kept data are its maker's claim, which nobody else can check"
            )?;
        }
        Ok(())
    }

    fn write_client_steps(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.source();
        let stages = &source.stages;
        let mut lines = Vec::new();
        for (opening, encrypted) in stages.openings.iter().zip(&stages.operands) {
            let Some(opening) = opening else { continue };
            lines.push(format!(
                "before it encrypts {} as {}: {}",
                encrypted.name,
                Shape(&encrypted.bounds.shape),
                opening.steps.description()
            ));
        }
        if let Some(closing) = &stages.closing {
            let shapes = Vec::from_iter(
                source
                    .targets
                    .iter()
                    .map(|target| Shape(&target.shape).to_string()),
            )
            .join(" and ");
            let error = self.program().error_bound() / source.finish.gain;
            let accuracy = if error == 0.0 {
                "exactly".into()
            } else {
                format!("within {error:.2e}")
            };
            lines.push(format!(
                "after it decrypts {shapes} values {accuracy}: {}",
                closing.description()
            ));
            lines.push(format!(
                "those values tell it {} than the results",
                if stages.shows_more { "more" } else { "no more" }
            ));
        }
        if !lines.is_empty() {
            writeln!(f, "  client     {}", lines.join("\n             "))?;
        }
        Ok(())
    }

    fn write_accuracy(&self, f: &mut fmt::Formatter<'_>, bound: f64) -> fmt::Result {
        if let Some((error, tolerance)) = self.measured_error().zip(self.measured_tolerance()) {
            return writeln!(
                f,
                "error {error:.2e} on the sample (measured tolerance {tolerance:.2e}), and at most {bound:.2e}"
            );
        }
        match self.source().statement.given_tolerance() {
            None => writeln!(f, "error at most {bound:.2e} (no tolerance was given)"),
            Some(tolerance) if bound <= tolerance => {
                writeln!(f, "error at most {bound:.2e} (tolerance {tolerance:.2e})")
            }
            Some(tolerance) => writeln!(
                f,
                "error at most {bound:.2e}, which misses its tolerance of {tolerance:.2e}"
            ),
        }
    }

    fn write_methods(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.program();
        let (method, summary) = program.headline();
        writeln!(f, "  method     {method}: {summary}")?;
        if !f.alternate() {
            return Ok(());
        }
        writeln!(f, "             {}", program.details())?;
        if method != Method::Tensor {
            return Ok(());
        }
        // Each op is listed as the value that it gives. An input goes by its operand's name.
        let name = |value: usize| match program.inputs.get(value) {
            Some(input) => printable(&self.source().operand(input.map.operand).name),
            None => format!("%{}", value - program.inputs.len()),
        };
        for (index, step) in program.steps.iter().enumerate() {
            let args = Vec::from_iter(step.args.iter().copied().map(name)).join(", ");
            write!(f, "             %{index} = {}({args})", step.kind)?;
            match step.note.method {
                Some(method) => writeln!(f, " by {method}, in {}", step.note.detail)?,
                None => writeln!(f)?,
            }
        }
        Ok(())
    }
}
