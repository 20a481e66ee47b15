//! Splits a formula into its stages.

use std::sync::Arc;

use cipherblas_base::{Error, Result, limits};

use super::any_size::AnySize;
use super::disclosure::first_loss;
use super::local::Local;
use super::opening::Opening;
use super::owners::with_reciprocals;
use super::padding::Padding;
use super::placement::{Activations, Consent, Placement};
use super::ranges::Ranges;
use crate::bounds::Declared;
use crate::graph::Graph;
use crate::language::skeleton::{Skeleton, Step};
use crate::language::{
    Array, Formula, MOST_RESULTS, Reader, Value, Walk, Written, point_at, printable,
};
use crate::limits::Limits;
use crate::meetings::Meetings;

const MOST_DERIVED: u64 = 1024;

/// One result, as the formula writes it.
#[derive(Clone, Debug)]
pub struct Heading {
    pub name: Option<String>,
    /// At the declared shapes.
    pub shape: Vec<usize>,
    pub is_boolean: bool,
}

#[derive(Clone, Debug)]
pub struct Stages {
    text: Arc<str>,
    /// Those of the server's graph: each given one as it is encrypted, and then the derived ones.
    pub operands: Vec<Declared>,
    /// For each given operand, its opening if it has one.
    pub openings: Vec<Option<Opening>>,
    /// Its operands are the given ones.
    pub(crate) derived: Option<Local>,
    /// Its results are the replies.
    pub(crate) server: Skeleton,
    /// Its operands are the replies. With none, they are the results.
    pub closing: Option<Local>,
    pub results: Vec<Heading>,
    pub paddings: Vec<Padding>,
    pub any_size: Option<AnySize>,
    /// Whether the replies can tell the key's holder more than the results do.
    pub shows_more: bool,
}

fn shapes(operands: &[Declared]) -> Vec<&[usize]> {
    operands
        .iter()
        .map(|operand| &operand.bounds.shape[..])
        .collect()
}

fn named_shapes(operands: &[Declared]) -> Vec<(&str, &[usize])> {
    operands
        .iter()
        .map(|operand| &operand.name[..])
        .zip(shapes(operands))
        .collect()
}

/// Some steps of the `whole` formula, with the `given` ones as its operands.
fn part(whole: &Skeleton, text: &str, given: &[usize], wanted: &[usize]) -> Skeleton {
    let mut walk = Walk::new(
        text,
        &Vec::from_iter(given.iter().map(|&step| whole.steps[step].shape())),
        true,
    );
    let given = Vec::from_iter(given.iter().copied().zip((0..).map(Value)));
    let results = walk.copied(whole, &given, wanted);
    walk.finish(&results)
}

impl Stages {
    /// # Errors
    ///
    /// It refuses a formula that does not suit the `given` operands, and a step that no party can or may take.
    pub(crate) fn new(
        formula: &Formula,
        given: &[Declared],
        consent: Consent,
        limits: Limits,
    ) -> Result<Self> {
        let whole = formula.checked_skeleton(&named_shapes(given))?;
        let used = whole.needed(&whole.results, |_| false);
        if let Some((unused, _)) = given.iter().zip(used).find(|(_, is_used)| !is_used) {
            return Err(Error::Invalid(format!(
                "`{}` is given, but the formula does not use it",
                printable(&unused.name)
            )));
        }
        let split = |whole: &Skeleton, activations| {
            Self::split(formula, whole, given, consent, activations, limits)
        };
        // A network has one reply. If the client's last steps would need several, the server takes those steps too.
        let has_one_reply = |stages: &Self| stages.server.results.len() == 1;
        let needed_or_all = || match split(&whole, Activations::Needed) {
            Ok(needed) if has_one_reply(&needed) => Ok(needed),
            needed => split(&whole, Activations::All).or(needed),
        };
        if whole.steps.iter().any(Step::is_watch) {
            return needed_or_all();
        }
        // A reciprocal costs the server a product, so it is taken only where a quotient has no other place.
        let exactly = split(&whole, Activations::None).or_else(|error| {
            split(&with_reciprocals(&whole, given), Activations::None).map_err(|_| error)
        });
        if !matches!(exactly, Err(Error::Unsupported(_))) || consent.keeps_results {
            return exactly;
        }
        if consent.is_sampled {
            needed_or_all()
        } else {
            split(&whole, Activations::Needed)
        }
    }

