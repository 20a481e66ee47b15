//! Making, loading and storing a plan, and what it promises.

use std::fmt;
use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Result, Security, container, limits};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::source::{Adjustment, Source};
use cipherblas_ir as ir;
use cipherblas_program::check::Checked;
use cipherblas_program::family::{Family, family_of};
use cipherblas_program::method::Method;
use cipherblas_program::reserve::reserved_bits;
use cipherblas_program::scheme::Scheme;
use ndarray::ArrayD;

use super::payload;
use crate::description::Description;
use crate::stage;
use crate::warning::Warning;

/// How a `Job` is computed, and the error that it promises.
///
/// A plan is public, and the client and the server hold the same one. It prints as a summary.
#[derive(Clone)]
pub struct Plan {
    contents: Arc<Contents>,
    pub(super) accepted: Accepted,
}

/// The risks that the holder of a plan has accepted. No file can accept them for anyone.
#[derive(Clone, Copy, Default)]
pub(super) struct Accepted {
    pub(super) public_plain: bool,
    pub(super) private_result: bool,
    pub(super) client_steps: bool,
    pub(super) measured_tolerance: bool,
}

struct Contents {
    source: Arc<Source>,
    program: Checked,
    family: Box<dyn Family>,
    security: Security,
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
    /// The encrypted results.
    pub output: u64,
}

impl Plan {
    /// Checks a program that the planner has made, just as one from a file is checked.
    #[doc(hidden)]
    pub fn new(program: &ir::Program, limits: Limits, warnings: Vec<Warning>) -> Result<Self> {
        let plan = Self::checked(payload::encode(program)?, limits, warnings)?;
        // Whoever plans has asked for these.
        let accepted = Accepted {
            public_plain: program.source.public_plain,
            private_result: program.source.private_result,
            client_steps: program.source.client_steps,
            measured_tolerance: program.source.is_measured,
        };
        Ok(Self { accepted, ..plan })
    }

    /// The only way to a plan. Keys and ciphertexts carry the hash of its `bytes`, so it keeps them.
    fn checked(bytes: Vec<u8>, limits: Limits, warnings: Vec<Warning>) -> Result<Self> {
        let fingerprint = Fingerprint::of(&bytes);
        stage!("check", plan = fingerprint);
        // The checker comes first, because a family's tables can be large.
        let (source, program) = payload::load(&bytes, limits)?;
        let family = family_of(&program.parameters, fingerprint)?;
        let is_blurred = program.results.iter().any(|result| result.blur.is_some());
        let has_fixed_masks = program
            .inputs
            .iter()
            .any(|input| input.layout.secrets().has_fixed_masks());
        let security = match family.security(reserved_bits(is_blurred, has_fixed_masks)) {
            Err(_) if limits.insecure_ring.is_some() => Security::Bits128,
            of_lattice => of_lattice?,
        };
        let contents = Contents {
            source: Arc::new(source),
            // Only that much is claimed for the sparse secret of a bootstrap.
            security: if program.may_bootstrap() {
                Security::Bits128
            } else {
                security
            },
            family,
            program,
            fingerprint,
            bytes,
            warnings,
        };
        let plan = Self {
            contents: Arc::new(contents),
            accepted: Accepted::default(),
        };
        limits.check_file("the public keys", plan.whole_sizes()?.keys)?;
        Ok(plan)
    }

    /// The sizes if each table is one ciphertext.
    fn whole_sizes(&self) -> Result<Sizes> {
        let source = self.source();
        let key_blocks = self.family().key_blocks(&self.program().keys)?;
        let mut sizes = Sizes {
            keys: container::file_bytes(key_blocks.len() as u64, key_blocks.iter().sum()),
            input: 0,
            output: 0,
        };
        for input in &self.program().inputs {
            let given = source.operand(input.map.operand);
            sizes.input +=
                self.stored_bytes(&self.describe(Some(&given.name), &given.bounds.shape))?;
        }
        for (index, target) in source.targets.iter().enumerate() {
            sizes.output +=
                self.stored_bytes(&Description::of_reply(index, self.replies(), &target.shape))?;
        }
        Ok(sizes)
    }

