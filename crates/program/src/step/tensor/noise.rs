//! The error of a program, for all data inside the declared bounds. `docs/error-bound.md` derives
//! it. Only IEEE 754 operations are used, so that every platform computes the same bound.

use cipherblas_formula::graph::{Graph, Norms, View, members, volume};
use cipherblas_formula::magnitude::NORM_SLACK;
use cipherblas_formula::problem::Problem;
use cipherblas_rlwe::noise::TAIL;
use cipherblas_rlwe::slots::noise::{Model, in_squares};

use super::program::{Instruction, Kind, Plain, Program, RotationBits, Side};

/// A value on the way may fill this share of its modulus. It must stay under 1/2 with its noise.
const MOST_MODULUS_SHARE: f64 = 0.49;

/// The error of the result, before it is shrunk.
pub struct Noise {
    model: Model,
    plain_modulus: Option<u64>,
    /// A deviation in a slot. Under CKKS, this and the next two are in the units of the values.
    pub deviation: f64,
    drift: f64,
    magnitude: f64,
    scale: f64,
    /// Whether every number on the way fits its modulus.
    fits: bool,
}

impl Noise {
    /// `models` has one for each depth.
    pub fn of(
        problem: &Problem,
        program: &Program,
        models: &[Model],
        plain_modulus: Option<u64>,
    ) -> Self {
        let last = program.last();
        let public = problem.statement.public_encryption;
        let fresh = if public {
            models[0].public_encryption()
        } else {
            models[0].secret_encryption()
        };
        let (deviation, drift, fits) = match plain_modulus {
            Some(prime) => {
                let fits = 2.0 * largest_integer(problem, program) < prime as f64;
                (
                    exact_deviation(&problem.graph, program, models[0], fresh, prime),
                    0.0,
                    fits,
                )
            }
            None => {
                let errors = Tracker {
                    graph: &problem.graph,
                    program,
                    models,
                    fresh,
                }
                .run();
                let fits = |instruction: &Instruction| {
                    instruction.scale.is_normal()
                        && instruction.size()
                            < MOST_MODULUS_SHARE * models[instruction.depth].modulus()
                };
                let fits =
                    program.instructions.iter().all(fits) && program.stored_scale().is_normal();
                (
                    errors.noise.magnitude() * NORM_SLACK,
                    errors.drift.magnitude() * NORM_SLACK,
                    fits,
                )
            }
        };
        let Instruction {
            magnitude,
            scale,
            depth,
            ..
        } = *last;
        let model = models[depth].flooded(problem.interface.hide_plain);
        Self {
            model,
            plain_modulus,
            deviation,
            drift,
            magnitude,
            scale,
            fits,
        }
    }

    /// The largest error, which is 0 under BFV. `None` means that nothing can be promised.
    pub fn bound(&self, kept_bits: [u32; 2]) -> Option<f64> {
        let model = &self.model;
        let shrinking = self.model.shrinking(kept_bits);
        if let Some(prime) = self.plain_modulus {
            let largest = model.coefficient_bound(self.deviation) + 1.0;
            return (self.fits && model.is_exact(largest, kept_bits, prime)).then_some(0.0);
        }
        let error = model.slot_bound(in_squares([self.deviation, shrinking / self.scale]))
            + self.drift
            + 2.0 * model.float_share() * self.magnitude;
        (self.fits && model.holds((self.magnitude * NORM_SLACK + error) * self.scale))
            .then_some(error)
    }

    /// Whether every number on the way fits its modulus, if it has no noise.
    pub(crate) fn values_fit(&self) -> bool {
        self.fits
    }
}

/// What BFV's plaintext modulus must hold: the result, and all that is encoded. Values on the way
/// may wrap around.
pub fn largest_integer(problem: &Problem, program: &Program) -> f64 {
    let encoded = program.instructions.iter().map(|instruction| {
        match (&instruction.kind, instruction.side()) {
            (Kind::Input, _) => instruction.magnitude,
            (
                _,
                Some(Side::Plain(Plain {
                    view: Some(view), ..
                })),
            ) => problem.graph[view].magnitude(),
            _ => 1.0,
        }
    });
    encoded.fold(problem.largest_result(), f64::max) * NORM_SLACK
}

/// The noises of key switches that end in one slot of a product.
fn late_switches(rotation_bits: &RotationBits, relinearises: bool) -> f64 {
    let giants = rotation_bits.steps()[1] as f64;
    let folded = f64::from(1 << rotation_bits.folds.len());
    (giants - 1.0 + f64::from(relinearises)) * folded + folded - 1.0
}