    fn split(
        formula: &Formula,
        whole: &Skeleton,
        given: &[Declared],
        consent: Consent,
        activations: Activations,
        limits: Limits,
    ) -> Result<Self> {
        let text = Arc::<str>::from(formula.text());
        let placement = Placement::of(whole, &text, given, consent, activations)?;
        limits::check(
            "the number of values that are decrypted",
            placement.replies.len() as u64,
            MOST_RESULTS,
        )?;
        limits::check(
            "the number of functions of plain operands",
            placement.derived.len() as u64,
            MOST_DERIVED,
        )?;
        let loss = first_loss(whole, &placement, !consent.public_encryption);
        if let Some(step) = loss.filter(|_| !consent.may_see_more) {
            let message = "the server cannot take this step under encryption. The client can, but would then see more than the result. \
                           To allow that, pass --client-steps or call `Job::client_steps`. It is also allowed once its argument is a result too";
            return Err(Error::Unsupported(point_at(&text, step.at, message)));
        }

        let mut stages = Self::of_one_stage(formula.text(), given, Skeleton::default(), Vec::new());
        stages.shows_more = loss.is_some();
        stages.open(whole, &placement, limits)?;
        stages.derive(whole, given, &placement.derived, limits)?;
        stages.server = stages.server_steps(whole, &placement)?;
        if placement.replies != whole.results {
            stages.closing = Some(Local::new(
                part(whole, &text, &placement.replies, &whole.results),
                &text,
                limits,
            )?);
        }
        for (name, &result) in formula.result_names().into_iter().zip(&whole.results) {
            let step = &whole.steps[result];
            limits.check_entries("the result", step.shape())?;
            stages.results.push(Heading {
                name: name.map(Into::into),
                shape: step.shape().into(),
                is_boolean: step.is_boolean,
            });
        }

        stages.any_size =
            AnySize::find(&stages.server, &stages.operands, consent.public_encryption)?;
        if let Some(AnySize { operand, .. }) = stages.any_size {
            stages.operands[operand] = AnySize::declared(&given[operand]);
        }
        let keeps_rows = |operand: usize| {
            let Some(own) = given.get(operand) else {
                return false;
            };
            let has_named_rows = own.bounds.shape.len() == 1 && !own.columns.is_empty();
            own.encrypted
                && !consent.uses_kept_data
                && !has_named_rows
                && stages.openings[operand]
                    .as_ref()
                    .is_none_or(|opening| opening.keeps_rows)
        };
        stages.paddings = Padding::find(&stages.server, &mut stages.operands, keeps_rows);
        Ok(stages)
    }

    fn of_one_stage(
        text: &str,
        given: &[Declared],
        server: Skeleton,
        results: Vec<Heading>,
    ) -> Self {
        Self {
            text: text.into(),
            operands: given.into(),
            openings: vec![None; given.len()],
            derived: None,
            server,
            closing: None,
            results,
            paddings: Vec::new(),
            any_size: None,
            shows_more: false,
        }
    }

    /// Those of a plan whose server takes every step, and gives one result of this `shape`.
    pub(crate) fn whole(text: &str, given: &[Declared], shape: &[usize], limits: Limits) -> Self {
        let server = Formula::parse(text, limits)
            .ok()
            .and_then(|formula| formula.skeleton(&named_shapes(given)));
        let result = Heading {
            name: None,
            shape: shape.into(),
            is_boolean: false,
        };
        Self::of_one_stage(text, given, server.unwrap_or_default(), vec![result])
    }

    fn open(&mut self, whole: &Skeleton, placement: &Placement, limits: Limits) -> Result<()> {
        for (operand, forms) in placement.forms.iter().enumerate() {
            if forms.iter().any(|&form| form != operand) {
                let opening = Opening::new(whole, &self.text, operand, forms, limits)?;
                self.operands[operand] = opening.declared(&self.operands[operand])?;
                self.openings[operand] = Some(opening);
            }
        }
        Ok(())
    }

