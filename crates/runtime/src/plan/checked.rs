//! Making, loading and storing a plan, and what it promises.

use std::fmt;
use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Result, Security, container, limits};
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_formula::limits::Limits;
use cipherblas_formula::problem::Problem;
use cipherblas_program::family::Family;
use cipherblas_program::method::Method;
use cipherblas_program::schedule::Schedule;
use cipherblas_program::scheme::Scheme;
use ndarray::ArrayD;

use super::payload;
use crate::description::Description;
use crate::warning::Warning;

/// How a `Job` is computed, and the error that it promises.
///
/// A plan is public, and the client and the server hold the same one. It prints as a summary.
#[derive(Clone)]
pub struct Plan(Arc<Checked>);

pub(crate) struct Checked {
    problem: Arc<Problem>,
    schedule: Schedule,
    family: Box<dyn Family>,
    method: Method,
    error_bound: f64,
    sizes: Sizes,
    bytes: Vec<u8>,
    fingerprint: Fingerprint,
    warnings: Vec<Warning>,
}

/// The sizes in bytes of what a plan's users exchange, at the declared shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sizes {
    /// The public keys.
    pub keys: u64,
    /// All encrypted operands, made with the public key if the plan allows that.
    pub input: u64,
    /// The encrypted result.
    pub output: u64,
}

impl Plan {
    /// Audits a schedule that the planner has made, as one from a file is audited.
    #[doc(hidden)]
    pub fn new(problem: Problem, schedule: Schedule, warnings: Vec<Warning>) -> Result<Self> {
        let bytes = payload::encode(&problem.statement, &schedule)?;
        Self::audited(problem, schedule, bytes, warnings)
    }

    /// The only way to a plan. Keys and ciphertexts carry the hash of its `bytes`, so it keeps them.
    fn audited(
        mut problem: Problem,
        schedule: Schedule,
        bytes: Vec<u8>,
        warnings: Vec<Warning>,
    ) -> Result<Self> {
        // The formula may allow a vector of any length where a stored layout does not.
        if schedule.result.fixes_rows() {
            problem.interface.fix_rows();
        }
        schedule
            .steps
            .iter()
            .for_each(|step| step.operation().adapt(&mut problem));
        // The audit comes first, because a family's tables can be large.
        let error_bound = schedule.audit(&problem)?;
        let family = schedule.parameters.family()?;
        let method = schedule.steps[0].operation().method();

        let mut input = 0;
        for (placed, slot) in schedule
            .placed_inputs(&problem.interface, &*family)
            .zip(&schedule.inputs)
        {
            let operand = problem.operand(slot.operand);
            input += Description::file_bytes(
                Some(&operand.name),
                &operand.bounds.shape,
                family.blocks(placed)?,
            )?;
        }
        let result_blocks = family.blocks(schedule.placed_result(&problem.interface))?;
        let output = Description::file_bytes(None, &problem.interface.shape, result_blocks)?;
        let keys = container::file_bytes(1, family.public_bytes(&schedule.keys)?);
        problem
            .interface
            .limits
            .check_file("the public keys", keys)?;
        let sizes = Sizes {
            keys,
            input,
            output,
        };

        let fingerprint = Fingerprint::of(&bytes);
        Ok(Self(Arc::new(Checked {
            problem: Arc::new(problem),
            schedule,
            family,
            method,
            error_bound,
            sizes,
            bytes,
            fingerprint,
            warnings,
        })))
    }

    /// Loads a plan, and recomputes its security level and its bound. It trusts nothing that the
    /// file says. To refuse a plan that is sound but weak, follow with the `require_` methods.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of a later release or past the limits, and steps that do
    /// not compute its formula.
    pub fn read_from(reader: impl Read) -> Result<Self> {
        Self::read_within(reader, Limits::default())
    }

    /// Loads a plan as [`read_from`](Self::read_from) does, under these limits.
    pub fn read_within(reader: impl Read, limits: Limits) -> Result<Self> {
        Self::read_rest(&mut Reader::expecting(reader, FileKind::Plan)?, limits)
    }

