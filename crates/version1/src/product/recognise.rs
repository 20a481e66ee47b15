//! Decides whether chains make a product, and how each operand becomes its matrix.

use cipherblas_base::limits;
use cipherblas_formula::graph::{FreeAxis, Op, View, Window, set_of, volume};
use cipherblas_formula::interface::Folding;
use cipherblas_formula::product::Piece;

use super::chain::Chain;
use super::sum::chain_of_each;
use crate::graph::{Graph, NORM_SLACK};
use crate::problem::Problem;

/// A factor that is computed in the clear, or is the windows of an image, has at most this many.
const MOST_COPIED_ENTRIES: u64 = 1 << 29;

/// How an input becomes its matrix.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Reading {
    pub(crate) window: Option<Window>,
    pub(crate) folding: Folding,
}

/// An encrypted factor's input, the earlier factors that are the same input, and whether it is transposed.
pub(crate) type Use = (usize, usize, bool);

pub(crate) struct Product {
    /// One, or in a sum of products one for each input.
    pub(crate) chains: Vec<Chain>,
    pub(crate) readings: Vec<Reading>,
    /// For each factor of the first chain.
    pub(crate) uses: Vec<Option<Use>>,
}

impl Product {
    pub(crate) fn of(problem: &mut Problem) -> Option<Self> {
        let root = problem.root.clone();
        let single =
            Chain::of(problem, &root, 0).and_then(|chain| Self::of_chains(problem, vec![chain]));
        single.or_else(|| {
            let chains = chain_of_each(problem)?;
            let is_mixed_pair = |chain: &Chain| {
                volume(&chain.lens, chain.batch) == 1.0
                    && matches!(&chain.pieces[..], [_, weights] if !problem.graph[&weights.view].encrypted)
            };
            let are_alike = chains.iter().all(|chain| chain.result() == chains[0].result());
            (are_alike && chains.iter().all(is_mixed_pair)).then_some(())?;
            Self::of_chains(problem, chains)
        })
    }

    fn of_chains(problem: &Problem, chains: Vec<Chain>) -> Option<Self> {
        let mut readings = vec![Reading::default(); problem.inputs.len()];
        let mut all_uses = Vec::new();
        for chain in &chains {
            let mut uses = Vec::new();
            for piece in &chain.pieces {
                let is_encrypted = problem.graph[&piece.view].encrypted;
                uses.push(if is_encrypted {
                    Some(find_use(problem, piece, &uses, &mut readings)?)
                } else {
                    None
                });
            }
            is_sound(problem, chain).then_some(())?;
            all_uses.push(uses);
        }
        Some(Self {
            chains,
            readings,
            uses: all_uses.swap_remove(0),
        })
    }

    /// The axes that it leaves free.
    pub(crate) fn free(&self, problem: &Problem) -> Vec<FreeAxis> {
        let fixes_rows = self.chains.iter().any(|chain| chain.fixes_rows);
        if fixes_rows {
            Vec::new()
        } else {
            problem.free.clone()
        }
    }

    /// What the client multiplies by.
    pub(crate) fn factor(&self, graph: &Graph) -> f64 {
        factor_of(graph, &self.chains[0])
    }
}

fn factor_of(graph: &Graph, chain: &Chain) -> f64 {
    chain
        .factor
        .and_then(|node| graph[node].number())
        .unwrap_or(1.0)
}

/// An operand's first use decides its matrix, and later ones must be that or its transpose.
fn find_use(
    problem: &Problem,
    piece: &Piece,
    earlier: &[Option<Use>],
    readings: &mut [Reading],
) -> Option<Use> {
    let own = &problem.graph[&piece.view];
    let (node, window) = match &own.op {
        Op::Windows(image, window) if *image == View::whole(image.node, own.rank - 2) => {
            (image.node, Some(*window))
        }
        _ => (piece.view.node, None),
    };
    let input = problem.inputs.iter().position(|&input| input == node)?;
    let folding = piece.own_folding();
    let copy = earlier
        .iter()
        .flatten()
        .filter(|(own, ..)| *own == input)
        .count();
    let reading = &mut readings[input];
    if copy == 0 {
        *reading = Reading {
            window,
            folding: folding.clone(),
        };
    }
    let transposed = reading.folding != folding;
    let fits = reading.window == window && (!transposed || reading.folding == folding.transposed());
    fits.then_some((input, copy, transposed))
}

/// Whether the release took this chain. If not, it went on to try a sum of products.
fn is_sound(problem: &Problem, chain: &Chain) -> bool {
    let graph = &problem.graph;
    let exact = problem.is_exact();
    let norm = |(at, piece): (usize, &Piece)| {
        let node = &graph[&piece.view];
        let line = set_of(&piece.folding.0[usize::from(at == 0)]) & !chain.batch;
        let norm = node.norms.over(&piece.view, &chain.lens, line);
        norm.max(if node.integer || norm == 0.0 {
            1.0
        } else {
            1.0 / 1e100
        }) * NORM_SLACK
    };
    // A row of k entries has at most √k times their bound as its norm.
    let lens = chain.matrix_lens();
    let row_gains = lens[2..lens.len() - 1]
        .iter()
        .map(|&len| (len as f64).sqrt());
    let largest_product: f64 = chain
        .pieces
        .iter()
        .enumerate()
        .map(norm)
        .chain(row_gains)
        .product();
    let largest_bias = chain
        .bias
        .as_ref()
        .map_or(0.0, |bias| graph[bias].magnitude() * NORM_SLACK);

    let is_computable = |part: &View| {
        let node = &graph[part];
        (node.op.reads().is_empty() || limits::entries(node.shape()) <= MOST_COPIED_ENTRIES)
            && node.is_moderate()
            && (!exact || graph.folds_exactly(part))
    };
    let factor = factor_of(graph, chain).abs();
    chain
        .pieces
        .iter()
        .map(|piece| &piece.view)
        .chain(&chain.bias)
        .all(is_computable)
        && largest_product.is_normal()
        && (!exact || factor == 1.0 || (largest_product + largest_bias) * factor < i64::MAX as f64)
}
