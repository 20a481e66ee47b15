//! Networks: formulas that run layer by layer in the real ring, with polynomials for their activations.
//!
//! [`Layers`] cuts a graph into affine maps, entrywise products and activations. A plan stores [`Settings`] for each.
//! A [`Schedule`] checks those, and derives every scale, integer and error. The server follows it on ciphertexts, and the
//! planner follows it on a sample. `docs/error-bound.md` has the rules.

mod bands;
mod chain;
mod chebyshev;
mod circuit;
mod confinement;
mod cosines;
mod facts;
mod geometry;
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

pub use bands::{Bands, Cut};
pub(crate) use bands::{Giant, Term, Tile, terms_of};
pub use chain::Chain;
pub use chebyshev::levels_of;
pub use circuit::{Circuit, Step};
pub(crate) use confinement::Isolated;
pub use cosines::{cosine_sums, cosines};
pub use facts::Facts;
pub use geometry::Geometry;
pub use layers::{Kind, Layer, Layers, Map};
pub use matrices::Affine;
pub use polynomial::{LARGEST_DEGREE, Polynomial, Proof};
pub use reach::{Flow, Sizes};
pub use schedule::{Activation, Schedule, Stage, Work};
pub use sending::{Outgoing, Sent};
pub use settings::{
    ActivationSetting, Level, MapSetting, ProductSetting, Sending, Setting, Settings, Watch,
};
pub use support::Support;
pub use wiring::{Link, Wiring};
pub use witness::{Witness, chebyshev_at, verified_radius};
