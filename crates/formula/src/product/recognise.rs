//! Turns a chain of matrices into a product, with the way of each operand to its matrix.

use cipherblas_base::limits;

use super::chain::{Chain, ChainFactor};
use super::factors::{Factor, Product, Source};
use crate::bounds::Declared;
use crate::error_budget::ErrorBudget;
use crate::graph::{Form, Graph, Labels, Op, View, volume};
use crate::interface::{InputMap, Interface};
use crate::magnitude::{NORM_SLACK, SMALLEST_BOUND};

/// A factor that is computed in the clear, or is the windows of an image, has at most this many.
const MOST_COPIED_ENTRIES: u64 = 1 << 29;

/// An operand's first use decides its matrix, and later ones must be that or its transpose.
pub(crate) fn source(
    graph: &Graph,
    piece: &ChainFactor,
    earlier: &[Factor],
    interface: &mut Interface,
) -> Option<Source> {
    let (node, window) = match &graph[&piece.view].op {
        Op::Windows(image, window)
            if *image == View::whole(image.node, graph[&piece.view].rank - 2) =>
        {
            (image.node, Some(*window))
        }
        _ => (piece.view.node, None),
    };
    let Op::Operand(operand, _) = graph[node].op else {
        return None;
    };
    let input = interface.slot(operand)?;
    let folding = piece.own_folding();
    let copy = earlier
        .iter()
        .filter(|other| other.source.is_some_and(|factor| factor.input == input))
        .count();
    let input_map = &mut interface.inputs[input];
    if copy == 0 {
        *input_map = InputMap {
            window,
            folding: folding.clone(),
            ..input_map.clone()
        };
    }
    let transposed = input_map.folding != folding;
    (input_map.window == window && (!transposed || input_map.folding == folding.transposed()))
        .then_some(Source {
            input,
            copy,
            transposed,
        })
}

fn factor(subject: &Subject, chain: &Chain, at: usize, source: Option<Source>) -> Factor {
    let piece = chain.pieces[at].clone();
    let node = &subject.graph[&piece.view];
    let line = &piece.folding.0[usize::from(at == 0)];
    let inner: Labels = line.iter().fold(0, |labels, label| labels | 1 << label) & !chain.batch;
    let norm = node.norms.over(&piece.view, &chain.lens, inner);
    // Scales are derived from a factor's norm, so it must be positive. Among reals, a zero factor
    // counts as the smallest there is.
    let is_tiny = norm == 0.0 && subject.tolerance.is_some() && subject.graph.is_signed();
    let integer = node.integer && !is_tiny;
    let counts_as_one = integer || norm == 0.0 && !is_tiny;
    let floor = if counts_as_one { 1.0 } else { SMALLEST_BOUND };
    let operand = match &node.op {
        Op::Operand(operand, form) if *form == Form::default() => Some(*operand),
        _ => None,
    };
    let declared = operand.map(|operand| &subject.operands[operand].bounds);
    let sign = match piece.own_folding().0.each_ref().map(Vec::as_slice) {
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
        integer,
        range: declared.map_or([-largest, largest], |bounds| bounds.range),
        // The slack covers the roundings in computing a norm, and in computing a plain factor.
        norm: norm.max(floor) * NORM_SLACK,
        diagonals: diagonals
            .map(|(offsets, sign)| offsets.iter().map(|offset| sign * offset).collect()),
        operand: operand.filter(|_| source.is_none()),
        pieces: vec![piece],
    }
}

/// The parts of a problem that a product is recognised in.
pub struct Subject<'a> {
    pub graph: &'a mut Graph,
    pub root: &'a View,
    pub interface: &'a Interface,
    pub operands: &'a [Declared],
    pub errors: ErrorBudget,
    /// The error that the result may have, or `None` if the server computes exact integers.
    pub tolerance: Option<f64>,
}

impl Product {
    pub fn of(subject: &mut Subject) -> Option<Self> {
        let chain = Chain::of(&mut *subject.graph, subject.root, subject.interface, 0);
        let single = chain
            .filter(|chain| chain.covers)
            .and_then(|chain| Self::of_chain(subject, chain));
        single.or_else(|| Self::of_sum(subject))
    }

    pub(crate) fn of_chain(subject: &Subject, chain: Chain) -> Option<Self> {
        let graph = &*subject.graph;
        let exact = subject.tolerance.is_none();
        let mut interface = Interface {
            folding: chain.result(),
            factor: chain.factor,
            free: if chain.fixes_rows {
                Vec::new()
            } else {
                subject.interface.free.clone()
            },
            ..subject.interface.clone()
        };
        let mut factors = Vec::<Factor>::new();
        for (at, piece) in chain.pieces.iter().enumerate() {
            let source = if graph[&piece.view].encrypted {
                Some(source(graph, piece, &factors, &mut interface)?)
            } else {
                None
            };
            factors.push(factor(subject, &chain, at, source));
        }

        let parts = || {
            chain
                .pieces
                .iter()
                .map(|piece| &piece.view)
                .chain(&chain.bias)
        };
        let largest_bias = chain
            .bias
            .as_ref()
            .map_or(0.0, |bias| graph[bias].magnitude() * NORM_SLACK);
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
            .pieces
            .iter()
            .map(|piece| graph[&piece.view].roundings)
            .sum();
        let rounding = (roundings * largest_product + scaling * largest_result) * f64::EPSILON
            + chain
                .bias
                .as_ref()
                .map_or(0.0, |bias| graph[bias].rounding_error());
        let errors = ErrorBudget {
            factor: subject.errors.factor * chain.factor.abs(),
            rounding: if exact { 0.0 } else { rounding },
            ..subject.errors
        };
        sound.then(|| Self {
            factors,
            lens,
            batch: volume(&chain.lens, chain.batch) as usize,
            largest_bias,
            largest_result,
            bias: chain.bias,
            tolerance: subject.tolerance.map(|tolerance| errors.allowed(tolerance)),
            interface,
            errors,
        })
    }
}
