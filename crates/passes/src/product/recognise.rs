//! States the chains that were found as a product, with the way of each operand to its matrix.

use cipherblas_base::limits;
use cipherblas_formula::graph::{FreeAxis, Graph, View, members, set_of};
use cipherblas_formula::interface::{Folding, InputMap};
use cipherblas_formula::magnitude::{NORM_SLACK, SMALLEST_BOUND};
use cipherblas_formula::product::Product;
use cipherblas_formula::source::Source;
use cipherblas_ir as ir;

use super::chain::{Chain, Outline};
use super::sum::chain_of_each;

/// A factor that is computed in the clear, or is the windows of an image, has at most this many.
const MOST_COPIED_ENTRIES: u64 = 1 << 29;

/// A formula as one product.
#[derive(Clone, Debug)]
pub struct Recognised {
    /// What an op for it stores.
    pub stored: ir::Product,
    /// With the bounds that scales are chosen from.
    pub product: Product,
    /// In the order of the operands.
    pub inputs: Vec<InputMap>,
    /// The axes that it leaves free.
    pub free: Vec<FreeAxis>,
}

impl Recognised {
    /// Adds the plain factors of the product to the graph, if there is one.
    pub(crate) fn find(source: &mut Source) -> Option<Self> {
        Self::find_with(source, false)
    }

    /// This product of an encrypted stack and a plain one, as one of a block-diagonal matrix.
    pub(crate) fn unstacked(&self, source: &mut Source) -> Option<Self> {
        (self.product.batch > 1 && self.product.factors[1].source.is_none()).then_some(())?;
        Self::find_with(source, true).filter(|found| found.product.blocks > 1)
    }

    fn find_with(source: &mut Source, unstacks: bool) -> Option<Self> {
        let [target] = &source.targets[..] else {
            return None;
        };
        let root = target.root.clone();
        let outline = Outline {
            shape: target.shape.clone(),
            unstacks,
            free: set_of(&Vec::from_iter(source.free.iter().map(|free| free.result))),
        };
        let as_input = |node| InputMap::new(&source.graph, node, Folding::default());
        let mut inputs = Vec::from_iter(source.computed_nodes().into_iter().filter_map(as_input));
        inputs.sort_by_key(|input| input.operand);
        let nodes = Vec::from_iter(inputs.iter().map(|input| input.node));

        for as_sum in [false, true] {
            // A plan stores every node of its graph, so those of a failed attempt are dropped.
            let before = source.graph.clone();
            let graph = &mut source.graph;
            let chains = if as_sum {
                chain_of_each(graph, &root, &outline, &nodes)
            } else {
                Chain::of(graph, &root, &outline, 0).map(|chain| vec![chain])
            };
            if let Some(found) = chains.and_then(|chains| Self::of(source, &chains, inputs.clone()))
            {
                return Some(found);
            }
            source.graph = before;
        }
        None
    }

    fn of(source: &Source, chains: &[Chain], mut inputs: Vec<InputMap>) -> Option<Self> {
        let graph = &source.graph;
        let folding = chains.iter().find(|chain| chain.covers)?.result();
        let [rows, _] = folding.matrix(&source.targets[0].shape);
        // An operand's first use decides its matrix, so that one is met last.
        for chain in chains {
            for piece in chain
                .pieces
                .iter()
                .rev()
                .filter(|piece| graph[&piece.view].encrypted)
            {
                let (node, window) = piece.encrypted_as(graph);
                let input = inputs.iter_mut().find(|input| input.node == node)?;
                input.window = window;
                input.folding = piece.own_folding();
                input.repeats = if chain.covers { 1 } else { rows };
            }
        }
        let stored = ir::Product {
            target: 0,
            folding: (&folding).into(),
            terms: chains.iter().map(stored_chain).collect(),
            bias: chains[0].bias.as_ref().map(Into::into),
            factor: chains[0].factor,
        };

        let with_free = |free: Vec<FreeAxis>| {
            let axes = Vec::from_iter(free.iter().map(|free| free.result));
            let product = Product::load(&stored, source, &Vec::from_iter(&inputs), &axes).ok()?;
            Some((product, free))
        };
        let (mut product, free) =
            with_free(source.free.clone()).or_else(|| with_free(Vec::new()))?;
        let pieces = product.factors.iter().flat_map(|factor| &factor.pieces);
        let mut parts = pieces
            .map(|piece| piece.diagonal.as_ref().unwrap_or(&piece.view))
            .chain(&product.bias);
        if parts.any(|part| is_too_large(graph, part)) {
            return None;
        }
        // Integers take the scale 1. Zeros among reals must not, or they would count as ones.
        for factor in &mut product.factors {
            factor.integer &= factor.norm > 2.0 * SMALLEST_BOUND * NORM_SLACK;
        }
        let largest_product: f64 = product.factors.iter().map(|factor| factor.norm).product();
        largest_product.is_normal().then_some(Self {
            stored,
            product,
            inputs,
            free,
        })
    }
}

fn is_too_large(graph: &Graph, part: &View) -> bool {
    let node = &graph[part];
    !node.op.reads().is_empty() && limits::entries(node.shape()) > MOST_COPIED_ENTRIES
}

fn stored_chain(chain: &Chain) -> ir::Chain {
    let factors = chain.pieces.iter().map(|piece| ir::Factor {
        view: (&piece.view).into(),
        folding: (&piece.folding).into(),
    });
    ir::Chain {
        lens: chain.lens.clone(),
        batch: members(chain.batch).collect(),
        factors: factors.collect(),
    }
}
