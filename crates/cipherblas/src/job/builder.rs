//! The description of a job.

use std::sync::Arc;

use cipherblas_base::{Result, Security};
use cipherblas_formula::element::Element;
use cipherblas_formula::language::Formula;
use cipherblas_formula::limits::Limits;
use cipherblas_ir::Keep;
use cipherblas_program::method::Method;
use cipherblas_program::scheme::Scheme;
use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::operand::Operand;
use crate::preferences::{Goal, Preferences};

/// A formula, its operands and the accuracy that it needs: all that the planner is told.
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    pub(super) formula: Formula,
    pub(super) operands: Vec<(String, bool, Operand)>,
    pub(super) accuracy: Accuracy,
    pub(super) preferences: Preferences,
    pub(super) limits: Limits,
    pub(super) public_encryption: bool,
    pub(super) share_result: bool,
    pub(super) public_plain: bool,
    pub(super) private_result: bool,
    pub(super) public_bounds: bool,
    pub(super) client_steps: bool,
    pub(super) keep: Option<Keep>,
    pub(super) samples: Vec<(String, Arc<ArrayD<f64>>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Accuracy {
    Default,
    Exact,
    Within(f64),
    Relative(f64),
    Measured(f64),
}

impl Job {
    /// Parses a formula in numpy's notation, such as `x @ w + b` or `sum((x - y) ** 2, 1)`, or
    /// takes an [`Expr`](crate::Expr).
    ///
    /// It may have statements, loops, slices and numpy's common functions, as in
    /// `z = x @ w + b; p = sigmoid(z); p, p > 0.5`. Commas separate [several results](crate::Client::decrypt_all).
    /// `docs/formulas.md` has the whole language.
    ///
    /// # Errors
    ///
    /// It refuses text that is not a formula, and points at the place.
    pub fn new(formula: impl AsRef<str>) -> Result<Self> {
        Self::within(formula, Limits::default())
    }

    /// Parses a formula as [`new`](Self::new) does, for a job under these limits.
    pub fn within(formula: impl AsRef<str>, limits: Limits) -> Result<Self> {
        let mut preferences = Preferences::default();
        preferences.caps.memory = limits.memory_bytes;
        Ok(Self {
            formula: Formula::parse(formula.as_ref(), limits)?,
            operands: Vec::new(),
            accuracy: Accuracy::Default,
            preferences,
            limits,
            public_encryption: false,
            share_result: false,
            public_plain: false,
            private_result: false,
            public_bounds: false,
            client_steps: false,
            keep: None,
            samples: Vec::new(),
        })
    }

    /// Declares an operand that the client encrypts.
    pub fn encrypted(mut self, name: &str, operand: Operand) -> Self {
        self.operands
            .push((name.into(), true, operand.without_weights()));
        self
    }

    /// Declares an operand that the server holds in the clear.
    pub fn plain(mut self, name: &str, operand: Operand) -> Self {
        self.operands.push((name.into(), false, operand));
        self
    }

    /// Sets the largest absolute error that any entry of the result may have.
    ///
    /// Without it, integers are exact. For reals the planner then aims for 0.001 or 2^-18 of the
    /// largest possible result, whichever is less, and takes every further bit that is nearly free.
    /// Where that aim is too dear it takes what it can, and decrypting refuses a result that may be
    /// [noise](crate::Error::Noise).
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.accuracy = Accuracy::Within(tolerance);
        self
    }

    /// Sets the tolerance to this share of the largest possible result. With
    /// [limits for columns](Operand::column_limits), each entry gets that share of its own.
    pub fn relative_tolerance(mut self, share: f64) -> Self {
        self.accuracy = Accuracy::Relative(share);
        self
    }

    /// Asks for an exact integer result, in place of a tolerance. Floats count as integers if
    /// they are whole, and a fraction is refused.
    pub fn exact(mut self) -> Self {
        self.accuracy = Accuracy::Exact;
        self
    }

    /// Gives the planner data for the operand `name`: typical rows for an encrypted one, and the values of a plain one. Give
    /// it for every operand or for none.
    ///
    /// The planner takes the ranges of a network's inner values from it, with a margin of at least 1.5. The reply then
    /// proves each row to be in those ranges, or that row is [refused](crate::Verdict). The ranges go into the plan, so this
    /// needs [`public_bounds`](Self::public_bounds).
    pub fn sample<T: Element, D: Dimension>(mut self, name: &str, data: &ArrayRef<T, D>) -> Self {
        self.samples.push((
            name.into(),
            Arc::new(T::widen(data.view().into_dyn()).into_owned()),
        ));
        self
    }

    /// Asks only that the largest error on the [sample](Self::sample), with noise simulated, stays under `tolerance`. That is
    /// no promise for other data, but it makes a network with `relu` far cheaper. The plan's
    /// [`error_bound`](crate::Plan::error_bound) stays the true bound, however large.
    pub fn measured_tolerance(mut self, tolerance: f64) -> Self {
        self.accuracy = Accuracy::Measured(tolerance);
        self
    }

    /// Keeps the inputs and the results at the server, as [`Kept`](crate::Kept) data that later plans can
    /// [read](Operand::kept). They have room for sums over millions of rows, and for `depth` more multiplications in a row.
    /// Sums, slices of columns and factors that are single numbers do not count.
    ///
    /// The formula `x` stores a table. Reals get about 33 bits of precision, or more if a tolerance asks for that. With
    /// [`Goal::Traffic`], they get only what the tolerance asks for.
    pub fn keep(mut self, depth: u32) -> Self {
        self.keep = Some(Keep {
            depth,
            ..self.keep.unwrap_or_default()
        });
        self
    }

    /// [Keeps](Self::keep) reals in the largest ring, where later plans can bootstrap them. Those can then have activations and
    /// any depth. The first four multiplications in a row need no bootstrap, unless a later call to `keep` sets another number.
    pub fn keep_unlimited(mut self) -> Self {
        self.keep = Some(Keep {
            depth: 4,
            is_unlimited: true,
            ..self.keep.unwrap_or_default()
        });
        self
    }

    /// Makes a formula such as `total + x` a running total: its [kept](Self::keep) result can be given as `total` again,
    /// until it has this many terms. The tolerance is that of a full total.
    pub fn terms(mut self, count: u64) -> Self {
        self.keep = Some(Keep {
            terms: Some(count),
            ..self.keep.unwrap_or_default()
        });
        self
    }

    /// Sets the least security level. The default is 128 bits.
    pub fn security(mut self, level: Security) -> Self {
        self.preferences.security = level;
        self
    }

    /// Leaves the planner only this scheme.
    pub fn scheme(mut self, scheme: Scheme) -> Self {
        self.preferences.scheme = Some(scheme);
        self
    }

    /// Lets the additive schemes compete with the others. They are not post-quantum, so otherwise
    /// they run only when one of them, or one of their methods, is named.
    pub fn any_scheme(mut self) -> Self {
        self.preferences.scheme = None;
        self.preferences.any_scheme = true;
        self
    }

    /// Leaves the planner only this method.
    pub fn method(mut self, method: Method) -> Self {
        self.preferences.method = Some(method);
        self
    }

    /// Lets anyone who has the public keys encrypt, through an [`Encryptor`](crate::Encryptor).
    /// Such inputs are twice as large and have more noise, which the plan allows for. Under an
    /// additive scheme, the public keys always encrypt.
    pub fn public_encryption(mut self) -> Self {
        self.public_encryption = true;
        self
    }

    /// Lets the bounds of encrypted operands be [read from their data](Operand::like). They are in the
    /// plan, so whoever has that learns roughly how large the data is, and of a single outlier too.
    pub fn public_bounds(mut self) -> Self {
        self.public_bounds = true;
        self
    }

    /// Declares that the key's holder may learn the server's operands and those of other senders. The
    /// server then sends its results as they are, which saves time and traffic.
    ///
    /// A party that loads the plan must [accept that too](crate::Plan::accept_public_plain).
    pub fn public_plain(mut self) -> Self {
        self.public_plain = true;
        self
    }

    /// Lets the client take steps that lose information, such as an `argmax` or a `solve`, after it decrypts. It then
    /// sees their arguments, which tell more than the result.
    ///
    /// A server that loads the plan must [accept that too](crate::Plan::accept_client_steps).
    pub fn client_steps(mut self) -> Self {
        self.client_steps = true;
        self
    }

    /// Declares that no decrypted result is ever shown to the server or encrypted again. Decrypting
    /// then adds no noise to protect the key, so the same tolerance takes smaller parameters.
    ///
    /// A client that loads the plan must [accept that too](crate::Plan::accept_private_result).
    pub fn private_result(mut self) -> Self {
        self.private_result = true;
        self
    }

    /// Makes a reply reveal no more than its values to a client that encrypts honestly, within a
    /// statistical distance of 2^-40. The plan's summary says how many replies that covers. By default,
    /// a reply shows only its entries too, but their errors may depend on the plain operands.
    ///
    /// Under RLWE the result is computed exactly, with reals in fixed point, and is then cleared
    /// and flooded. That takes a modulus about 60 bits wider. The values themselves still determine
    /// a plain matrix after as many rows as its inner dimension.
    pub fn hide_plain(mut self) -> Self {
        self.preferences.hide_plain = true;
        self
    }

    /// Makes a decrypted result depend on the operands alone. By default it may be shown too, but its
    /// error can say a little about its own inputs.
    ///
    /// Reals are computed in fixed point, so that the result has no noise, except with probability
    /// 2^-40 for each reply. Exact and additive plans have none without it.
    pub fn share_result(mut self) -> Self {
        self.share_result = true;
        self
    }

    /// Asks for the least time or the least traffic, in place of the default balance of the two.
    pub fn least(mut self, goal: Goal) -> Self {
        self.preferences.goal = goal;
        self
    }

    /// Says how many requests a server answers each time it has prepared its plain operands. The default is 100.
    /// With fewer, the planner favours methods that prepare quickly. 0 counts as 1.
    pub fn requests(mut self, count: u64) -> Self {
        self.preferences.requests = std::num::NonZeroU64::new(count.max(1));
        self
    }

    /// Caps the size of the public keys. Without a cap, they pass 128 MiB only if nothing else works.
    pub fn max_key_bytes(mut self, bytes: u64) -> Self {
        self.preferences.caps.key_bytes = bytes;
        self.preferences.caps_keys = true;
        self
    }

    /// Caps the server's estimated memory for one client's keys, the plain operands, their prepared
    /// form and the work of one evaluation on one thread. The stored inputs and result come on top.
    /// So does a plain operand that the server could have freed if it had been
    /// [given away](crate::ServerBuilder::plain_owned). The most is that of the job's [`Limits`].
    pub fn max_memory_bytes(mut self, bytes: u64) -> Self {
        self.preferences.caps.memory = bytes.min(self.limits.memory_bytes);
        self.preferences.caps_memory = bytes < self.limits.memory_bytes;
        self
    }
}
