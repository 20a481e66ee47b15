//! Making, loading and storing a plan.

use std::fmt;
use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Result, Security, container, limits};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::source::Source;
use cipherblas_ir as ir;
use cipherblas_program::check::Checked;
use cipherblas_program::family::{Family, family_of};
use cipherblas_program::reserve::reserved_bits;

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

    /// What the planner has to say about this plan's cost. They are not stored, so a loaded plan has
    /// none.
    pub fn warnings(&self) -> &[Warning] {
        &self.contents.warnings
    }

    /// The highest level that the parameters reach, which may be more than was asked for.
    pub fn security(&self) -> Security {
        self.contents.security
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
