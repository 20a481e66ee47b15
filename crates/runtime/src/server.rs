//! Preparing the plain operands, and evaluating.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use cipherblas_base::container::FileKind;
use cipherblas_base::{Entropy, Error, Progress, Result};
use cipherblas_formula::element::Element;
use cipherblas_formula::values::Values;
use cipherblas_program::cache::Cache;
use cipherblas_program::exec::{self, Request};
use cipherblas_program::method::Method;
use ndarray::{Array, ArrayRef, Dimension};

use crate::ciphertext::Ciphertext;
use crate::description::{Description, MOST_SEALED};
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::prepared::{self, Contents, Prepared};
use crate::sealed::Sealed;
use crate::stage;

/// A plan with its plain operands prepared. One server evaluates for any number of clients and
/// holds no key of theirs. Clones share the prepared data.
///
/// To change the weights, build a new server for the same plan. Keys and ciphertexts stay valid.
#[derive(Clone)]
pub struct Server {
    pub(crate) plan: Plan,
    pub(crate) ops: Arc<exec::Prepared>,
    /// The rows of the plan's index.
    count: Option<usize>,
    pub(crate) progress: Progress,
}

/// Collects the plain operands of a [`Server`].
#[derive(Debug)]
#[must_use]
pub struct ServerBuilder<'a> {
    plan: Plan,
    plain: Values<'a>,
    notes: Vec<u8>,
}

impl<'a> ServerBuilder<'a> {
    /// Gives the plain operand `name`. A table whose rows each give one row or column of the result, as the
    /// documents of a search do, may have fewer rows than the plan declares.
    ///
    /// # Errors
    ///
    /// It refuses data outside the plan's shape or bounds, and a name that is not a plain operand
    /// or is given twice.
    pub fn plain<T: Element, D: Dimension>(
        mut self,
        name: &str,
        data: &'a ArrayRef<T, D>,
    ) -> Result<Self> {
        self.plain.set(self.find_plain(name)?, data)?;
        Ok(self)
    }

    /// Gives the plain operand `name` away. Where it can, the server then frees the array as it
    /// prepares it, and so needs about half as much memory as with [`plain`](Self::plain).
    ///
    /// # Errors
    ///
    /// It refuses what [`plain`](Self::plain) does.
    pub fn plain_owned<D: Dimension>(mut self, name: &str, data: Array<f64, D>) -> Result<Self> {
        self.plain.set_owned(self.find_plain(name)?, data)?;
        Ok(self)
    }

    fn find_plain(&self, name: &str) -> Result<usize> {
        let source = self.plan.source();
        let index = source.statement.find(name)?;
        if source.operand(index).encrypted {
            return Err(Error::Invalid(format!(
                "`{name}` is encrypted in this plan, so the server takes it as a ciphertext"
            )));
        }
        Ok(index)
    }

    /// Does all the work that depends on the plain operands alone.
    ///
    /// # Errors
    ///
    /// It fails if a plain operand has not been given. It refuses a plan that does not
    /// [protect replies](Plan::protects_replies) or that [shows more](Plan::shows_more_than_results) than its results, unless that has been accepted.
    pub fn prepare(self) -> Result<Server> {
        self.check()?;
        self.prepare_given(&mut ())
    }

    /// Prepares as [`prepare`](Self::prepare) does, and writes the outcome for [`Prepared::map`]. Give it a buffered
    /// `writer` at the start of a file.
    ///
    /// # Errors
    ///
    /// It fails as `prepare` does, and if writing fails.
    pub fn prepare_to(mut self, mut writer: impl Write) -> Result<Server> {
        self.check()?;
        let contents = Contents::of(&self.plain, std::mem::take(&mut self.notes))?;
        prepared::write(&self.plan.clone(), &contents, &mut writer, |arrays| {
            self.prepare_given(arrays)
        })
    }

