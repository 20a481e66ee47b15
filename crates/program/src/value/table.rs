//! What the checker knows of a table of ciphertexts.

use cipherblas_formula::graph::{Labels, Norms, View, members};
use cipherblas_ir::{self as ir, Span};

use super::cut::Cut;

/// The value of one node, with a [span](Span) for each axis. Its interval and its norms are the node's.
#[derive(Clone)]
pub struct Table {
    pub node: usize,
    pub spans: Vec<Span>,
    /// The axes whose padding holds zeros.
    pub clean: Labels,
    /// The primes that have been divided out.
    pub depth: usize,
    /// What the values are multiplied by in the slots. It is 1 under BFV.
    pub scale: f64,
    pub errors: Errors,
    pub home: Home,
}

/// Where in its ciphertexts a table has its entries.
#[derive(Clone, Debug, PartialEq)]
pub enum Home {
    Slots,
    /// In the slots, with the rows of kept data along its free span. Its spare rows count as padding.
    Blocks(Cut),
    /// In evenly spaced coefficients, whose numbers have its fields. With no fields, that is the constant one. All other
    /// coefficients hold junk, so it can only be added, and multiplied by numbers.
    Coefficients,
}

impl Home {
    /// That of a value which is computed from tables with these two homes, under these spans. A value that is the same
    /// in all slots is a constant too, and meets any block.
    pub fn joined(&self, other: &Self, spans: &[Span]) -> Option<Self> {
        let has_no_fields = spans.iter().all(|span| span.free || span.width == 0);
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::Slots, only) | (only, Self::Slots) if has_no_fields => Some(only.clone()),
            _ => None,
        }
    }

    pub fn cut(&self) -> Option<&Cut> {
        match self {
            Self::Blocks(cut) => Some(cut),
            Self::Slots | Self::Coefficients => None,
        }
    }
}

impl Errors {
    /// Those of each entry, as a kept ciphertext states them.
    pub fn of_each_entry(&self) -> ir::Errors {
        match self {
            Self::Real(errors) => ir::Errors {
                noise: errors.noise.magnitude(),
                drift: errors.drift.magnitude(),
                keyed_drift: errors.keyed_drift.magnitude(),
            },
            Self::Exact(deviation) => ir::Errors {
                noise: *deviation,
                ..ir::Errors::default()
            },
        }
    }
}

#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "all tables of a program have the same variant"
)]
pub enum Errors {
    /// Under CKKS.
    Real(RealErrors),
    /// Under BFV, the deviation of the noise in the ring.
    Exact(f64),
}

/// The error of a value along each set of its axes, in the units of that value.
#[derive(Clone)]
pub struct RealErrors {
    /// The deviation of its random part.
    pub noise: Norms,
    /// A bound on the rest.
    pub drift: Norms,
    /// A bound on the part of that rest which depends on secrets, as products of two errors do.
    pub keyed_drift: Norms,
}

impl RealErrors {
    /// Errors whose drift depends on no secret.
    pub fn new(noise: Norms, drift: Norms) -> Self {
        Self {
            keyed_drift: drift.times(0.0),
            noise,
            drift,
        }
    }

    pub fn map(&self, each: impl Fn(&Norms) -> Norms) -> Self {
        Self {
            noise: each(&self.noise),
            drift: each(&self.drift),
            keyed_drift: each(&self.keyed_drift),
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self {
            noise: self.noise.plus(&other.noise),
            drift: self.drift.plus(&other.drift),
            keyed_drift: self.keyed_drift.plus(&other.keyed_drift),
        }
    }

    /// These errors as `view` shows their value, with an axis for each label.
    pub fn seen(&self, view: &View, lens: &[usize]) -> Self {
        self.map(|norms| norms.seen(view, lens))
    }
}

impl Table {
    pub fn ciphertexts(&self) -> f64 {
        self.spans.iter().map(|span| span.count as f64).product()
    }

    /// The axis that has the rows of kept data, if one does.
    pub fn row_axis(&self) -> Option<usize> {
        self.home
            .cut()
            .and(self.spans.iter().position(|span| span.free))
    }

    /// Whether some axis has a field, other than that of the rows.
    pub fn has_fields(&self) -> bool {
        self.spans.iter().any(|span| !span.free && span.width > 0)
    }

    /// The places of the table along each axis.
    pub fn counts(&self) -> Vec<usize> {
        self.spans.iter().map(|span| span.count).collect()
    }

    /// The labels whose padding holds zeros, where `view` shows the table.
    pub fn clean_labels(&self, view: &View) -> Labels {
        let labels = members(self.clean).filter_map(|axis| view.axes[axis]);
        labels.fold(0, |labels, label| labels | 1 << label)
    }

    /// The noise of a rounding or a key switch of each ciphertext. Slots are independent, but equal
    /// weights make equal ciphertexts, whose noises are then the same.
    pub fn noise_in_each(&self, deviation: f64) -> Norms {
        Norms::from_fn(self.spans.len(), |axes| {
            let count: f64 = members(axes)
                .map(|axis| self.spans[axis].count as f64)
                .product();
            deviation * count.sqrt()
        })
    }
}
