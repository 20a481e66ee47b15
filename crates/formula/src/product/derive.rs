//! Checks a stored product against the inputs that it reads, and bounds its factors.

use cipherblas_base::{Error, Result};
use cipherblas_ir as ir;

use super::bounded::{Factor, Product, Use};
use super::chain::{Chain, Piece, require};
use crate::graph::{Form, Graph, Op, View, first, set_of, volume};
use crate::interface::{Folding, InputMap};
use crate::magnitude::{NORM_SLACK, SMALLEST_BOUND};
use crate::proof::{Claim, Term};
use crate::source::{Index, Source};

impl Product {
    /// The product that `stored` states, on these `inputs`. The `free` axes of the result must be
    /// ones that it leaves free.
    pub fn load(
        stored: &ir::Product,
        source: &Source,
        inputs: &[&InputMap],
        free: &[usize],
    ) -> Result<Self> {
        let graph = &source.graph;
        require(stored.target < source.targets.len() && !stored.terms.is_empty())?;
        let shape = &source.targets[stored.target].shape;
        let folding = Folding::from(&stored.folding);
        require(folding.suits(shape))?;
        let bias = stored.bias.as_ref().map(View::from);
        if let Some(bias) = &bias {
            graph.check_view(bias, shape)?;
            check_plain(source, bias)?;
        }
        let number = stored.factor.map(|node| graph.nodes().get(node));
        let factor = number.map_or(Some(1.0), |node| node?.number());
        let largest_bias = bias
            .as_ref()
            .map_or(0.0, |bias| graph[bias].magnitude() * NORM_SLACK);
        let mut product = Self {
            factors: Vec::new(),
            lens: Vec::new(),
            batch: 1,
            largest_bias,
            largest_result: largest_bias,
            rounding: bias
                .as_ref()
                .map_or(0.0, |bias| graph[bias].rounding_error()),
            bias,
            target: stored.target,
            shape: shape.clone(),
            folding,
            factor: factor.unwrap_or(f64::NAN),
            inputs: inputs.len(),
            single_rows: Vec::new(),
            dense_inner: 0,
            blocks: 1,
            follows_index: false,
            exact: source.computes_integers(),
            public_encryption: source.statement.public_encryption,
        };

        let is_sum = stored.terms.len() > 1;
        require(!is_sum || stored.terms.len() == inputs.len())?;
        for (index, term) in stored.terms.iter().enumerate() {
            let chain = Chain::load(term, graph, shape)?;
            let varying = product.bias.as_ref().map_or(0, View::labels);
            let rows = &product.folding.0[0];
            let is_single = chain.result().0[0] != *rows && product.folding.matrix(shape)[0] > 1;
            let keeps_free = |axis: &usize| {
                is_single && rows.contains(axis) || chain.keeps_free(graph, *axis, varying)
            };
            require(free.iter().all(keeps_free) && (is_sum || !is_single))?;
            let own_inputs = if is_sum {
                &inputs[index..=index]
            } else {
                inputs
            };
            require(is_single || own_inputs.iter().all(|input| input.repeats == 1))?;
            product
                .single_rows
                .extend(own_inputs.iter().map(|_| is_single));
            product.add_term(source, &chain, own_inputs, is_sum)?;
            require(!is_sum || product.is_linear() && chain.pieces.len() == 2)?;
        }

        require(product.single_rows.contains(&false))?;
        product.follows_index = source
            .index
            .as_ref()
            .is_some_and(|index| product.follows(graph, index));

        if product.factor.abs() != 1.0 {
            let roundings = number.flatten().map_or(0.0, |node| node.roundings) + 2.0;
            product.rounding += roundings * f64::EPSILON * product.largest_result;
            // The client multiplies integers as `i64`.
            let fits = product.factor.fract() == 0.0
                && product.largest_result * product.factor.abs() < i64::MAX as f64;
            require(product.factor.is_normal() && (fits || !product.exact))?;
        }
        require(product.largest_result.is_finite())?;
        Ok(product)
    }

