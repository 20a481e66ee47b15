//! Runs a checked program on ciphertexts.
//!
//! Ops run in order, and a value is freed after its last reader. A tall value comes in
//! [passes](Passes) of some rows each. What does not depend on those runs once, before the first.

use cipherblas_base::{Progress, Result, parallel};
use cipherblas_formula::values::Values;

use crate::cache::Cache;
use crate::check::{Checked, Step};
use crate::family::paired::{self, Paired};
use crate::family::{Family, Public, Value};
use crate::method::Method;
use crate::operation::{Evaluation, Run, Setup};
use crate::value::{Live, Passes, Produced};

/// The ops of a program, with its plain operands prepared. Under two plaintext moduli, it has them for each.
pub struct Prepared(pub(crate) Vec<Vec<Box<dyn Run>>>);

/// One client's part in an evaluation.
pub struct Request<'a> {
    pub keys: &'a dyn Public,
    /// One for each input of the program.
    pub inputs: Vec<Value>,
    /// The shape of each result, which follows from those of the inputs.
    pub shapes: &'a [Vec<usize>],
    pub progress: &'a Progress,
}

impl Prepared {
    /// Does the work that depends on the `plain` operands alone, or takes it from the `cache`.
    pub fn new(
        program: &Checked,
        family: &dyn Family,
        plain: &mut Values,
        cache: &mut dyn Cache,
    ) -> Result<Self> {
        let source = plain.source.clone();
        let prepare_all = |family| {
            let mut setup = Setup::new(&source, plain, cache, family, program.key_bytes);
            let prepare = |step: &Step| {
                setup.reader_keeps = step.reader_keeps;
                step.prepare.prepare(&mut setup)
            };
            program.steps.iter().map(prepare).collect()
        };
        let families = Paired::of(family).map_or(vec![family], |paired| paired.families().into());
        families
            .into_iter()
            .map(prepare_all)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// The method that runs, if the plain operands have decided that.
    pub fn method(&self) -> Option<Method> {
        self.0[0].iter().find_map(|op| op.method())
    }

    /// Computes every result, on the current rayon pool.
    pub fn run(
        &self,
        program: &Checked,
        family: &dyn Family,
        request: Request,
    ) -> Result<Vec<Value>> {
        let Some(paired) = Paired::of(family) else {
            return Self::run_ops(&self.0[0], program, family, request);
        };
        let half = |at: usize| {
            let request = Request {
                keys: paired::keys(request.keys, at),
                inputs: request
                    .inputs
                    .iter()
                    .map(|input| paired::half(input, at).clone())
                    .collect(),
                ..request
            };
            Self::run_ops(&self.0[at], program, paired.families()[at], request)
        };
        Ok(half(0)?
            .into_iter()
            .zip(half(1)?)
            .map(|halves| paired::joined(halves.into()))
            .collect())
    }

    fn run_ops(
        ops: &[Box<dyn Run>],
        program: &Checked,
        family: &dyn Family,
        request: Request,
    ) -> Result<Vec<Value>> {
        let results = || program.results.iter().zip(request.shapes);
        let placed = Vec::from_iter(results().map(|(result, shape)| result.placed(shape)));
        let shapes = Vec::from_iter(placed.iter().map(|matrix| matrix.shape));
        let mut runner = Runner {
            program,
            ops,
            evaluation: Evaluation {
                family,
                keys: request.keys,
                progress: request.progress,
                shapes: &shapes,
                pass: 0,
                rows: &(0..0),
            },
            sources: Vec::new(),
            passes: vec![0; program.inputs.len()],
        };
        let mut state = State {
            values: request
                .inputs
                .into_iter()
                .map(|input| Some(Live::Stored(input)))
                .collect(),
            readers: program.readers(),
        };
        runner.run_once(&mut state)?;
        let parts = runner.run_passes(state)?;

        let join =
            |(parts, matrix)| Live::joined(parts, family, matrix, request.keys.fingerprint());
        parts.into_iter().zip(placed).map(join).collect()
    }
}

/// The values that are alive, and how many readers each still has.
#[derive(Clone)]
struct State {
    values: Vec<Option<Live>>,
    readers: Vec<usize>,
}

impl State {
    /// Its last reader takes a value away.
    fn read(&mut self, value: usize) -> Live {
        self.readers[value] -= 1;
        let live = if self.readers[value] == 0 {
            self.values[value].take()
        } else {
            self.values[value].clone()
        };
        live.expect("a value is computed before it is read")
    }
}

struct Runner<'a> {
    program: &'a Checked,
    ops: &'a [Box<dyn Run>],
    evaluation: Evaluation<'a>,
    /// For each op, the passes that it has started.
    sources: Vec<Option<Passes<'a>>>,
    /// For each value, the passes in which it is computed. It is 0 for one that is computed once.
    passes: Vec<usize>,
}

