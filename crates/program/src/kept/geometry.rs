//! Checks how an array is kept, and gives the sizes that follow from that.

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::bounds::check_size;
use cipherblas_formula::graph::Graph;
use cipherblas_formula::interface::Folding;
#[cfg(feature = "additive")]
use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_ir::{Holding, KeptForm, Layout, Parameters, Span};
#[cfg(feature = "rlwe")]
use cipherblas_rlwe::slots::Format;

use crate::family::check_feature;
#[cfg(feature = "rlwe")]
use crate::family::slots::Ring;
#[cfg(feature = "rlwe")]
use crate::family::slots::{are_apart, copy_of, folding};
use crate::value::blocks_of;

/// One part of a kept array.
#[derive(Clone)]
pub struct Geometry {
    /// That of each axis, under RLWE.
    pub spans: Vec<Span>,
    /// The rows of the part, and those of a full block. An array that does not lie in rows is one block.
    pub rows: usize,
    pub block_rows: usize,
    /// The ciphertexts in one block, and the size of each.
    pub ciphertexts: usize,
    pub ciphertext_bytes: usize,
    /// One block as a matrix, and how a key encrypts that.
    pub(crate) folding: Folding,
    pub(crate) layout: Layout,
    #[cfg(feature = "rlwe")]
    pub(crate) format: Option<Format>,
}

fn misfit() -> Error {
    Error::Invalid("kept data does not fit its own description".into())
}

impl Geometry {
    /// # Errors
    ///
    /// It refuses a `holding` that no array of this `shape` can have under these `parameters`.
    #[cfg_attr(not(feature = "rlwe"), expect(unused_variables))]
    pub fn new(
        parameters: &Parameters,
        holding: &Holding,
        shape: &[usize],
        is_seeded: bool,
    ) -> Result<Self> {
        check_feature(parameters)?;
        check_size("the kept array", shape)?;
        Graph::check_exponents(&holding.exponents, shape)?;
        let is_unscaled = holding.scale == 1.0
            && holding.depth == 0
            && holding.exponents.iter().all(Vec::is_empty);
        if !(holding.scale.is_normal() && holding.scale > 0.0) || holding.exact && !is_unscaled {
            return Err(misfit());
        }
        let geometry = match parameters {
            #[cfg(feature = "rlwe")]
            Parameters::Primes { .. } => {
                Self::in_ring(&Ring::of(parameters)?, holding, shape, is_seeded)
            }
            #[cfg(feature = "additive")]
            &Parameters::Additive(scheme) => {
                Self::of_entries(crate::family::additive::scheme_of(scheme), holding, shape)
            }
            _ => None,
        };
        let geometry = geometry.ok_or_else(misfit)?;
        limits::check(
            "the size in bytes of one block of ciphertexts",
            geometry.block_bytes(),
            limits::BLOCK_BYTES,
        )?;
        Ok(geometry)
    }

    #[cfg(feature = "rlwe")]
    fn in_ring(ring: &Ring, holding: &Holding, shape: &[usize], is_seeded: bool) -> Option<Self> {
        let degree = ring.params.degree();
        let slot_bits = ring.cube.slots().ilog2();
        let &Holding {
            exact,
            scale,
            depth,
            ..
        } = holding;
        let has_plain_slots = ring
            .plain_modulus
            .is_none_or(|prime| prime % (2 * degree as u64) == 1);
        (exact == ring.plain_modulus.is_some() && has_plain_slots && ring.second_modulus.is_none())
            .then_some(())?;
        let spans = match &holding.form {
            &KeptForm::Rows { axis, .. } => {
                let mut spans = Span::one_each(shape);
                *spans.get_mut(axis)? = Span::of_free_axis(0, slot_bits);
                holding
                    .exponents
                    .get(axis)
                    .is_none_or(Vec::is_empty)
                    .then_some(spans)?
            }
            KeptForm::Packed(spans) => (are_apart(spans, slot_bits)
                && Span::are_whole(spans, shape))
            .then(|| spans.clone())?,
            KeptForm::Entries => return None,
        };
        let copy = copy_of(&spans, shape, scale);
        let ciphertexts = copy.count();
        let (layout, format) = if holding.row_axis().is_some() {
            let format = if is_seeded {
                Format::Seeded
            } else {
                Format::Whole
            };
            (
                Layout::Tensor {
                    copies: vec![copy],
                    exact,
                    depth,
                    kept_bits: None,
                },
                format,
            )
        } else {
            let format = Format::Sparse {
                is_seeded,
                stride: degree / copy.slots(),
            };
            (
                Layout::Packed {
                    copy,
                    exact,
                    depth,
                    kept_bits: None,
                },
                format,
            )
        };
        let level = ring.params.top_level().checked_sub(depth)?;
        Some(Self {
            spans,
            rows: holding.row_axis().map_or(1, |axis| shape[axis]),
            block_rows: holding.row_axis().map_or(1, |_| ring.cube.slots()),
            ciphertexts,
            ciphertext_bytes: format.bytes(&ring.params, level).ok()?,
            folding: folding(shape.len(), holding.row_axis()),
            layout,
            format: Some(format),
        })
    }

    #[cfg(feature = "additive")]
    fn of_entries(
        scheme: cipherblas_ahe::Scheme,
        holding: &Holding,
        shape: &[usize],
    ) -> Option<Self> {
        let fraction_bits = exponent_of(holding.scale);
        let is_fixed_point = holding.scale == power_of_two(fraction_bits)
            && holding.exponents.iter().all(Vec::is_empty);
        (holding.form == KeptForm::Entries && is_fixed_point && holding.depth == 0).then_some(())?;
        let rows = shape.first().copied().unwrap_or(1);
        Some(Self {
            spans: Vec::new(),
            rows,
            block_rows: rows,
            ciphertexts: shape.iter().product(),
            ciphertext_bytes: scheme.ciphertext_bytes(),
            folding: Folding([(0..shape.len()).collect(), Vec::new()]),
            // A line of one value has a ciphertext to itself, whatever the capacity.
            layout: Layout::Entries {
                packing: cipherblas_ir::Packing::Rows,
                fraction_bits: (!holding.exact).then_some(fraction_bits),
                bound: scheme.largest_value(),
                capacity: scheme.largest_value(),
            },
            #[cfg(feature = "rlwe")]
            format: None,
        })
    }

    pub fn block_bytes(&self) -> u64 {
        (self.ciphertexts as u64).saturating_mul(self.ciphertext_bytes as u64)
    }

    /// The rows in each block.
    pub fn blocks(&self) -> impl Iterator<Item = usize> + use<> {
        blocks_of(self.rows, self.block_rows)
    }

    pub fn block_count(&self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }
}