/// Under BFV, plain factors could line up all noises, so they add as they are.
fn exact_deviation(graph: &Graph, program: &Program, model: Model, fresh: f64, prime: u64) -> f64 {
    // Rounding a message into the ring is not random, so it counts at its worst.
    let rounding = model.degree() / 2.0;
    let mut noises = Vec::<f64>::new();
    let switches = |count: f64| {
        if count == 0.0 {
            0.0
        } else {
            count * model.key_switch()
        }
    };
    for instruction in &program.instructions {
        noises.push(match &instruction.kind {
            Kind::Input => fresh + rounding,
            Kind::Add(left, Side::Secret(right)) => noises[left.node] + noises[right.node],
            Kind::Add(left, Side::Plain(_)) => noises[left.node] + rounding,
            Kind::Windows(from, _) | Kind::Rescale(from) => noises[from.node],
            Kind::Multiply { from, by, .. } => noises[from.node] * by.abs(),
            Kind::Product(left, side, rotation_bits) => {
                let left = noises[left.node] + switches(rotation_bits.babies.len() as f64);
                let term = match side {
                    Side::Secret(right) => model.bfv_product(left, noises[right.node], prime),
                    Side::Plain(Plain {
                        is_scalar: true,
                        view,
                        ..
                    }) => left * view.as_ref().map_or(1.0, |view| graph[view].magnitude()),
                    // A plaintext's value at a root is at most N·p/2.
                    Side::Plain(_) => model.degree().sqrt() * model.bfv_plain_product(left, prime),
                };
                instruction.terms() * f64::from(1 << rotation_bits.folds.len()) * term
                    + switches(late_switches(
                        rotation_bits,
                        matches!(side, Side::Secret(_)),
                    ))
            }
        });
    }
    noises[program.result.node]
}

/// The error of a value under CKKS: a random part, and a worst case.
#[derive(Clone)]
struct Errors {
    noise: Norms,
    drift: Norms,
}

impl Errors {
    fn map(&self, each: impl Fn(&Norms) -> Norms) -> Self {
        Self {
            noise: each(&self.noise),
            drift: each(&self.drift),
        }
    }

    fn plus(&self, other: &Self) -> Self {
        Self {
            noise: self.noise.plus(&other.noise),
            drift: self.drift.plus(&other.drift),
        }
    }

    /// A bound on both parts, which fails with probability far below that of a result's.
    fn worst(&self, shape: &[usize]) -> Norms {
        self.drift
            .plus(&Norms::uniform(shape, 2.0 * TAIL * self.noise.magnitude()))
    }
}

/// One side of a product, with all its axes spelt out as the product's labels.
struct Factor {
    axes: View,
    values: Norms,
    errors: Errors,
}

struct Tracker<'a> {
    graph: &'a Graph,
    program: &'a Program,
    models: &'a [Model],
    fresh: f64,
}

/// The noise of a rounding or a key switch of each ciphertext of a table. Slots are independent,
/// but equal weights make equal ciphertexts, whose noises are then the same.
fn each_ciphertext(instruction: &Instruction, deviation: f64) -> Norms {
    Norms::from_fn(instruction.rank, |axes| {
        deviation * instruction.count(axes).sqrt()
    })
}