    /// Loads a plan, and recomputes its security level and its bound. It trusts nothing that the
    /// file says. To refuse a plan that is sound but weak, follow with the `require_` methods.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of a later release or past the limits, and ops that do
    /// not compute its formula.
    pub fn read_from(reader: impl Read) -> Result<Self> {
        Self::read_within(reader, Limits::default())
    }

    /// Loads a plan as [`read_from`](Self::read_from) does, under these limits.
    pub fn read_within(reader: impl Read, limits: Limits) -> Result<Self> {
        Self::read_rest(&mut Reader::expecting(reader, FileKind::Plan)?, limits)
    }

    pub(crate) fn read_rest(reader: &mut Reader<impl Read>, limits: Limits) -> Result<Self> {
        let bytes = reader.only_block(limits::PLAN_BYTES)?;
        Self::from_block(&bytes, reader.header(), limits)
    }

    /// Loads the copy of its plan that a secret key's file holds, and reads no further. So results stay
    /// readable if the plan's own file is lost.
    ///
    /// # Errors
    ///
    /// It refuses what [`read_from`](Self::read_from) does, and a key of format version 1, which has
    /// no copy.
    pub fn read_from_secret_key(reader: impl Read, limits: Limits) -> Result<Self> {
        let mut reader = Reader::expecting(reader, FileKind::SecretKey)?;
        if reader.version() == 1 {
            return Err(Error::Mismatch(
                "this secret key is of format version 1, and holds no copy of its plan; give the plan's own file".into(),
            ));
        }
        let bytes = reader.block(limits::PLAN_BYTES)?;
        Self::from_block(&bytes, reader.header(), limits)
    }

    pub(crate) fn from_block(bytes: &[u8], header: &Header, limits: Limits) -> Result<Self> {
        if Fingerprint::of(bytes) != header.plan {
            return Err(Error::malformed("the plan does not match its fingerprint"));
        }
        Self::checked(bytes.into(), limits, Vec::new()).map_err(Error::in_a_file)
    }

    /// Its one block.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.contents.bytes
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
        Writer::with_version(writer, &header, payload::version(&self.contents.bytes))?
            .block(&[&self.contents.bytes], true)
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

    /// The largest error in any entry of any result, for any data inside the declared bounds.
    ///
    /// It fails with probability at most 2^-40 in each evaluation. It is 0 for an exact plan.
    ///
    /// A result whose last steps have no bounded slope, such as a quotient, gets a [bound of its own](crate::Answer::error_bound)
    /// when it is decrypted. This one then holds for the values that those steps start from.
    pub fn error_bound(&self) -> f64 {
        self.program()
            .error_bound()
            .max(self.source().finish.rounding())
    }

    /// The error bound of each entry, in an array that broadcasts to the result. Entries differ where
    /// an operand has limits for its columns (`Operand::column_limits`).
    pub fn error_bounds(&self) -> ArrayD<f64> {
        if self.source().stages.closing.is_some() {
            return ndarray::arr0(self.error_bound()).into_dyn();
        }
        let scales = self.source().targets[0].scales();
        let largest = scales.fold(0.0, |largest, scale| scale.max(largest));
        scales.mapv_into(|scale| scale / largest * self.error_bound())
    }

    /// What the planner has to say about this plan's cost. They are not stored, so a loaded plan has
    /// none.
    pub fn warnings(&self) -> &[Warning] {
        &self.contents.warnings
    }

    /// Whether the result is exact integers.
    pub fn is_exact(&self) -> bool {
        let source = self.source();
        source.statement.tolerance.is_none()
            && source
                .finish
                .outcomes
                .iter()
                .all(|outcome| outcome.is_integer)
    }

    /// The highest level that the parameters reach, which may be more than was asked for.
    pub fn security(&self) -> Security {
        self.contents.security
    }

    /// The algorithm for the product, or [`Method::Tensor`] if the formula is computed node by node.
    pub fn method(&self) -> Method {
        self.program().headline().0
    }

    /// The algorithm of each product, in the order in which they run. Under [`Method::Tensor`], each
    /// has its own.
    pub fn product_methods(&self) -> Vec<Method> {
        self.program()
            .steps
            .iter()
            .filter_map(|step| step.note.method)
            .collect()
    }

    /// The number of results. A formula has several if it lists them with commas.
    pub fn results(&self) -> usize {
        self.source().stages.results.len()
    }

