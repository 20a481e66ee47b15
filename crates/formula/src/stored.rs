//! Between the small types of this crate and those that a file stores.

use cipherblas_ir as ir;

use crate::bounds::{Bounds, Declared};
use crate::curve::Curve;
use crate::graph::{Equation, Form, FreeAxis, Node, Op, View, Window};
use crate::interface::Folding;
use crate::scales::Scales;

/// Converts both ways between two structs that have the same plain fields.
macro_rules! same_fields {
    ($name:ident: $($field:ident),*) => {
        impl From<&$name> for ir::$name {
            fn from(live: &$name) -> Self {
                Self { $($field: live.$field.to_owned()),* }
            }
        }

        impl From<&ir::$name> for $name {
            fn from(stored: &ir::$name) -> Self {
                Self { $($field: stored.$field.to_owned()),* }
            }
        }
    };
}

same_fields!(View: node, axes);
same_fields!(Window: image, kernel, stride, padding);
same_fields!(Scales: axis, exponents);
same_fields!(FreeAxis: operand, axis, result);

impl From<&Folding> for ir::Folding {
    fn from(live: &Folding) -> Self {
        let [rows, columns] = live.0.clone();
        Self { rows, columns }
    }
}

impl From<&ir::Folding> for Folding {
    fn from(stored: &ir::Folding) -> Self {
        Self([stored.rows.clone(), stored.columns.clone()])
    }
}

impl From<&Equation> for ir::Equation {
    fn from(live: &Equation) -> Self {
        Self {
            node: live.node,
            value: (&live.value).into(),
            exponents: live.exponents.clone(),
        }
    }
}

impl From<&ir::Equation> for Equation {
    fn from(stored: &ir::Equation) -> Self {
        Self {
            node: stored.node,
            value: (&stored.value).into(),
            exponents: stored.exponents.clone(),
        }
    }
}

impl From<&Declared> for ir::Operand {
    fn from(live: &Declared) -> Self {
        let bounds = &live.bounds;
        let [row_norm, column_norm] = bounds.norms;
        Self {
            name: live.name.clone(),
            encrypted: live.encrypted,
            shape: bounds.shape.clone(),
            integer: bounds.integer,
            range: bounds.range,
            row_norm,
            column_norm,
            spectral_norm: bounds.spectral_norm,
            column_one_norm: bounds.column_one_norm,
            diagonals: bounds.diagonals.clone(),
            scales: bounds.scales.as_ref().map(Into::into),
            centre: live.centre,
            columns: live.columns.to_vec(),
            any_size: live.any_size,
            kept: live.kept.clone(),
        }
    }
}

impl From<&ir::Operand> for Declared {
    fn from(stored: &ir::Operand) -> Self {
        Self {
            name: stored.name.clone(),
            encrypted: stored.encrypted,
            bounds: Bounds {
                shape: stored.shape.clone(),
                integer: stored.integer,
                range: stored.range,
                norms: [stored.row_norm, stored.column_norm],
                diagonals: stored.diagonals.clone(),
                scales: stored.scales.as_ref().map(Into::into),
                spectral_norm: stored.spectral_norm,
                column_one_norm: stored.column_one_norm,
            },
            centre: stored.centre,
            columns: stored.columns[..].into(),
            any_size: stored.any_size,
            kept: stored.kept.clone(),
        }
    }
}

impl From<&Node> for ir::Node {
    fn from(live: &Node) -> Self {
        Self {
            op: (&live.op).into(),
            lens: live.lens.clone(),
            rank: live.rank,
        }
    }
}

impl From<&Op> for ir::NodeOp {
    fn from(live: &Op) -> Self {
        match live {
            Op::Operand(index, form) => ir::NodeOp::Operand {
                index: *index,
                scales: form.scales.as_ref().map(Into::into),
                unit: form.unit.map(f64::from_bits),
            },
            Op::Number(bits, roundings) => ir::NodeOp::Number {
                value: f64::from_bits(*bits),
                roundings: *roundings,
            },
            Op::Ones => ir::NodeOp::Ones,
            Op::Identity => ir::NodeOp::Identity,
            Op::Selection(selection) => ir::NodeOp::Selection(selection.clone()),
            Op::Triangle => ir::NodeOp::Triangle,
            Op::Powers(exponents) => ir::NodeOp::Powers(exponents.clone()),
            Op::Add(terms) => ir::NodeOp::Add(terms.each_ref().map(Into::into)),
            Op::Product(sides) => ir::NodeOp::Product(sides.each_ref().map(Into::into)),
            Op::Windows(image, window) => ir::NodeOp::Windows(image.into(), window.into()),
            Op::Rounded(value, unit) => ir::NodeOp::Rounded(value.into(), f64::from_bits(*unit)),
            Op::Reciprocal(divisor) => ir::NodeOp::Reciprocal(divisor.into()),
            Op::Curve(value, curve) => ir::NodeOp::Curve(value.into(), curve.0),
        }
    }
}

/// The operation of a stored node, in a graph of these operands.
pub(crate) fn operation(stored: &ir::NodeOp, operands: &[Declared]) -> Op {
    match stored {
        ir::NodeOp::Operand {
            index,
            scales,
            unit,
        } => {
            let centre = operands.get(*index).and_then(|operand| operand.centre);
            let form = Form {
                centre: centre.map(f64::to_bits),
                scales: scales.as_ref().map(Into::into),
                unit: unit.map(f64::to_bits),
            };
            Op::Operand(*index, form)
        }
        ir::NodeOp::Number { value, roundings } => Op::Number(value.to_bits(), *roundings),
        ir::NodeOp::Ones => Op::Ones,
        ir::NodeOp::Identity => Op::Identity,
        ir::NodeOp::Selection(selection) => Op::Selection(selection.clone()),
        ir::NodeOp::Triangle => Op::Triangle,
        ir::NodeOp::Powers(exponents) => Op::Powers(exponents.clone()),
        ir::NodeOp::Add(terms) => Op::Add(terms.each_ref().map(Into::into)),
        ir::NodeOp::Product(sides) => Op::Product(sides.each_ref().map(Into::into)),
        ir::NodeOp::Windows(image, window) => Op::Windows(image.into(), window.into()),
        ir::NodeOp::Rounded(value, unit) => Op::Rounded(value.into(), unit.to_bits()),
        ir::NodeOp::Reciprocal(divisor) => Op::Reciprocal(divisor.into()),
        ir::NodeOp::Curve(value, curve) => Op::Curve(value.into(), Curve(*curve)),
    }
}