impl<'a> Runner<'a> {
    fn run_op(&self, index: usize, state: &mut State, pass: usize) -> Result<Produced<'a>> {
        let args = self.program.steps[index]
            .args
            .iter()
            .map(|&arg| state.read(arg));
        let evaluation = Evaluation {
            pass,
            ..self.evaluation
        };
        self.ops[index].run(args.collect(), evaluation)
    }

    /// Runs the ops that read nothing that comes in passes.
    fn run_once(&mut self, state: &mut State) -> Result<()> {
        let progress = self.evaluation.progress;
        progress.expect(self.ops.len());
        for (index, step) in self.program.steps.iter().enumerate() {
            let mut passes = step
                .args
                .iter()
                .map(|&arg| self.passes[arg])
                .max()
                .unwrap_or(0);
            let mut value = None;
            let mut source = None;
            if passes == 0 {
                match self.run_op(index, state, 0)? {
                    Produced::Whole(whole) => value = Some(whole),
                    Produced::Passes(own) => {
                        passes = own.count;
                        source = Some(own);
                    }
                }
            }
            state.values.push(value);
            self.sources.push(source);
            self.passes.push(passes);
            progress.expect(passes);
            progress.advance(1)?;
        }
        Ok(())
    }

    /// Runs the other ops for every pass. Returns the parts of each result.
    fn run_passes(&self, mut state: State) -> Result<Vec<Vec<Live>>> {
        let results = &self.program.results;
        let whole = |value: usize| (self.passes[value] == 0).then(|| state.read(value));
        let values = results.iter().map(|result| result.value);
        let mut parts = Vec::from_iter(values.map(whole).map(Vec::from_iter));

        let count = self.passes.iter().copied().max().unwrap_or(0);
        let at_once = self
            .sources
            .iter()
            .flatten()
            .map(|source| source.at_once)
            .min();
        for together in Vec::from_iter(0..count).chunks(at_once.unwrap_or(1)) {
            let run = |&pass: &usize| self.run_pass(state.clone(), pass);
            for pass in parallel::try_map(together, run)? {
                parts
                    .iter_mut()
                    .zip(pass)
                    .for_each(|(all, part)| all.extend(part));
            }
        }
        Ok(parts)
    }

    /// Returns this pass's part of each result.
    fn run_pass(&self, mut state: State, pass: usize) -> Result<Vec<Option<Live>>> {
        let inputs = self.program.inputs.len();
        for (index, source) in self.sources.iter().enumerate() {
            if pass >= self.passes[inputs + index] {
                continue;
            }
            let value = match source {
                Some(source) => (source.make)(pass)?,
                None => match self.run_op(index, &mut state, pass)? {
                    Produced::Whole(value) => value,
                    Produced::Passes(_) => unreachable!("only ops on inputs start passes"),
                },
            };
            state.values[inputs + index] = Some(value);
            self.evaluation.progress.advance(1)?;
        }
        let part = |value: usize| (pass < self.passes[value]).then(|| state.read(value));
        Ok(self
            .program
            .results
            .iter()
            .map(|result| result.value)
            .map(part)
            .collect())
    }
}