    fn derive(
        &mut self,
        whole: &Skeleton,
        given: &[Declared],
        steps: &[usize],
        limits: Limits,
    ) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let operands = Vec::from_iter(0..given.len());
        let derived = Local::new(
            part(whole, &self.text, &operands, steps),
            &self.text,
            limits,
        )?;
        let ranges = Ranges::of(&derived, |operand| Some(given[operand].bounds.clone()))?;
        for (result, &step) in steps.iter().enumerate() {
            // Advice names the operand whose bounds this one's come from.
            let source = given
                .iter()
                .zip(whole.needed(&[step], |_| false))
                .find(|(_, is_read)| *is_read);
            let name = source.map_or("a constant", |(source, _)| &source.name);
            self.operands
                .push(Declared::new(name, false, ranges.of_result(result)?));
        }
        self.derived = Some(derived);
        Ok(())
    }

    fn server_steps(&self, whole: &Skeleton, placement: &Placement) -> Result<Skeleton> {
        let mut walk = Walk::new(&self.text, &shapes(&self.operands), true);
        let mut given = Vec::new();
        for (operand, opening) in self.openings.iter().enumerate() {
            match opening {
                Some(opening) => {
                    let forms =
                        opening.forms(&mut walk, whole.steps[operand].at, Value(operand))?;
                    given.extend(placement.forms[operand].iter().copied().zip(forms));
                }
                None => given.push((operand, Value(operand))),
            }
        }
        given.extend(
            placement
                .derived
                .iter()
                .copied()
                .zip((self.openings.len()..).map(Value)),
        );
        let replies = walk.copied(whole, &given, &placement.replies);
        Ok(walk.finish(&replies))
    }

    /// A graph of the server's operands that has no nodes yet.
    pub fn graph(&self) -> Graph {
        Graph::new(&self.operands)
    }

    /// The value of each of the server's steps, and that of the data of an operand of any size.
    fn replay(&self, reader: &mut Reader) -> Result<(Vec<Option<Array>>, Option<Array>)> {
        let data = self
            .any_size
            .as_ref()
            .map(|any_size| (any_size.operand, any_size.data(reader)));
        Ok((
            reader.replay(&self.server, data.clone())?,
            data.map(|(_, data)| data),
        ))
    }

    /// Adds the server's steps to a [graph](Self::graph), and gives the replies.
    pub fn read(&self, graph: &mut Graph) -> Result<Vec<Written>> {
        let (arrays, data) = self.replay(&mut Reader::new(&self.text, graph))?;
        let mut replies = Vec::new();
        for (index, reply) in self
            .server
            .results
            .iter()
            .flat_map(|&step| &arrays[step])
            .enumerate()
        {
            let view = match self.any_size.as_ref().zip(data.as_ref()) {
                Some((any_size, data)) => any_size.homogeneous(graph, data, index, reply)?,
                None => reply.view.clone(),
            };
            replies.push(Written {
                view,
                shape: reply.shape.clone(),
            });
        }
        Ok(replies)
    }

    /// Tells where in the formula the bounds grow most, and what to declare.
    pub fn advice(&self) -> String {
        let mut graph = self.graph();
        let mut reader = Reader::new(&self.text, &mut graph);
        let replayed = self.replay(&mut reader);
        replayed
            .map(|(arrays, _)| reader.advice(&self.server, &arrays))
            .unwrap_or_default()
    }

    /// Whether the server takes any function of an encrypted value.
    pub fn has_activations(&self) -> bool {
        let mut graph = self.graph();
        self.read(&mut graph).is_ok() && graph.has_curves()
    }

    /// The axes of the operands that the server's steps pair up.
    pub fn meetings(&self) -> Meetings {
        Meetings::of(&self.server)
    }

    /// The padding that an operand takes part in, if any.
    pub fn padding(&self, operand: usize) -> Option<&Padding> {
        self.paddings
            .iter()
            .find(|padding| padding.operands.contains(&operand))
    }

    /// Whether an axis of the only reply may have any length, as far as the closing goes. Rows must stay rows.
    pub fn closing_frees(&self, axis: usize) -> bool {
        let Some(closing) = &self.closing else {
            return true;
        };
        let course = closing.skeleton.course(&[(0, axis)]);
        course.is_apart
            && course
                .ends
                .iter()
                .all(|end| end.is_some_and(|end| axis > 0 || end == 0))
    }

    /// Whether the last axis of a result is that of the first reply.
    pub fn has_reply_columns(&self, result: usize) -> bool {
        let Some(closing) = &self.closing else {
            return result == 0;
        };
        let Some(last) = closing.skeleton.steps[0].rank.checked_sub(1) else {
            return false;
        };
        let end = closing.skeleton.course(&[(0, last)]).ends[result];
        end.is_some_and(|end| end + 1 == self.results[result].shape.len())
    }
}
