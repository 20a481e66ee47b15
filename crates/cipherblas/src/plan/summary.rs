//! A plan, for people.

use std::fmt;

use super::{Checked, Plan};
use crate::Scheme;
use crate::formula::printable;

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Checked { problem, schedule, family, .. }, sizes) = (&*self.0, self.sizes());
        let statement = &problem.statement;
        writeln!(f, "Plan {} for {}", self.fingerprint(), printable(&statement.formula))?;
        for operand in &statement.operands {
            let role = if operand.encrypted { "encrypted" } else { "plain" };
            writeln!(f, "  {role:<10} {}: {}", operand.name, operand.bounds)?;
        }
        write!(f, "  result     {}, ", crate::bounds::Shape(&problem.interface.shape))?;
        match statement.tolerance {
            None => writeln!(f, "exact")?,
            Some(tolerance) => {
                writeln!(f, "error at most {:.2e} (tolerance {tolerance:.2e})", self.error_bound())?
            }
        }
        let bits = self.security().bits();
        let senders = if statement.public_encryption { ", public-key encryption" } else { "" };
        let fixed = if statement.fixed_point.is_some() { " in fixed point" } else { "" };
        writeln!(
            f,
            "  scheme     {}{fixed}, {family}, {bits}-bit security{senders}",
            self.scheme()
        )?;
        for step in &schedule.steps {
            let (method, parameters) = (step.operation().method(), &schedule.parameters);
            writeln!(
                f,
                "  step       {method}: {}",
                step.operation().describe(problem, parameters)
            )?;
        }
        writeln!(
            f,
            "  bytes      keys {}, input {}, result {}",
            sizes.keys, sizes.input, sizes.output
        )?;
        writeln!(f, "  privacy    the server sees no encrypted value")?;
        writeln!(f, "             {}", self.leak_to_the_client())?;
        write!(f, "             {}", self.leak_to_the_server())
    }
}

impl Plan {
    fn leak_to_the_client(&self) -> String {
        let (problem, result) =
            (self.problem(), self.schedule().placed_result(&self.problem().interface));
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