    /// Takes the prepared operands from a mapped file. No plain operand needs to be given, and any that is must be
    /// the one that the file was prepared from.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the file is stale or of another plan. It refuses the plans that
    /// [`prepare`](Self::prepare) does.
    pub fn prepare_from(self, prepared: &Prepared) -> Result<Server> {
        self.plan.check_for_server()?;
        prepared.check_current(&self.plan, &self.plain)?;
        self.finish(prepared.contents.count, &mut prepared.arrays.clone())
    }

    /// Keeps these bytes in the file that [`prepare_to`](Self::prepare_to) writes.
    #[doc(hidden)]
    pub fn with_notes(self, notes: Vec<u8>) -> Self {
        Self { notes, ..self }
    }

    /// The [hash](Prepared::version) of the plain operands, which must all have been given.
    #[doc(hidden)]
    pub fn version(&self) -> Result<[u8; 32]> {
        self.check()?;
        Ok(Contents::of(&self.plain, Vec::new())?.version())
    }

    fn check(&self) -> Result<()> {
        self.plan.check_for_server()?;
        self.plain.check_complete(false)
    }

    fn prepare_given(mut self, cache: &mut dyn Cache) -> Result<Server> {
        let count = self.plain.count()?;
        if !self.plan.program().follows_index {
            self.plain.fill_index()?;
        }
        self.finish(count, cache)
    }

    fn finish(mut self, count: Option<usize>, cache: &mut dyn Cache) -> Result<Server> {
        stage!("prepare", plan = self.plan.fingerprint());
        let ops = exec::Prepared::new(
            self.plan.program(),
            self.plan.family(),
            &mut self.plain,
            cache,
        )?;
        Ok(Server {
            plan: self.plan,
            ops: Arc::new(ops),
            count,
            progress: Progress::new(),
        })
    }
}

impl Server {
    /// Starts a server for `plan`.
    pub fn builder<'a>(plan: &Plan) -> ServerBuilder<'a> {
        ServerBuilder {
            plan: plan.clone(),
            plain: Values::new(plan.source()),
            notes: Vec::new(),
        }
    }

