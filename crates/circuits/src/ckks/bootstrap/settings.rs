//! All that was chosen for one bootstrap. Files store it.

use serde::{Deserialize, Serialize};

use crate::ckks::chebyshev::Level;

/// A *size* is the largest value times its scale. A *gain* is the scale of a factor's weights, as those of a unitary matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The bits of a slot's number that each factor of the Fourier transform takes, from the top. The slots repeat after
    /// all of those.
    pub groups: Vec<u32>,
    /// The keys for the baby steps of each factor.
    pub baby_keys: usize,
    /// In radians, that of the largest value under the sine.
    pub angle: f64,
    pub input_size: f64,
    /// The primes that the descent divides by, at its end.
    pub descent_drops: usize,
    /// Those of each factor but the last, whose gain follows from the scale that it must reach.
    pub descent_gains: Vec<f64>,
    pub ascent_gains: Vec<f64>,
    /// The primes that each factor of the ascent divides by.
    pub ascent_drops: Vec<usize>,
    pub sine: Sine,
}

/// sin 2πt, as a cosine of a smaller angle that is then doubled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sine {
    /// That of t.
    pub argument_scale: f64,
    /// Those of T_0, T_2, T_4 and so on.
    pub coefficients: Vec<f64>,
    pub levels: Vec<Level>,
    /// That of the polynomial's value.
    pub scale: f64,
    pub doublings: Vec<Level>,
}