    /// Whether each column is computed from its own row of the `index` alone.
    fn follows(&self, graph: &Graph, index: &Index) -> bool {
        let is_index = |&axis: &usize| axis == index.axis || self.shape[axis] == 1;
        let operands = |value: &View| graph.listed_operands(value, index.axis);
        let is_listed = |value: &View| {
            operands(value).is_some_and(|own| own.iter().all(|own| index.operands.contains(own)))
        };
        let pieces = &self.factors[self.factors.len() - 1].pieces;
        let columns = &self.folding.0[1];
        self.is_linear()
            && self.blocks == 1
            && columns.contains(&index.axis)
            && columns.iter().all(is_index)
            && pieces
                .iter()
                .all(|piece| piece.view.labels() >> index.axis & 1 == 1 && is_listed(&piece.view))
            && self.bias.iter().all(is_listed)
    }

    fn add_term(
        &mut self,
        source: &Source,
        chain: &Chain,
        inputs: &[&InputMap],
        is_sum: bool,
    ) -> Result<()> {
        let graph = &source.graph;
        let is_one_pair = !is_sum && chain.pieces.len() == 2 && chain.batch == 0;
        let blocks = chain.pieces[1].blocks(graph).filter(|_| is_one_pair);
        let mut factors = Vec::<Factor>::new();
        for (at, piece) in chain.pieces.iter().enumerate() {
            let mut factor = bounded_factor(source, chain, at);
            if graph[&piece.view].encrypted {
                factor.source = Some(find_use(source, piece, inputs, &factors)?);
                factor.operand = None;
                require(factor.integer || !self.exact)?;
                if let Some(term) = piece.offset(graph) {
                    check_plain(source, term)?;
                    factor.offset = Some(graph[term].magnitude() * NORM_SLACK);
                }
            } else if let Some((_, blocks)) = &blocks {
                check_plain(source, &blocks.view)?;
                factor.pieces = vec![blocks.clone()];
            } else {
                check_plain(source, piece.diagonal.as_ref().unwrap_or(&piece.view))?;
            }
            factors.push(factor);
        }
        let uses = Vec::from_iter(factors.iter().filter_map(|factor| factor.source));
        require((0..inputs.len()).all(|input| uses.iter().any(|own| own.input == input)))?;

        let mut lens = chain.matrix_lens();
        let [rows, _] = self.folding.matrix(&self.shape);
        let Folding([own_rows, own_columns]) = chain.result();
        require(
            own_columns == self.folding.0[1] && (own_rows == self.folding.0[0] || lens[0] == 1),
        )?;
        self.dense_inner += if chain.pieces[1].diagonal.is_some() {
            0
        } else {
            lens[1]
        };
        if let Some((leading, _)) = blocks {
            // Each column of the product reads only the terms of its own block.
            let [counting, terms] =
                <[_; 2]>::from(chain.pieces[1].folding.0[0].split_at(leading)).map(set_of);
            let input = &chain.pieces[0].view;
            let norm = graph[input]
                .norms
                .over(input, chain.lens, terms)
                .max(least_norm(source));
            factors[0].norm = factors[0].norm.min(norm * NORM_SLACK);
            self.blocks = volume(chain.lens, counting) as usize;
            self.dense_inner /= self.blocks;
        }
        lens[0] = rows;

        // A row of k entries has at most √k times their bound as its norm.
        let row_gains = lens[2..lens.len() - 1]
            .iter()
            .map(|&len| (len as f64).sqrt());
        let largest: f64 = factors
            .iter()
            .map(|factor| factor.norm)
            .chain(row_gains)
            .product();
        let roundings: f64 = chain
            .pieces
            .iter()
            .map(|piece| graph[&piece.view].roundings)
            .sum();
        self.largest_result += largest;
        self.rounding += roundings * f64::EPSILON * largest;

        if self.factors.is_empty() {
            self.batch = volume(chain.lens, chain.batch) as usize;
            self.factors = factors;
            self.lens = lens;
            return Ok(());
        }
        require(volume(chain.lens, chain.batch) == 1.0 && uses.len() == 1)?;
        self.lens[1] += lens[1];
        for (own, other) in self.factors.iter_mut().zip(factors) {
            own.append(other);
        }
        Ok(())
    }

