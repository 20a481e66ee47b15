//! A network in the clear, on the rows of its sample.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_formula::bounds::Shape;
use cipherblas_formula::interface::InputMap;
use cipherblas_formula::source::Source;
use cipherblas_formula::values::Values;
use cipherblas_program::network::{
    Affine, Block, Kind, Layer, Layers, Polynomial, Support, Wiring,
};
use ndarray::{Array1, Array2, ArrayD, ArrayRef2, Axis, concatenate};

/// A sample is cut off after this many rows.
const MOST_ROWS: usize = 1 << 14;
/// A block with a shorter side is not worth a GEMM. Sums and broadcasts have thousands of those.
const NARROWEST_GEMM: usize = 4;

#[derive(Clone)]
pub(super) struct Sample {
    /// For each layer that is a map.
    maps: Arc<[Option<Affine>]>,
    wiring: Arc<Wiring>,
    /// For each layer, its exact value in each row.
    pub(super) values: Vec<Array2<f64>>,
}

/// The rows that are encrypted for one input. Where it is one long row, each run of the declared rows is one, and fewer are
/// repeated to that many.
fn rows_of(
    source: &Source,
    layers: &Layers,
    node: usize,
    all: &[ArrayD<f64>],
) -> Result<Array2<f64>> {
    let map = InputMap::new(&source.graph, node, layers.folding(source.graph[node].rank))
        .expect("the node is an input");
    let declared = source.operand(map.operand);
    let shape = &declared.bounds.shape;
    let data = &all[map.operand];
    let takes_any_rows = layers.has_rows
        && source
            .free
            .iter()
            .any(|free| free.operand == map.operand && free.axis == 0);
    let is_stack = data.ndim() == shape.len() + 1 && data.shape()[1..] == shape[..];
    let sampled = data.shape().first().copied().unwrap_or(0);
    let missing = shape
        .first()
        .filter(|&&rows| !takes_any_rows && !is_stack && (1..rows).contains(&sampled));
    let repeated =
        missing.map(|&rows| data.select(Axis(0), &Vec::from_iter((0..sampled).cycle().take(rows))));
    let data = repeated.as_ref().unwrap_or(data);
    let mut parts = match shape.first() {
        _ if is_stack => Vec::from_iter(data.outer_iter()),
        Some(_) if takes_any_rows && data.ndim() > 0 => {
            Vec::from_iter(data.axis_chunks_iter(Axis(0), MOST_ROWS).take(1))
        }
        Some(&rows) if data.ndim() > 0 => Vec::from_iter(
            data.axis_chunks_iter(Axis(0), rows)
                .filter(|part| part.len_of(Axis(0)) == rows),
        ),
        _ => vec![data.view()],
    };
    parts.truncate(MOST_ROWS);
    let misfit = || {
        Error::Invalid(format!(
            "the sample of `{}` is {}, which has no rows for an operand of {}",
            declared.name,
            Shape(all[map.operand].shape()),
            Shape(shape)
        ))
    };
    let encoded = |part: &ndarray::ArrayViewD<f64>| {
        source
            .check_shape(map.operand, part.shape())
            .map_err(|_| misfit())?;
        // No row past the bounds is ever encrypted.
        let mut clipped = part.to_owned();
        source.given_bounds(map.operand).clip(clipped.view_mut());
        Ok(map
            .matrix(source.encode(map.operand, clipped.into(), 0, None)?.values)
            .into_owned())
    };
    let matrices = parts.iter().map(encoded).collect::<Result<Vec<_>>>()?;
    concatenate(
        Axis(0),
        &Vec::from_iter(matrices.iter().map(|matrix| matrix.view())),
    )
    .map_err(|_| misfit())
}

/// Adds one `block` of a map to the `sums`. Each row of those, and of what is `read`, is one entry in all rows of the sample.
fn add_narrow_block(
    sums: &mut Array2<f64>,
    read: &ArrayRef2<f64>,
    block: &Block,
    weights: &ArrayRef2<f64>,
) {
    let len = sums.ncols();
    let sums = sums.as_slice_mut().expect("its layout is standard");
    let read = read.as_slice().expect("its layout is standard");
    let weights = weights.as_standard_layout();
    let weights = weights.as_slice().expect("its layout is standard");
    for (&from, weights) in block.rows.iter().zip(weights.chunks(block.columns.len())) {
        for (&to, weight) in block.columns.iter().zip(weights) {
            let terms = &read[from * len..][..len];
            for (sum, term) in sums[to * len..][..len].iter_mut().zip(terms) {
                *sum += weight * term;
            }
        }
    }
}

