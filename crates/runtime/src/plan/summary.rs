//! A plan, for people.

use std::fmt;

use cipherblas_formula::bounds::Shape;
use cipherblas_formula::language::printable;
use cipherblas_formula::units::byte_size;
use cipherblas_program::scheme::Scheme;

use super::checked::Plan;

/// The summary. The alternate form, `{:#}`, adds each step's settings for experts.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = self.problem();
        let schedule = self.schedule();
        let family = self.family();
        let sizes = self.sizes();
        let statement = &problem.statement;
        writeln!(
            f,
            "Plan {} for {}",
            self.fingerprint(),
            printable(&statement.formula)
        )?;
        for operand in &statement.operands {
            let role = if operand.encrypted {
                "encrypted"
            } else {
                "plain"
            };
            writeln!(f, "  {role:<10} {}: {}", operand.name, operand.bounds)?;
        }
        write!(f, "  result     {}, ", Shape(&problem.interface.shape))?;
        let bound = self.error_bound();
        match statement.given_tolerance() {
            None if self.is_exact() => writeln!(f, "exact")?,
            None => writeln!(f, "error at most {bound:.2e} (no tolerance was given)")?,
            Some(tolerance) if bound <= tolerance => {
                writeln!(f, "error at most {bound:.2e} (tolerance {tolerance:.2e})")?
            }
            Some(tolerance) => writeln!(
                f,
                "error at most {bound:.2e}, which misses its tolerance of {tolerance:.2e}"
            )?,
        }
        let bits = self.security().bits();
        let senders = if statement.public_encryption {
            ", public-key encryption"
        } else {
            ""
        };
        let fixed = if statement.fixed_point.is_some() {
            " in fixed point"
        } else {
            ""
        };
        writeln!(
            f,
            "  scheme     {}{fixed}, {family}, {bits}-bit security{senders}",
            self.scheme()
        )?;
        for step in &schedule.steps {
            let operation = step.operation();
            writeln!(
                f,
                "  method     {}: {}",
                operation.method(),
                operation.summary()
            )?;
            if f.alternate() {
                writeln!(
                    f,
                    "             {}",
                    operation.describe(problem, &schedule.parameters)
                )?;
            }
        }
        let [keys, input, output] = [sizes.keys, sizes.input, sizes.output].map(byte_size);
        writeln!(
            f,
            "  sizes      keys {keys}, input {input}, result {output}"
        )?;
        writeln!(f, "  privacy    the server sees no encrypted value")?;
        writeln!(f, "             {}", self.leak_to_the_client())?;
        write!(f, "             {}", self.leak_to_the_server())
    }
}

impl Plan {
    fn leak_to_the_client(&self) -> String {
        let problem = self.problem();
        let result = self.schedule().placed_result(&self.problem().interface);
        match self.family().flooded_replies(result) {
            None => "a reply is re-randomised, and reveals only its values".into(),
            Some(replies) if problem.interface.hide_plain => format!(
                "a reply reveals only its values, within a distance of 2^-40 over {replies} such {}",
                if replies == 1 { "reply" } else { "replies" }
            ),
            Some(_) => "one reply can reveal the plain operands to the client".into(),
        }
    }

    fn leak_to_the_server(&self) -> &'static str {
        match self.scheme() {
            Scheme::Ckks => "a decrypted result that reaches the server can reveal the key",
            Scheme::Bfv => {
                "a decrypted result can be shared, but for a chance of 2^-40 for each reply"
            }
            _ => "a decrypted result can be shared",
        }
    }
}