    /// The number of ciphertexts that the server returns. The client may compute several results from one, or one from
    /// several.
    pub fn replies(&self) -> usize {
        self.program().results.len()
    }

    /// The encryption scheme. Reals in fixed point are under BFV.
    pub fn scheme(&self) -> Scheme {
        self.family().scheme(self.source().computes_integers())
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
        &self.source().statement.formula
    }

    /// The declared shape of the operand `name`, if the plan has one of that name.
    pub fn operand_shape(&self, name: &str) -> Option<&[usize]> {
        let index = self.source().statement.find(name).ok()?;
        Some(&self.source().operand(index).bounds.shape)
    }

    /// Whether each row of the result comes from the same row of the encrypted table `name` and
    /// from no other, so that it can go in row blocks. All such operands need as many rows.
    ///
    /// A vector has no rows to cut, so it never does, and nor does a table that meets one.
    pub fn is_row_wise(&self, name: &str) -> bool {
        let source = self.source();
        let operand = source.statement.find(name).ok();
        let along_rows = || source.free.iter().filter(|free| free.result == 0);
        along_rows().any(|free| Some(free.operand) == operand && free.axis == 0)
            && along_rows().all(|free| source.operand(free.operand).bounds.shape.len() > 1)
    }

    /// The operands whose last axis is the first reply's last axis, so that their columns keep their
    /// meaning in it: `x` in `x.T @ x`, and `w` and `b` in `x @ w + b`.
    pub fn column_sources(&self) -> impl Iterator<Item = &str> {
        let source = self.source();
        let target = &source.targets[0];
        let last = target.shape.len().checked_sub(1);
        let sources = last
            .into_iter()
            .flat_map(|last| source.graph.column_sources(&target.written, last));
        let is_given = |&operand: &usize| match source.stages.openings.get(operand) {
            Some(Some(opening)) => opening.keeps_columns,
            Some(None) => !source.operand(operand).any_size,
            None => false,
        };
        sources
            .filter(is_given)
            .map(|operand| &source.operand(operand).name[..])
    }

    /// The sizes of the keys, the input and the result. A tall table counts as the row blocks of
    /// its [`Cut`](crate::Cut). Column names are extra.
    pub fn sizes(&self) -> Sizes {
        self.sizes_in_blocks(
            self.whole_sizes()
                .expect("the plan was sized when it was checked"),
        )
    }

    /// A hash of the whole plan. Keys and ciphertexts carry it.
    pub fn fingerprint(&self) -> Fingerprint {
        self.contents.fingerprint
    }

    #[doc(hidden)]
    pub fn source(&self) -> &Arc<Source> {
        &self.contents.source
    }

    #[doc(hidden)]
    pub fn program(&self) -> &Checked {
        &self.contents.program
    }

    #[doc(hidden)]
    pub fn family(&self) -> &dyn Family {
        &*self.contents.family
    }

    /// The place of an encrypted operand among the program's inputs.
    pub(crate) fn input_slot(&self, name: &str) -> Result<usize> {
        let operand = self.source().statement.find(name)?;
        let slot = self
            .program()
            .inputs
            .iter()
            .position(|input| input.map.operand == operand);
        slot.ok_or_else(|| {
            Error::Invalid(format!(
                "`{name}` is plain in this plan, so it is not encrypted"
            ))
        })
    }

    /// Refuses `adjustments` that could take an error past the `accepted` one, or else past the plan's tolerance.
    pub(crate) fn check_widened(
        &self,
        adjustments: &[Adjustment],
        accepted: Option<f64>,
    ) -> Result<()> {
        let source = self.source();
        let bounds = self.program().results.iter().map(|reply| reply.error_bound);
        source.check_widened(
            bounds,
            adjustments,
            accepted.or(source.statement.given_tolerance()),
        )
    }

    /// Refuses a plan with a `count` of `things` above 1, and names the function that takes those.
    pub(crate) fn require_one(count: usize, things: &str, remedy: &str) -> Result<()> {
        if count == 1 {
            Ok(())
        } else {
            Err(Error::Invalid(format!(
                "this plan has {count} {things}; use `{remedy}`"
            )))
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
            .field("formula", &self.source().statement.formula)
            .field("fingerprint", &self.fingerprint())
            .field("error_bound", &self.error_bound())
            .finish_non_exhaustive()
    }
}
