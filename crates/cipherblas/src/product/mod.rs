//! A formula that is one chain of matrix products plus a plain term. Every method but `tensor`
//! works from this form.

mod chain;
mod sum;

use cipherblas_base::limits;
use ndarray::{Array2, Axis, CowArray, Ix2, concatenate};

use crate::bounds::{NORM_SLACK, SMALLEST_BOUND};
use crate::graph::arrays::aligned;
use crate::graph::{Form, Graph, Labels, Op, View, volume};
use crate::interface::{Folding, Intake, Interface};
use crate::problem::{Errors, Problem};
use crate::values::Values;
use chain::{Chain, Link};

/// A factor that is computed in the clear, or is the windows of an image, has at most this many.
const MOST_COPIED_ENTRIES: u64 = 1 << 29;

#[derive(Clone, Debug)]
pub(crate) struct Product {
    /// No two neighbours are plain. Of two, the first is encrypted.
    pub(crate) factors: Vec<Factor>,
    /// The length of each axis. Factor i lies between axes i and i + 1.
    pub(crate) lens: Vec<usize>,
    /// The pairs of matrices if two factors are stacks, whose rows all count in the first axis.
    pub(crate) batch: usize,
    bias: Option<View>,
    /// The largest magnitudes of the plain term and of the result.
    pub(crate) largest_bias: f64,
    pub(crate) largest_result: f64,
    /// The error that a step may have, or `None` for exact integers.
    pub(crate) tolerance: Option<f64>,
    pub(crate) interface: Interface,
    pub(crate) errors: Errors,
}

#[derive(Clone, Debug)]
pub(crate) struct Factor {
    /// `None` for a plain factor.
    pub(crate) source: Option<Source>,
    pub(crate) integer: bool,
    pub(crate) range: [f64; 2],
    /// A positive bound on the 2-norm of each row of the first factor, or column of any other.
    pub(crate) norm: f64,
    /// If given, all other [diagonals](crate::diagonals) are zero.
    pub(crate) diagonals: Option<Vec<i64>>,
    /// The plain operand that it is, if nothing is computed from that first.
    pub(crate) operand: Option<usize>,
    /// One, or in a sum of products one for each input.
    links: Vec<Link>,
}

/// Where the ciphertexts of an encrypted factor are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub(crate) input: usize,
    /// The earlier factors that are the same input.
    pub(crate) copy: usize,
    pub(crate) transposed: bool,
}

impl Factor {
    pub(crate) fn magnitude(&self) -> f64 {
        self.range[0].abs().max(self.range[1].abs())
    }

    /// The matrix of a plain factor.
    pub(crate) fn matrix<'a>(&self, plain: &'a Values) -> CowArray<'a, f64, Ix2> {
        let parts = self.links.iter().map(|link| {
            in_label_order(&link.folding).fold(plain.evaluate(&link.view, link.folding.order()))
        });
        let stacked =
            parts.reduce(|above, below| concatenate![Axis(0), above.view(), below.view()].into());
        stacked.expect("a factor has a link")
    }

    /// The matrix of a plain factor, which uses up an operand that was given away.
    pub(crate) fn take_matrix<'a>(&self, plain: &'a mut Values) -> CowArray<'a, f64, Ix2> {
        let Some(array) = self.operand.and_then(|operand| plain.take(operand)) else {
            return self.matrix(plain);
        };
        let Link { view, folding } = &self.links[0];
        in_label_order(folding).fold(aligned(array, view, folding.order()).into())
    }
}

/// The folding of an array whose axes are already in the order of this one's labels.
fn in_label_order(folding: &Folding) -> Folding {
    let [rows, columns] = folding.0.each_ref().map(Vec::len);
    Folding([(0..rows).collect(), (rows..rows + columns).collect()])
}

impl Product {
    pub(crate) fn of(problem: &mut Problem) -> Option<Self> {
        let chain = Chain::of(&mut problem.graph, &problem.root, &problem.interface, 0);
        let single = chain
            .filter(|chain| chain.covers)
            .and_then(|chain| Self::of_chain(problem, chain));
        single.or_else(|| Self::of_sum(problem))
    }