    /// The claim that this product, which was loaded from `stored`, gives the root of its target.
    pub fn claim(&self, stored: &ir::Product, source: &Source) -> Claim {
        let rank = self.shape.len();
        let term = |chain: &ir::Chain| {
            let factors = chain.factors.iter().map(|factor| View::from(&factor.view));
            Term::product(Vec::from_iter(factors), &chain.lens, rank)
        };
        let terms = stored
            .terms
            .iter()
            .map(term)
            .chain(self.bias.iter().map(Term::of));
        Claim {
            rank,
            value: Term::of(&source.targets[self.target].root),
            terms: terms.map(|term| term.times(self.factor)).collect(),
        }
    }
}

/// Refuses a factor or a bias that the server cannot compute in the clear.
fn check_plain(source: &Source, view: &View) -> Result<()> {
    let node = &source.graph[view];
    let is_exact = node.integer && node.parts.are_exact;
    require(!node.encrypted && (is_exact || !source.computes_integers()))?;
    source.check_parts(view)
}

/// The input whose matrix an encrypted factor is. Its first use is that matrix itself, and a later
/// one may be the transpose.
fn find_use(
    source: &Source,
    piece: &Piece,
    inputs: &[&InputMap],
    earlier: &[Factor],
) -> Result<Use> {
    let (node, window) = piece.encrypted_as(&source.graph);
    let input = inputs
        .iter()
        .position(|input| input.node == node && input.window == window);
    let input = input.ok_or_else(|| Error::Invalid("an op cannot read its input".into()))?;
    let uses = earlier.iter().filter_map(|factor| factor.source);
    let copy = uses.filter(|own| own.input == input).count();
    let folding = piece.own_folding();
    let transposed = inputs[input].folding != folding;
    require(!transposed || copy > 0 && inputs[input].folding == folding.transposed())?;
    Ok(Use {
        input,
        copy,
        transposed,
    })
}

/// A noise estimate needs a positive norm, even for a factor of zeros.
fn least_norm(source: &Source) -> f64 {
    if source.computes_integers() {
        1.0
    } else {
        SMALLEST_BOUND
    }
}

/// The factor `at` this place in a chain, as if it were plain.
fn bounded_factor(source: &Source, chain: &Chain, at: usize) -> Factor {
    let piece = chain.pieces[at].clone();
    let node = &source.graph[&piece.view];
    let line = set_of(&piece.folding.0[usize::from(at == 0)]) & !chain.batch;
    let norm = node.norms.over(&piece.view, chain.lens, line);
    let operand = match &node.op {
        Op::Operand(operand, form) if *form == Form::default() => Some(*operand),
        _ => None,
    };
    let declared = operand.map(|operand| &source.graph.operands()[operand].bounds);
    let sign = match piece.own_folding().0.each_ref().map(Vec::as_slice) {
        [[0], [1]] => Some(1),
        [[1], [0]] => Some(-1),
        _ => None,
    };
    let diagonals = declared
        .and_then(|bounds| bounds.diagonals.as_ref())
        .zip(sign);
    // That of the node holds for the factor if the two have the same entries.
    let entries = volume(chain.lens, set_of(&piece.folding.0.concat()));
    let is_whole_node = sign.is_some() && entries == volume(node.shape(), first(node.rank));
    let spectral_norm = node.norms.spectral().filter(|_| is_whole_node);
    let largest = node.magnitude() * if node.integer { 1.0 } else { NORM_SLACK };
    Factor {
        source: None,
        offset: None,
        integer: node.integer,
        range: declared.map_or([-largest, largest], |bounds| bounds.range),
        // The slack covers the roundings in computing a norm, and in computing a plain factor.
        norm: norm.max(least_norm(source)) * NORM_SLACK,
        spectral_norm: spectral_norm.map(|norm| norm * NORM_SLACK),
        diagonals: diagonals
            .map(|(offsets, sign)| offsets.iter().map(|offset| sign * offset).collect()),
        operand,
        pieces: vec![piece],
    }
}