impl Tracker<'_> {
    fn run(&self) -> Errors {
        let mut all = Vec::<Errors>::new();
        for instruction in &self.program.instructions {
            let model = &self.models[instruction.depth];
            let shape = &instruction.lens[..instruction.rank];
            let seen =
                |view: &View, lens: &[usize]| all[view.node].map(|norms| norms.seen(view, lens));
            let drift = |share: f64| Errors {
                noise: Norms::uniform(shape, 0.0),
                drift: self.graph[instruction.node].norms.times(share),
            };
            let errors = match &instruction.kind {
                Kind::Input => Errors {
                    noise: Norms::from_fn(instruction.rank, |_| self.fresh / instruction.scale),
                    drift: Norms::uniform(shape, model.float_share() * instruction.magnitude),
                },
                Kind::Add(left, Side::Secret(right)) => seen(left, shape).plus(&seen(right, shape)),
                Kind::Add(left, Side::Plain(plain)) => {
                    let Factor { axes, errors, .. } = self.plain(instruction, plain);
                    seen(left, shape).plus(&errors.map(|norms| norms.seen(&axes, shape)))
                }
                Kind::Windows(from, window) => {
                    seen(from, &window.image_shape(shape)).map(|norms| norms.of_windows(shape))
                }
                Kind::Multiply {
                    from,
                    gain,
                    drift: share,
                    ..
                } => {
                    let gain = gain.abs() * (1.0 + share);
                    seen(from, shape)
                        .map(|norms| norms.times(gain))
                        .plus(&drift(*share))
                }
                Kind::Rescale(from) => {
                    let noise = each_ciphertext(instruction, model.rounding() / instruction.scale);
                    all[from.node].plus(&Errors {
                        noise,
                        ..drift(f64::EPSILON)
                    })
                }
                Kind::Product(left, side, rotation_bits) => {
                    let right = match side {
                        Side::Secret(right) => self.secret(right, &all, 0),
                        Side::Plain(plain) => self.plain(instruction, plain),
                    };
                    let late = late_switches(rotation_bits, matches!(side, Side::Secret(_)));
                    let late = if late == 0.0 {
                        0.0
                    } else {
                        late * model.key_switch() / instruction.scale
                    };
                    let product = self.product(
                        instruction,
                        [self.secret(left, &all, rotation_bits.babies.len()), right],
                    );
                    product.plus(&Errors {
                        noise: Norms::uniform(shape, late),
                        ..drift(f64::EPSILON)
                    })
                }
            };
            all.push(errors);
        }
        all.swap_remove(self.program.result.node)
    }

    /// After this many rotations.
    fn secret(&self, view: &View, all: &[Errors], rotations: usize) -> Factor {
        let instruction = &self.program.instructions[view.node];
        let mut errors = all[view.node].clone();
        if rotations > 0 {
            let deviation =
                rotations as f64 * self.models[instruction.depth].key_switch() / instruction.scale;
            errors.noise = errors.noise.plus(&each_ciphertext(instruction, deviation));
        }
        Factor {
            axes: view.clone(),
            values: self.graph[instruction.node].norms.clone(),
            errors,
        }
    }

    fn plain(&self, instruction: &Instruction, plain: &Plain) -> Factor {
        let model = &self.models[0];
        let axes = plain.axes();
        let shape: Vec<_> = members(plain.labels)
            .map(|label| instruction.lens[label])
            .collect();
        let values = match &plain.view {
            None => Norms::uniform(&shape, 1.0),
            Some(view) => {
                let own: Vec<_> = (0..instruction.lens.len())
                    .map(|label| axes.axes.iter().position(|&at| at == Some(label)))
                    .collect();
                self.graph[view].norms.seen(&view.within(&own), &shape)
            }
        };
        // A plain side is rounded once for many evaluations, so none of its error counts as random.
        let drift = if plain.is_exact {
            Norms::uniform(&shape, 0.0)
        } else if plain.is_scalar {
            Norms::uniform(&shape, 0.5 / plain.scale)
        } else {
            let rounding = |axes| model.encoding_norm(volume(&shape, axes)) / plain.scale;
            let floats = Norms::uniform(&shape, model.float_share() * values.magnitude());
            Norms::from_fn(shape.len(), rounding).plus(&floats)
        };
        let noise = Norms::uniform(&shape, 0.0);
        Factor {
            axes,
            values,
            errors: Errors { noise, drift },
        }
    }

    fn product(&self, instruction: &Instruction, [left, right]: [Factor; 2]) -> Errors {
        let axes = [left.axes.clone(), right.axes.clone()];
        let times = |one: &Norms, other: &Norms| {
            Norms::of_product(&instruction.lens, instruction.rank, &axes, [one, other])
        };
        let worst = |side: &Factor| {
            let len = |label: &Option<usize>| label.map_or(1, |label| instruction.lens[label]);
            side.errors
                .worst(&Vec::from_iter(side.axes.axes.iter().map(len)))
        };
        let mut errors = left.errors.map(|norms| times(norms, &right.values));
        errors = errors.plus(&right.errors.map(|norms| times(&left.values, norms)));
        errors.drift = errors.drift.plus(&times(&worst(&left), &worst(&right)));
        // Padding has noise too, and one side may have values there.
        let summed = instruction
            .spans
            .iter()
            .zip(&instruction.lens)
            .skip(instruction.rank);
        let padding: f64 = summed
            .map(|(span, &len)| span.room() as f64 / len as f64)
            .product();
        errors.map(|norms| norms.times(padding))
    }
}
