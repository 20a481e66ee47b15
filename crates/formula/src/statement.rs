//! A job as the user states it: the formula, its operands and what is promised.

use cipherblas_base::{Error, Result, limits};
use cipherblas_ir::Keep;

use crate::bounds::Declared;
use crate::language::{Formula, printable};
use crate::limits::Limits;
use crate::naming::{Named, Naming};
use crate::stages::{Consent, Stages};

/// With no tolerance, a plan aims for this error, and a result with a larger one must stand out.
pub const USEFUL_ERROR: f64 = 1e-3;

const MOST_OPERANDS: u64 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub formula: String,
    pub operands: Vec<Declared>,
    /// `None` for exact integers.
    pub tolerance: Option<f64>,
    /// Whether the planner chose the tolerance, because the user gave none.
    pub is_default_tolerance: bool,
    pub public_encryption: bool,
    pub hide_plain: bool,
    pub share_result: bool,
    /// Whether a reply may show the operands that the key's holder does not have.
    pub public_plain: bool,
    /// Whether a decrypted result may show the key.
    pub private_result: bool,
    /// Whether the key's holder may decrypt values that tell more than the results.
    pub client_steps: bool,
    /// If given, the results stay with the server.
    pub keep: Option<Keep>,
    /// Whether the planner has a sample of the data.
    pub is_sampled: bool,
    /// Whether the tolerance holds only for the largest error on that sample.
    pub is_measured: bool,
}

impl Statement {
    pub fn check_operands(&self, limits: Limits) -> Result<()> {
        let operands = &self.operands;
        limits::check(
            "the number of operands",
            operands.len() as u64,
            MOST_OPERANDS,
        )?;
        for (index, operand) in operands.iter().enumerate() {
            let name = printable(&operand.name);
            if operands[..index]
                .iter()
                .any(|earlier| earlier.name == operand.name)
            {
                return Err(Error::Invalid(format!("`{name}` is given twice")));
            }
            operand.validate(&name)?;
            limits.check_entries(format_args!("`{name}`"), &operand.bounds.shape)?;
            if self.uses_kept_data() && (operand.any_size || operand.centre.is_some()) {
                return Err(Error::Invalid(format!(
                    "kept data needs a range, so `{name}` cannot have rows of any size; declare its bounds"
                )));
            }
            if operand.kept.is_some() && !operand.encrypted {
                return Err(Error::Invalid(format!(
                    "`{name}` is kept, so declare it as encrypted"
                )));
            }
            if self.hide_plain && operand.bounds.diagonals.is_some() {
                return Err(Error::Invalid(format!(
                    "the plan hides `{name}`, but lists its diagonals"
                )));
            }
        }
        Ok(())
    }

    /// Checks the operands, and gives each step of the formula to a party.
    pub fn stages(&self, limits: Limits) -> Result<Stages> {
        self.check_operands(limits)?;
        let consent = Consent {
            public_encryption: self.public_encryption || self.inherits_other_parties(),
            may_see_more: self.keep.is_none()
                && (self.client_steps || !self.guards_other_parties()),
            uses_kept_data: self.uses_kept_data(),
            keeps_results: self.keep.is_some(),
            is_sampled: self.is_sampled,
        };
        Stages::new(
            &Formula::parse(&self.formula, limits)?,
            &self.operands,
            consent,
            limits,
        )
    }

    /// The names of all axes, for operands that have been [checked](Self::check_operands).
    pub fn naming(&self, limits: Limits) -> Result<Naming> {
        let operands = &self.operands;
        if operands.iter().all(|operand| operand.columns.is_empty()) {
            return Ok(Naming::default());
        }
        let named = operands.iter().map(|operand| Named {
            name: &operand.name,
            shape: &operand.bounds.shape,
            columns: &operand.columns,
        });
        let naming = Naming::of(
            &Formula::parse(&self.formula, limits)?,
            &Vec::from_iter(named),
        )?;
        // Data is checked in the order in which it is given, and diagonals have no meaning there.
        let is_moved = |index: usize| {
            naming.order(index).is_some() && operands[index].bounds.diagonals.is_some()
        };
        if (0..operands.len()).any(is_moved) {
            return Err(Error::Invalid(
                "the plan lists the diagonals of a matrix whose columns it moves".into(),
            ));
        }
        Ok(naming)
    }

    /// The place of the operand `name`.
    pub fn find(&self, name: &str) -> Result<usize> {
        let names = || self.operands.iter().map(|operand| &operand.name[..]);
        names().position(|known| known == name).ok_or_else(|| {
            let known = names().collect::<Vec<_>>().join(", ");
            Error::Invalid(format!(
                "unknown name `{}`; the plan's operands are {known}",
                printable(name)
            ))
        })
    }

    /// The tolerance of a result of reals, if the user gave one.
    pub fn given_tolerance(&self) -> Option<f64> {
        self.tolerance.filter(|_| !self.is_default_tolerance)
    }

    /// Whether its encrypted operands are kept ciphertexts. All are if one is, or if its results are kept.
    pub fn uses_kept_data(&self) -> bool {
        self.keep.is_some() || self.operands.iter().any(|operand| operand.kept.is_some())
    }

    /// How often its plan may add to its own result, if it is for a running total.
    pub fn terms(&self) -> Option<u64> {
        self.keep?.terms
    }

    /// Whether an operand of anyone but the key's holder has gone into a kept operand.
    pub fn inherits_other_parties(&self) -> bool {
        let mut kept = self.operands.iter().flat_map(|operand| &operand.kept);
        kept.any(|kept| kept.history.has_other_parties)
    }

    /// Whether a result may depend on an operand of anyone but the key's holder.
    pub fn has_other_parties(&self) -> bool {
        self.public_encryption
            || self.inherits_other_parties()
            || self.operands.iter().any(|operand| !operand.encrypted)
    }

    /// Whether some of those operands must stay hidden. A plan can declare only its own to be public.
    fn guards_other_parties(&self) -> bool {
        self.inherits_other_parties() || self.has_other_parties() && !self.public_plain
    }

    /// Whether a reply must show nothing but its entries.
    pub fn needs_sanitising(&self) -> bool {
        self.hide_plain || self.guards_other_parties()
    }

    /// Whether a result must hold no noise that depends on the key or on the plain operands.
    pub fn forbids_noise(&self) -> bool {
        self.hide_plain || self.share_result
    }
}
