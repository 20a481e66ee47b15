//! Networks: formulas that run layer by layer in the real ring, with polynomials for their activations.
//!
//! [`Layers`] cuts a graph into affine maps, entrywise products and activations. A plan stores [`Settings`] for each.
//! A [`Schedule`] checks those, and derives every scale, integer and error. The server follows it on ciphertexts, and the
//! planner follows it on a sample. Any layer's value may be bootstrapped. `docs/error-bound.md` has the rules.

mod bands;
mod confinement;
mod cosines;
mod facts;
mod kept;
mod layers;
mod matrices;
mod polynomial;
mod reach;
mod schedule;
mod sending;
mod settings;
mod support;
mod walk;
mod wiring;
mod witness;

pub use crate::family::real::Geometry;
pub use bands::{Bands, Cut};
pub(crate) use bands::{Giant, Term, Tile, terms_of};
pub(crate) use confinement::Isolated;
pub use cosines::{cosine_sums, cosines};
pub use facts::Facts;
pub use kept::{Loading, Piece, can_be_loaded, converted_size};
pub use layers::{Kind, Layer, Layers, Map};
pub use matrices::Affine;
pub use polynomial::{LARGEST_DEGREE, Polynomial, Proof};
pub use reach::{Flow, Sizes};
pub use schedule::{Activation, Bootstrapping, KeptWork, Outline, Schedule, Stage, Work};
pub use sending::{Outgoing, Sent};
pub use settings::{
    ActivationSetting, BootstrapSetting, KeptSetting, MapSetting, Moment, ProductSetting, Sending,
    Setting, Settings, Watch,
};
pub use support::{Block, Support};
pub use wiring::{Link, Wiring};
pub use witness::{Witness, chebyshev_at, verified_radius};