impl Sample {
    /// `data` has that of each operand.
    pub(super) fn new(
        source: &Source,
        layers: &Layers,
        wiring: &Arc<Wiring>,
        data: &[ArrayD<f64>],
    ) -> Result<Self> {
        let mut plain = Values::new(&Arc::new(source.clone()));
        for (operand, own) in data
            .iter()
            .enumerate()
            .filter(|(operand, _)| !source.operand(*operand).encrypted)
        {
            plain.set(operand, own)?;
        }
        plain.check_complete(false)?;
        let written = |(layer, supports): (&Layer, &Vec<Support>)| match &layer.kind {
            Kind::Map(map) => {
                Some(layers.write_out(&source.graph, map, supports, &|operand| plain.get(operand)))
            }
            _ => None,
        };
        let inputs = layers
            .inputs()
            .map(|node| rows_of(source, layers, node, data))
            .collect::<Result<Vec<_>>>()?;
        if inputs.iter().any(|own| own.nrows() != inputs[0].nrows()) {
            return Err(Error::Invalid(
                "the samples of the encrypted operands need the same number of rows".into(),
            ));
        }
        let mut sample = Self {
            maps: layers
                .all
                .iter()
                .zip(&wiring.supports)
                .map(written)
                .collect(),
            wiring: wiring.clone(),
            values: inputs,
        };
        sample.values = sample.approximated(layers, &|_| None);
        match sample
            .values
            .iter()
            .position(|own| !own.iter().all(|value| value.is_finite()))
        {
            Some(layer) => Err(Error::Invalid(format!(
                "{} has no finite value in some row of the sample",
                layers.name(layer)
            ))),
            None => Ok(sample),
        }
    }

    /// Only its first `rows`.
    pub(super) fn first(&self, rows: usize) -> Self {
        let values = self.values.iter().map(|own| {
            own.slice_axis(Axis(0), (..rows.min(own.nrows())).into())
                .to_owned()
        });
        Self {
            maps: self.maps.clone(),
            wiring: self.wiring.clone(),
            values: values.collect(),
        }
    }

    /// That of the map in a `layer`.
    pub(super) fn bias(&self, layer: usize) -> &Array1<f64> {
        &self.maps[layer].as_ref().expect("the layer is a map").bias
    }

    /// The value of a map, from the `values` of the layers that it `reads`.
    pub(super) fn mapped(
        &self,
        layer: usize,
        reads: &[usize],
        values: &[Array2<f64>],
    ) -> Array2<f64> {
        let Affine { weights, bias } = self.maps[layer].as_ref().expect("the layer is a map");
        let rows = values[reads[0]].nrows();
        // Each column lies together, so that a block gathers and scatters whole runs.
        let mut columns = Array2::from_shape_fn([bias.len(), rows], |(column, _)| bias[column]);
        for ((&read, matrices), support) in
            reads.iter().zip(weights).zip(&self.wiring.supports[layer])
        {
            let read = values[read].t();
            let read = read.as_standard_layout();
            for (block, matrix) in support.blocks.iter().zip(matrices) {
                if matrix.nrows().min(matrix.ncols()) < NARROWEST_GEMM {
                    add_narrow_block(&mut columns, &read, block, matrix);
                    continue;
                }
                let products = matrix.t().dot(&read.select(Axis(0), &block.rows));
                for (&column, own) in block.columns.iter().zip(products.rows()) {
                    columns.row_mut(column).scaled_add(1.0, &own);
                }
            }
        }
        columns.t().as_standard_layout().into_owned()
    }

    /// The value of each layer, if the activations that have a `polynomial` go by that.
    pub(super) fn approximated<'a>(
        &self,
        layers: &Layers,
        polynomial: &dyn Fn(usize) -> Option<&'a Polynomial>,
    ) -> Vec<Array2<f64>> {
        let first_change = (0..layers.all.len()).find(|&layer| polynomial(layer).is_some());
        let mut values = self.values[..first_change.unwrap_or(self.values.len())].to_vec();
        for (layer, own) in layers.all.iter().enumerate().skip(values.len()) {
            values.push(match (&own.kind, polynomial(layer)) {
                (Kind::Input(_), _) => unreachable!("the inputs come first, and are known"),
                (Kind::Map(map), _) => self.mapped(layer, &map.reads, &values),
                (&Kind::Product([left, right]), _) => &values[left] * &values[right],
                (&Kind::Activation(curve, map), None) => {
                    values[map].mapv(|value| curve.at_or_near(value))
                }
                (&Kind::Activation(_, map), Some(polynomial)) => Array2::from_shape_vec(
                    values[map].dim(),
                    polynomial.at(values[map].iter().copied()),
                )
                .expect("each has a value"),
            });
        }
        values
    }

    /// The largest error in the last of these `values`.
    pub(super) fn error_of(&self, values: &[Array2<f64>]) -> f64 {
        distance(&values[values.len() - 1], &self.values[values.len() - 1])
    }
}

/// The largest difference between two tables, which is infinite if one is not a number.
pub(super) fn distance(one: &Array2<f64>, other: &Array2<f64>) -> f64 {
    let differences = one
        .iter()
        .zip(other)
        .map(|(one, other)| (one - other).abs());
    differences.fold(0.0, |most, own| {
        if own.is_nan() {
            f64::INFINITY
        } else {
            own.max(most)
        }
    })
}