    /// A server with these operands, which reports to `progress` and is cancelled by it.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self {
            progress: progress.clone(),
            ..self.clone()
        }
    }

    /// The plan that this server evaluates.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The algorithm that runs. It is the plan's, unless that leaves the choice to the server.
    pub fn method(&self) -> Method {
        self.ops.method().unwrap_or(self.plan.method())
    }

    /// Computes the formula on one client's encrypted operands, given in any order.
    /// It runs on the current rayon pool.
    ///
    /// # Errors
    ///
    /// It refuses keys or inputs of another plan or client, an input that is missing or given
    /// twice, a plan with several replies, and a result past the limits. It stops if its [`Progress`] is cancelled.
    pub fn eval<'a>(
        &self,
        keys: &PublicKeys,
        inputs: impl IntoIterator<Item = &'a Ciphertext>,
    ) -> Result<Ciphertext> {
        Plan::require_one(self.plan.replies(), "replies", "eval_all")?;
        Ok(self.eval_all(keys, inputs)?.swap_remove(0))
    }

    /// Computes [every reply](Plan::replies), for [`Client::decrypt_all`](crate::Client::decrypt_all). What they have in common is
    /// computed once.
    ///
    /// # Errors
    ///
    /// It refuses the keys and inputs that [`eval`](Self::eval) does.
    pub fn eval_all<'a>(
        &self,
        keys: &PublicKeys,
        inputs: impl IntoIterator<Item = &'a Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        let plan = &self.plan;
        stage!("eval", plan = plan.fingerprint());
        let program = plan.program();
        let inputs = self.arrange(keys, inputs)?;
        let shape_of = |operand: usize| {
            let slot = program
                .inputs
                .partition_point(|input| input.map.operand < operand);
            inputs[slot].shape().into()
        };
        let replies = plan.replies();
        let counts = corrected_counts(plan, plan.source().padded_rows(shape_of)?)?;
        let evaluation = evaluation_name(replies)?;
        let mut shapes = Vec::new();
        for index in 0..replies {
            shapes.push(plan.source().result_shape(index, shape_of, self.count)?);
            plan.check_size(&Description::of_reply(index, replies, &shapes[index]))?;
        }
        let request = Request {
            keys: &*keys.inner,
            inputs: inputs.iter().map(|input| input.value.clone()).collect(),
            shapes: &shapes,
            progress: &self.progress,
        };
        let values = self
            .ops
            .run(program, plan.family(), request)?
            .into_iter()
            .enumerate();
        let ciphertext = |(index, value)| {
            let mut description = Description::of_reply(index, replies, &shapes[index]);
            let extras = &mut description.extras;
            extras.evaluation = evaluation;
            extras.counts.clone_from(&counts);
            if index == 0 {
                extras.names = sealed_names(plan, &inputs, &shapes[0]);
            }
            extras.records = inputs
                .iter()
                .filter_map(|input| input.description.extras.records.first())
                .cloned()
                .collect();
            plan.check_size(&description)?;
            let mut result = Ciphertext::new(plan, description, value)?;
            result.survey = inputs.iter().find_map(|input| input.survey.clone());
            Ok(result)
        };
        values.map(ciphertext).collect()
    }

    /// Checks that keys and inputs belong together, and puts the inputs in the plan's order.
    fn arrange<'a>(
        &self,
        keys: &PublicKeys,
        inputs: impl IntoIterator<Item = &'a Ciphertext>,
    ) -> Result<Vec<&'a Ciphertext>> {
        let plan = &self.plan;
        plan.check_kind(false, "answer")?;
        plan.check_owns(FileKind::PublicKeys, keys.plan)?;
        let mut slots = vec![None; plan.program().inputs.len()];
        for input in inputs {
            input.check_belongs(plan, keys.fingerprint())?;
            let name = input.operand().ok_or_else(|| {
                Error::Mismatch("this ciphertext is a result, not an operand".into())
            })?;
            plan.rows(Some(name), input.shape())?;
            if slots[plan.input_slot(name)?].replace(input).is_some() {
                return Err(Error::Invalid(format!("`{name}` is given twice")));
            }
        }
        let given = slots
            .into_iter()
            .zip(&plan.program().inputs)
            .map(|(slot, input)| {
                let name = &plan.source().operand(input.map.operand).name;
                slot.ok_or_else(|| {
                    Error::Invalid(format!(
                        "the plan needs the encrypted `{name}`, which is not given"
                    ))
                })
            });
        given.collect()
    }
}

/// A random name for the replies of one evaluation, if there are several.
pub(crate) fn evaluation_name(replies: usize) -> Result<Option<[u8; 16]>> {
    Ok(Entropy::from_os()?
        .seed()
        .first_chunk()
        .copied()
        .filter(|_| replies > 1))
}

/// The place and the `rows` of each padding that the client must correct for. Other counts stay with the server.
fn corrected_counts(plan: &Plan, rows: Vec<usize>) -> Result<Vec<[usize; 2]>> {
    let mut counts = Vec::new();
    for (place, (padding, rows)) in plan.source().stages.paddings.iter().zip(rows).enumerate() {
        let factors = padding.factors(rows).ok_or_else(|| {
            Error::Invalid("an operand has too few rows for the formula's `ddof`".into())
        })?;
        if factors.iter().any(|&factor| factor != 1.0) {
            counts.push([place, rows]);
        }
    }
    Ok(counts)
}

/// The names that came with those `inputs` whose columns are the columns of a result of this shape.
fn sealed_names(plan: &Plan, inputs: &[&Ciphertext], shape: &[usize]) -> Vec<Sealed> {
    let is_source = |input: &&&Ciphertext| {
        input.shape().last() == shape.last()
            && plan
                .column_sources()
                .any(|name| input.operand() == Some(name))
    };
    let all = inputs.iter().filter(is_source);
    let names = all.filter_map(|input| input.description.extras.names.first().cloned());
    names.take(MOST_SEALED).collect()
}

/// The plain operands are not shown.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}