    fn of_chain(problem: &Problem, chain: Chain) -> Option<Self> {
        let (graph, exact) = (&problem.graph, problem.tolerance().is_none());
        let mut interface = Interface {
            folding: chain.result(),
            factor: chain.factor,
            free: if chain.fixes_rows {
                Vec::new()
            } else {
                problem.interface.free.clone()
            },
            ..problem.interface.clone()
        };
        let mut factors = Vec::<Factor>::new();
        for (at, link) in chain.links.iter().enumerate() {
            let source = match graph[&link.view].encrypted {
                true => Some(source(graph, link, &factors, &mut interface)?),
                false => None,
            };
            factors.push(factor(problem, &chain, at, source));
        }

        let parts = || chain.links.iter().map(|link| &link.view).chain(&chain.bias);
        let largest_bias = chain
            .bias
            .as_ref()
            .map_or(0.0, |of| graph[of].magnitude() * NORM_SLACK);
        let lens = chain.matrix_lens();
        // A row of k entries has at most √k times their bound as its norm.
        let rows = lens[2..lens.len() - 1]
            .iter()
            .map(|&len| (len as f64).sqrt());
        let largest_product = factors
            .iter()
            .map(|factor| factor.norm)
            .chain(rows)
            .product::<f64>();
        let largest_result = largest_product + largest_bias;
        let is_copied = |part: &&View| !graph[*part].op.reads().is_empty();
        let sound = parts()
            .filter(is_copied)
            .all(|part| limits::entries(graph[part].shape()) <= MOST_COPIED_ENTRIES)
            && parts()
                .all(|part| graph[part].is_moderate() && (!exact || graph.folds_exactly(part)))
            && largest_product.is_normal()
            && (!exact
                || chain.factor.abs() == 1.0
                || largest_result * chain.factor.abs() < i64::MAX as f64);

        let scaling = if chain.factor.abs() == 1.0 {
            0.0
        } else {
            chain.roundings + 2.0
        };
        let roundings: f64 = chain
            .links
            .iter()
            .map(|link| graph[&link.view].roundings)
            .sum();
        let rounding = (roundings * largest_product + scaling * largest_result) * f64::EPSILON
            + chain
                .bias
                .as_ref()
                .map_or(0.0, |bias| graph[bias].rounding_error());
        let errors = Errors {
            factor: problem.errors.factor * chain.factor.abs(),
            rounding: if exact { 0.0 } else { rounding },
        };
        sound.then(|| Self {
            factors,
            lens,
            batch: volume(&chain.lens, chain.batch) as usize,
            largest_bias,
            largest_result,
            bias: chain.bias,
            tolerance: problem.allowed(errors),
            interface,
            errors,
        })
    }

    /// Whether all inputs, side by side, meet one plain matrix.
    pub(crate) fn is_linear(&self) -> bool {
        self.batch == 1 && matches!(self.factors[..], [_, Factor { source: None, .. }])
    }

    /// Whether the first factor is several inputs side by side.
    pub(crate) fn is_sum(&self) -> bool {
        self.factors[0].links.len() > 1
    }

    /// Whether one encrypted matrix meets a plain one.
    pub(crate) fn is_mixed_pair(&self) -> bool {
        self.is_linear() && !self.is_sum()
    }

    /// The inner dimension of the first product.
    pub(crate) fn inner(&self) -> usize {
        self.lens[1]
    }

    /// The plain term, as a matrix that broadcasts to the product.
    pub(crate) fn bias(&self, plain: &Values) -> Option<Array2<f64>> {
        let bias = plain.evaluate(self.bias.as_ref()?, 0..self.interface.shape.len());
        Some(self.interface.fold_term(bias))
    }
}

/// An operand's first use decides its matrix, and later ones must be that or its transpose.
fn source(
    graph: &Graph,
    link: &Link,
    earlier: &[Factor],
    interface: &mut Interface,
) -> Option<Source> {
    let (node, window) = match &graph[&link.view].op {
        Op::Windows(image, window)
            if *image == View::whole(image.node, graph[&link.view].rank - 2) =>
        {
            (image.node, Some(*window))
        }
        _ => (link.view.node, None),
    };
    let Op::Operand(operand, _) = graph[node].op else {
        return None;
    };
    let (input, folding) = (interface.slot(operand)?, link.own_folding());
    let copy = earlier
        .iter()
        .filter(|of| of.source.is_some_and(|of| of.input == input))
        .count();
    let intake = &mut interface.inputs[input];
    if copy == 0 {
        *intake = Intake {
            window,
            folding: folding.clone(),
            ..intake.clone()
        };
    }
    let transposed = intake.folding != folding;
    (intake.window == window && (!transposed || intake.folding == folding.transposed())).then_some(
        Source {
            input,
            copy,
            transposed,
        },
    )
}

fn factor(problem: &Problem, chain: &Chain, at: usize, source: Option<Source>) -> Factor {
    let link = chain.links[at].clone();
    let node = &problem.graph[&link.view];
    let line = &link.folding.0[usize::from(at == 0)];
    let inner: Labels = line.iter().fold(0, |labels, label| labels | 1 << label) & !chain.batch;
    let norm = node.norms.over(&link.view, &chain.lens, inner);
    let floor = if node.integer || norm == 0.0 {
        1.0
    } else {
        SMALLEST_BOUND
    };
    let operand = match &node.op {
        Op::Operand(operand, form) if *form == Form::default() => Some(*operand),
        _ => None,
    };
    let declared = operand.map(|operand| &problem.operand(operand).bounds);
    let sign = match link.own_folding().0.each_ref().map(Vec::as_slice) {
        [[0], [1]] => Some(1),
        [[1], [0]] => Some(-1),
        _ => None,
    };
    let diagonals = declared
        .and_then(|bounds| bounds.diagonals.as_ref())
        .zip(sign);
    let largest = if node.integer {
        node.magnitude()
    } else {
        node.magnitude() * NORM_SLACK
    };
    Factor {
        source,
        integer: node.integer,
        range: declared.map_or([-largest, largest], |bounds| bounds.range),
        // The slack covers the roundings in computing a norm, and in computing a plain factor.
        norm: norm.max(floor) * NORM_SLACK,
        diagonals: diagonals.map(|(offsets, sign)| offsets.iter().map(|of| sign * of).collect()),
        operand: operand.filter(|_| source.is_none()),
        links: vec![link],
    }
}