    pub(crate) fn read_rest(reader: &mut Reader<impl Read>, limits: Limits) -> Result<Self> {
        let bytes = reader.only_block(limits::DESCRIPTION_BYTES)?;
        if Fingerprint::of(&bytes) != reader.header().plan {
            return Err(Error::malformed("the plan does not match its fingerprint"));
        }
        let (statement, schedule) = payload::decode(&bytes)?;
        Problem::new(statement, limits)
            .and_then(|problem| Self::audited(problem, schedule, bytes.to_vec(), Vec::new()))
            .map_err(Error::in_a_file)
    }

    /// Stores the plan.
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        let none = Fingerprint::NONE;
        let header = Header {
            kind: FileKind::Plan,
            plan: self.fingerprint(),
            key: none,
            object: none,
        };
        Writer::with_version(writer, &header, payload::version(&self.0.bytes))?
            .block(&[&self.0.bytes], true)
    }

    /// Refuses the plan if its security is below `level`.
    pub fn require_security(self, level: Security) -> Result<Self> {
        if self.security() < level {
            let found = self.security().bits();
            let required = level.bits();
            return Err(Error::Mismatch(format!(
                "the plan gives {found}-bit security, but {required} bits are required; ask for a stronger plan"
            )));
        }
        Ok(self)
    }

    /// Refuses the plan if its error bound is above `tolerance`. Zero requires an exact plan.
    pub fn require_tolerance(self, tolerance: f64) -> Result<Self> {
        if self.error_bound() <= tolerance {
            return Ok(self);
        }
        Err(Error::Mismatch(format!(
            "the plan's error bound is {:.2e}, but at most {tolerance:?} is required; ask for a tighter plan",
            self.error_bound()
        )))
    }

    /// Refuses the plan unless it [hides the plain operands](Self::hides_plain). It is for a server
    /// that is sent a plan.
    pub fn require_hidden_plain(self) -> Result<Self> {
        Some(self).filter(Self::hides_plain).ok_or_else(|| {
            Error::Mismatch(
                "under this plan one reply can reveal the plain operands; ask for a plan that hides them".into(),
            )
        })
    }

    /// Refuses the plan unless its [result can be shared](Self::is_shareable).
    pub fn require_shareable(self) -> Result<Self> {
        Some(self).filter(Self::is_shareable).ok_or_else(|| {
            Error::Mismatch(
                "under this plan a decrypted result can reveal the key; ask for a plan whose result can be shared".into(),
            )
        })
    }

    /// Whether a reply reveals only its values: under `Job::hide_plain` or an
    /// additive scheme.
    pub fn hides_plain(&self) -> bool {
        self.problem().interface.hide_plain || self.scheme().is_additive()
    }

    /// Whether a decrypted result says nothing about the key, which is so under every scheme but
    /// CKKS. `Job::share_result` asks for that.
    pub fn is_shareable(&self) -> bool {
        self.scheme() != Scheme::Ckks
    }

    /// The largest error in any entry of the result, for any data inside the declared bounds.
    ///
    /// It fails with probability at most 2^-40 in each evaluation. It is 0 for an exact plan.
    pub fn error_bound(&self) -> f64 {
        self.0.error_bound
    }

    /// The error bound of each entry, in an array that broadcasts to the result. Entries differ where
    /// an operand has limits for its columns (`Operand::column_limits`).
    pub fn error_bounds(&self) -> ArrayD<f64> {
        let scales = self.problem().interface.scales();
        let largest = scales.fold(0.0, |largest, scale| scale.max(largest));
        scales.mapv_into(|scale| scale / largest * self.error_bound())
    }

    /// What the planner has to say about this plan's cost. They are not stored, so a loaded plan has
    /// none.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// Whether the result is exact integers.
    pub fn is_exact(&self) -> bool {
        self.0.problem.statement.tolerance.is_none()
    }

    /// The highest level that the parameters reach, which may be more than was asked for.
    pub fn security(&self) -> Security {
        self.family().security()
    }

    /// The algorithm for the product.
    pub fn method(&self) -> Method {
        self.0.method
    }

    /// The encryption scheme. Reals in fixed point are under BFV.
    pub fn scheme(&self) -> Scheme {
        self.family().scheme(self.schedule().result.is_exact())
    }

    /// The ring degree N, for a scheme that has one.
    pub fn ring_degree(&self) -> Option<usize> {
        self.family().ring().map(|(degree, _)| degree)
    }

    /// The bits of all moduli that are used with the secret, for a scheme that has a ring.
    pub fn log_q(&self) -> Option<u32> {
        self.family().ring().map(|(_, log_q)| log_q)
    }

    /// The formula, as it was written. A client that is sent a plan can check it here.
    pub fn formula(&self) -> &str {
        &self.problem().statement.formula
    }

    /// The declared shape of the operand `name`, if the plan has one of that name.
    pub fn operand_shape(&self, name: &str) -> Option<&[usize]> {
        let index = self.problem().find(name).ok()?;
        Some(&self.problem().operand(index).bounds.shape)
    }

    /// Whether each row of the result comes from the same row of the encrypted table `name` and
    /// from no other, so that it can go in row blocks. All such operands need as many rows.
    ///
    /// A vector has no rows to cut, so it never does, and nor does a table that meets one.
    pub fn is_row_wise(&self, name: &str) -> bool {
        let problem = self.problem();
        let operand = problem.find(name).ok();
        let along_rows = || {
            problem
                .interface
                .free
                .iter()
                .filter(|free| free.result == 0)
        };
        along_rows().any(|free| Some(free.operand) == operand && free.axis == 0)
            && along_rows().all(|free| problem.operand(free.operand).bounds.shape.len() > 1)
    }

    /// The operands whose last axis is the result's last axis, so that their columns keep their
    /// meaning in it: `x` in `x.T @ x`, and `w` and `b` in `x @ w + b`.
    pub fn column_sources(&self) -> impl Iterator<Item = &str> {
        let problem = self.problem();
        let last = problem.interface.shape.len().checked_sub(1);
        let sources = last
            .into_iter()
            .flat_map(|last| problem.graph.column_sources(&problem.written, last));
        sources.map(|operand| &problem.operand(operand).name[..])
    }

    /// The sizes of the keys, the input and the result. A tall table counts as the row blocks of
    /// its [`Cut`](crate::Cut). Column names are extra.
    pub fn sizes(&self) -> Sizes {
        self.sizes_in_blocks(self.0.sizes)
    }

    /// A hash of the whole plan. Keys and ciphertexts carry it.
    pub fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint
    }

    #[doc(hidden)]
    pub fn problem(&self) -> &Arc<Problem> {
        &self.0.problem
    }

    #[doc(hidden)]
    pub fn schedule(&self) -> &Schedule {
        &self.0.schedule
    }

    #[doc(hidden)]
    pub fn family(&self) -> &dyn Family {
        &*self.0.family
    }

    /// The place of an encrypted operand among the schedule's inputs.
    pub(crate) fn input_slot(&self, name: &str) -> Result<usize> {
        let operand = self.problem().find(name)?;
        let slot = self
            .schedule()
            .inputs
            .iter()
            .position(|input| input.operand == operand);
        slot.ok_or_else(|| {
            Error::Invalid(format!(
                "`{name}` is plain in this plan, so it is not encrypted"
            ))
        })
    }

    /// How far rounding to a narrower type may move an entry: what the bound leaves of the tolerance.
    pub(crate) fn slack(&self) -> f64 {
        let problem = self.problem();
        let bound = self.error_bound();
        match problem.statement.given_tolerance() {
            Some(tolerance) if bound <= tolerance => tolerance - bound,
            // The bound of a stored plan has been corrected, and keeps the share that it left.
            Some(_) => bound / TOLERANCE_SPENT - bound,
            None if self.is_exact() => 0.0,
            None => f64::from(f32::EPSILON) * (problem.graph[&problem.written].magnitude() + bound),
        }
    }

    /// Refuses a key or ciphertext of another plan.
    pub(crate) fn check_owns(&self, kind: FileKind, plan: Fingerprint) -> Result<()> {
        if plan != self.fingerprint() {
            return Err(Error::Mismatch(format!(
                "wrong plan: the {kind} was made for plan {plan}, but this is plan {}; use the plan that it was made for",
                self.fingerprint()
            )));
        }
        Ok(())
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("formula", &self.problem().statement.formula)
            .field("fingerprint", &self.fingerprint())
            .field("error_bound", &self.error_bound())
            .finish_non_exhaustive()
    }
}
