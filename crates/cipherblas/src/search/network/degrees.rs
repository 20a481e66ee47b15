//! Gives each activation the least degree that its share of the tolerance allows.

use cipherblas_base::Result;
use cipherblas_formula::curve::Curve;
use cipherblas_program::network::{Geometry, Kind, LARGEST_DEGREE, Polynomial, Proof};

use super::design::{Bits, Context, Design};
use super::fit::{minimax, series};
use super::settings::Draft;

/// The share of the tolerance that the polynomials may take. Bits for the noise are far cheaper than levels.
const SHARE: f64 = 0.85;
/// The error by which an activation's effect on the result is found.
const PROBE: f64 = 1e-6;
/// The ring in which that is done. It has no effect, since its noise is left out.
const ANY_GEOMETRY: Geometry = Geometry {
    degree: 1 << 16,
    columns: 1,
};

/// The polynomials, with the error that they cause.
pub(super) struct Approximation {
    pub(super) design: Design,
    pub(super) error: f64,
    /// For each layer, the error if it alone is approximated.
    pub(super) parts: Vec<f64>,
}

struct Activation {
    layer: usize,
    curve: Curve,
    range: [f64; 2],
    /// Under a promise, how many times its error the result can get.
    gain: f64,
}

impl Activation {
    fn fit(&self, context: &Context, degree: usize) -> Polynomial {
        let fit = if context.measuring().is_some() {
            series
        } else {
            minimax
        };
        fit(self.curve, self.range, degree)
    }

    /// The result's error if only this is approximated, by a `polynomial`.
    fn part(&self, context: &Context, polynomial: &Polynomial) -> f64 {
        match context.measuring() {
            Some(sample) => sample.error_of(&sample.approximated(&context.layers, &|layer| {
                (layer == self.layer).then_some(polynomial)
            })),
            None => context
                .proofs
                .of(self.curve, polynomial)
                .map_or(f64::INFINITY, |proof| self.gain * proof.error),
        }
    }
}

/// The bound on the result, if each activation has the error that `error` gives for its polynomial.
fn bound(context: &Context, design: &Design, error: &dyn Fn(&Polynomial) -> f64) -> Result<f64> {
    let proof = |curve: Curve, polynomial: &Polynomial| {
        let [low, high] = curve.span(polynomial.range[0], polynomial.range[1]);
        Some(Proof {
            error: error(polynomial),
            peak: high.max(-low).max(1e-100),
            slope: 1.0,
        })
    };
    Ok(Draft::ideal(context, design, ANY_GEOMETRY, &proof)?
        .schedule
        .outgoing
        .error)
}

/// The activations, and a design with a line for each.
fn activations(context: &Context) -> Result<(Vec<Activation>, Design)> {
    let mut all = Vec::new();
    let mut design = Design {
        polynomials: vec![None; context.layers.all.len()],
        bits: vec![Bits::IDEAL; context.layers.all.len()],
        headroom: 0,
    };
    for (layer, own) in context.layers.all.iter().enumerate() {
        if let Kind::Activation(curve, map) = own.kind {
            let range = context.ranges[map].ends;
            // Its constant tells the probe which layer it is.
            design.polynomials[layer] = Some(Polynomial {
                range,
                coefficients: vec![layer as f64, 1.0],
            });
            all.push(Activation {
                layer,
                curve,
                range,
                gain: 0.0,
            });
        }
    }
    if context.measuring().is_none() && !all.is_empty() {
        let least = bound(context, &design, &|_| 0.0)?;
        for own in &mut all {
            let probe = |polynomial: &Polynomial| {
                if polynomial.coefficients[0] == own.layer as f64 {
                    PROBE
                } else {
                    0.0
                }
            };
            own.gain = (bound(context, &design, &probe)? - least) / PROBE;
        }
    }
    Ok((all, design))
}

/// The error may be past the tolerance, if no degrees meet that.
pub(super) fn approximate(context: &Context) -> Result<Approximation> {
    let (all, mut design) = activations(context)?;
    let allowed = SHARE * context.tolerance;
    let mut parts = vec![0.0; design.bits.len()];
    let raise = |own: &Activation, design: &mut Design, parts: &mut [f64]| {
        let degree = design.polynomials[own.layer]
            .as_ref()
            .map_or(1, Polynomial::degree);
        let polynomial = own.fit(context, 2 * degree + 1);
        parts[own.layer] = own.part(context, &polynomial);
        design.polynomials[own.layer] = Some(polynomial);
    };
    all.iter()
        .for_each(|own| raise(own, &mut design, &mut parts));
    loop {
        // Measured errors add up to less than their sum, so they are tried together as soon as each is small enough.
        let error = match context.measuring() {
            Some(sample) if parts.iter().all(|&part| part <= allowed) && !all.is_empty() => sample
                .error_of(
                    &sample
                        .approximated(&context.layers, &|layer| design.polynomials[layer].as_ref()),
                ),
            _ => parts.iter().sum(),
        };
        let may_rise = |own: &&Activation| {
            design.polynomials[own.layer]
                .as_ref()
                .is_some_and(|own| own.degree() < LARGEST_DEGREE)
        };
        let worst = all
            .iter()
            .max_by(|one, other| parts[one.layer].total_cmp(&parts[other.layer]));
        match worst.filter(may_rise) {
            Some(own) if error > allowed => raise(own, &mut design, &mut parts),
            _ => {
                return Ok(Approximation {
                    design,
                    error,
                    parts,
                });
            }
        }
    }
}
