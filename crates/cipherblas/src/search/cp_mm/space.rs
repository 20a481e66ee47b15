//! Chooses a product's settings in one ring: first the fewest GEMMs that meet the accuracy, and
//! then the fewest bits.

use std::ops::RangeInclusive;

use cipherblas_base::{Result, Security, limits};
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_formula::product::Product;
use cipherblas_ir::{KeptBits, Parameters, Secrets};
use cipherblas_program::family::Family;
use cipherblas_program::family::rlwe::Rlwe;
use cipherblas_program::method::Method;
use cipherblas_program::ops::cp_mm::{CpMm, MOST_GEMMS, Settings};
use cipherblas_program::ops::factors::ProductBounds;
use cipherblas_program::reserve::reserved_bits;
use cipherblas_rlwe::defence::Defences;
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::{Encoding, Params};
use cipherblas_rlwe_matmul::{Bounds, blas};

use super::cost;
use crate::search::ending::Unshrunk;
use crate::search::offer::{Candidate, Offer, Verdict};
use crate::search::ops::ProductTask;
use crate::search::rates::Rates;

/// The share of its room that the largest result takes. What it leaves is far above what `f64` adds.
const ROOM_SHARE: f64 = 1.0 - 1.0 / (1 << 20) as f64;

pub(in crate::search) fn propose(task: ProductTask) -> Vec<Candidate> {
    let preferences = task.task.preferences;
    let product = task.product();
    let may_fix = product.inputs == 1 && !product.public_encryption;
    let mut candidates = Vec::new();
    for fixed_masks in [false].into_iter().chain(may_fix.then_some(true)) {
        let space = Space::new(task, fixed_masks);
        let reserved = reserved_bits(task.task.defences().budget.is_some(), fixed_masks);
        let admitted = rings(preferences.security, reserved).filter(|&ring| {
            preferences.admits(Rlwe::unplanned(ring).scheme(product.exact), Method::Blas)
                && !preferences.skipped_degrees.contains(ring.degree())
        });
        let masks = if fixed_masks { " on fixed masks" } else { "" };
        candidates.extend(admitted.map(|ring| Candidate {
            label: format!(
                "blas{masks}, N = {:>5}, up to {:>3} bits",
                ring.degree(),
                ring.log_q()
            ),
            verdict: space.verdict(ring),
        }));
    }
    candidates
}

/// The largest modulus of each ring degree. One that needs two machine words is slower, so the
/// largest that fits one word competes as well.
fn rings(security: Security, reserved_bits: u32) -> impl Iterator<Item = Params> {
    Params::largest(security).flat_map(move |(degree, log_q)| {
        let log_q = log_q - reserved_bits;
        let narrow = (log_q > u64::BITS).then_some(u64::BITS);
        narrow
            .into_iter()
            .chain([log_q])
            .filter_map(move |log_q| Params::new(degree, log_q, security).ok())
    })
}

/// Settings under which a bound can be promised.
#[derive(Clone, Copy)]
struct Point {
    params: Params,
    settings: Settings,
    kept_bits: KeptBits,
    encoding: Encoding,
    error: f64,
    /// What trimming uses up: the error for reals, and the noise for integers.
    strain: f64,
}

struct Space<'a> {
    product: &'a Product,
    task: ProductTask<'a>,
    bounds: Bounds,
    small_weights: bool,
    fixed_masks: bool,
    /// The columns of the result.
    outputs: usize,
}

impl<'a> Space<'a> {
    fn new(task: ProductTask<'a>, fixed_masks: bool) -> Self {
        let product = task.product();
        let bounds = product.pair_bounds();
        let small_weights = bounds.integer_weights && product.factors[1].magnitude() <= 128.0;
        Self {
            product,
            task,
            bounds,
            small_weights,
            fixed_masks,
            outputs: product.lens[2],
        }
    }

    /// The cheapest settings in the ring of `largest`, with a modulus up to its own.
    fn verdict(&self, largest: Params) -> Verdict {
        let mut best = f64::INFINITY;
        for gemms in self.gemm_counts(largest) {
            let Some(point) = self.best_scale(
                largest,
                gemms,
                KeptBits::both(largest.log_q()),
                self.scales(),
            ) else {
                continue;
            };
            if point.error <= self.task.task.tolerance.unwrap_or(0.0) {
                return self
                    .offer(self.trim(point))
                    .unwrap_or_else(Verdict::Refused);
            }
            best = best.min(point.error);
        }
        Verdict::Inaccurate { best }
    }

    /// The GEMMs for a mask and for a body that are worth trying, from the cheapest.
    fn gemm_counts(&self, largest: Params) -> Vec<[u32; 2]> {
        // Noise in a mask is multiplied by the secret, so a spare digit goes to the mask. Fixed masks are
        // multiplied only once, so they may take several before a body takes one more.
        let spare = if self.fixed_masks {
            largest.log_q().div_ceil(32)
        } else {
            1
        };
        let counts =
            (1..=MOST_GEMMS).flat_map(|body| (body..=body + spare).map(move |mask| [mask, body]));
        counts.filter(|&[mask, _]| mask <= MOST_GEMMS).collect()
    }

    /// The weight scales worth trying: those that bring a column's norm between 1 and 2^53.
    fn scales(&self) -> RangeInclusive<i32> {
        let least = 1023 - (self.bounds.weight_norm.to_bits() >> 52) as i32;
        match (self.task.task.tolerance, self.bounds.integer_weights) {
            (None, _) => 0..=0,
            (_, true) => least..=0,
            (_, false) => least..=least + 53,
        }
    }

    /// The noise of a decrypted result, if its input has this encoding.
    fn noise(
        &self,
        params: Params,
        settings: Settings,
        kept_bits: KeptBits,
        input: Encoding,
    ) -> Option<(Readout, Noise)> {
        let (readout, noise) = settings.noise(self.product, params, input)?;
        let defences = settings.defences(self.product, self.task.task.defences());
        Some((
            readout,
            readout.defended(noise, defences, kept_bits.into())?,
        ))
    }

    /// The finest encoding of reals that leaves room for the error of a decrypted result.
    fn real_encoding(
        &self,
        params: Params,
        settings: Settings,
        kept_bits: KeptBits,
    ) -> Option<Encoding> {
        let bare = blas::real_encoding(params, &self.bounds, &settings.unshrunk(params))?;
        let (readout, noise) = self.noise(params, settings, kept_bits, bare)?;
        // As a share of the modulus, the error does not grow when the scale is lowered.
        let room = 0.5 - readout.worst(noise) * readout.scale();
        let share = room * ROOM_SHARE / (noise.peak * readout.scale());
        let lowered = (share > 0.0).then(|| Encoding::real(bare.scale() * share.min(1.0)));
        lowered?.ok()
    }

    fn point(&self, params: Params, settings: Settings, kept_bits: KeptBits) -> Option<Point> {
        let encoding = match self.task.task.tolerance {
            None => blas::integer_encoding(&self.bounds)?,
            Some(_) => self.real_encoding(params, settings, kept_bits)?,
        };
        let (readout, noise) = self.noise(params, settings, kept_bits, encoding)?;
        let error = readout.bound(noise)?;
        Some(Point {
            params,
            settings,
            kept_bits,
            encoding,
            error,
            strain: if error > 0.0 { error } else { noise.deviation },
        })
    }

    /// Masks are shared where they may be. A request has its own secrets if a defence gains by that.
    fn sharing(&self, settings: Settings) -> Settings {
        let defences = self.task.task.defences();
        let own = Secrets::OfRequest {
            zero_keys: defences.sanitising.is_some(),
            fixed_masks: self.fixed_masks,
        };
        let options = if self.fixed_masks {
            [(true, own), (false, own)]
        } else if defences == Defences::default() {
            [(true, Secrets::OfKey); 2]
        } else {
            [(true, own), (true, Secrets::OfKey)]
        };
        let options = options.map(|(shared, secrets)| Settings {
            shared,
            secrets,
            ..settings
        });
        let suits = |option: &Settings| option.suits(self.product, defences);
        options.into_iter().find(suits).unwrap_or(settings)
    }

    fn best_scale(
        &self,
        params: Params,
        gemms: [u32; 2],
        kept_bits: KeptBits,
        scales: RangeInclusive<i32>,
    ) -> Option<Point> {
        scales
            .filter(|scale| self.scales().contains(scale))
            .map(|weight_scale_log2| Settings {
                shared: false,
                secrets: Secrets::OfKey,
                narrow: self.small_weights && weight_scale_log2 <= 0 && !params.is_wide(),
                weight_scale_log2,
                gemms,
            })
            .filter_map(|settings| self.point(params, self.sharing(settings), kept_bits))
            .min_by(|one, other| one.strain.total_cmp(&other.strain))
    }

    /// Drops one bit at a time from the modulus, the result's masks or its bodies, each time
    /// where it adds the least strain for each bit saved on the wire.
    fn trim(&self, mut point: Point) -> Point {
        let tolerance = self.task.task.tolerance.unwrap_or(0.0);
        // A point that only just meets the tolerance still spends half of what it leaves.
        let limit = (TOLERANCE_SPENT * tolerance).max(point.error.midpoint(tolerance));
        loop {
            let log_q = point.params.log_q();
            let KeptBits { mask, body } = point.kept_bits;
            let scale = point.settings.weight_scale_log2;
            let price = |next: &Point| {
                (next.strain - point.strain) / (self.wire_bits(&point) - self.wire_bits(next))
            };
            let next = [
                (log_q - 1, [mask, body]),
                (log_q, [mask - 1, body]),
                (log_q, [mask, body - 1]),
            ]
            .into_iter()
            .filter_map(|(log_q, kept_bits)| {
                let params =
                    Params::new(point.params.degree(), log_q, point.params.security()).ok()?;
                let kept_bits = kept_bits.map(|bits| bits.min(log_q)).into();
                self.best_scale(
                    params,
                    point.settings.gemms,
                    kept_bits,
                    scale - 1..=scale + 1,
                )
            })
            .filter(|next| next.error <= limit)
            .min_by(|one, other| price(one).total_cmp(&price(other)));
            match next {
                Some(next) => point = next,
                None => return point,
            }
        }
    }

    /// The coefficients in one line's masks, and in its bodies.
    fn coefficients(&self, params: Params, settings: &Settings) -> [f64; 2] {
        settings
            .coefficients(self.product, params)
            .map(|count| count as f64)
    }

    fn wire_bits(&self, point: &Point) -> f64 {
        let [masks, bodies] = self.coefficients(point.params, &point.settings);
        let [mask_bits, body_bits] = <[u32; 2]>::from(point.kept_bits).map(f64::from);
        let sent = if self.bounds.public_encryption {
            masks + bodies
        } else {
            bodies
        };
        self.bounds.inner as f64 * sent * f64::from(point.params.log_q())
            + self.outputs as f64 * (masks * mask_bits + bodies * body_bits)
    }

    fn offer(&self, point: Point) -> Result<Verdict> {
        let Point {
            params,
            settings,
            kept_bits,
            encoding,
            ..
        } = point;
        let task = self.task.task;
        let weights = limits::entries(&[self.product.dense_inner, self.outputs, size_of::<f64>()]);
        let limits = task.problem.source.limits;
        limits.check_memory(weights)?;
        let parameters = Parameters::PowerOfTwo {
            degree: params.degree(),
            log_q: params.log_q(),
        };
        let layouts = settings.layouts(self.product, params, encoding)?;
        let op = CpMm {
            product: self.task.found.stored.clone(),
            settings,
            shortens: false,
        };
        let finished = Unshrunk::check(
            &task,
            parameters,
            self.task.ops_repeating(&op, &layouts, params.degree()),
        )?
        .shrunk(kept_bits);
        let [masks, bodies] = self.coefficients(params, &settings);
        // A dot-product instruction takes a byte of a residue in an eighth of the time.
        let gemms = settings.gemms.map(|gemms| {
            if settings.narrow {
                f64::from(params.log_q().div_ceil(8)) / 8.0
            } else {
                f64::from(gemms)
            }
        });
        let inner = self.product.dense_inner as f64;
        let outputs = self.outputs as f64;
        let diagonals = self
            .product
            .meets_a_diagonal()
            .filter(|&meets| meets)
            .count() as f64;
        let times_weights = |rows: f64, gemms: f64| {
            cost::modular_gemm(params, rows * gemms, inner, outputs)
                + cost::diagonal_terms(params, diagonals * rows * outputs)
        };
        let mut preparing = inner * outputs * cost::WEIGHT;
        let mut product = times_weights(bodies, gemms[1]);
        if self.fixed_masks {
            preparing += times_weights(params.degree() as f64, gemms[0]);
        } else {
            product += times_weights(masks, gemms[0]);
        }
        let [around, bytes] =
            cost::around_the_product(self.task, &finished.body, params, kept_bits.mask)?;
        let memory = settings.bytes(self.product, params, task.defences().sanitising.is_some());
        let cost =
            |rates: Rates| product + around + rates.byte * bytes + rates.preparing * preparing;
        Ok(Verdict::Feasible(Offer::new(
            finished,
            memory.min(limits.memory_bytes),
            Rates::of(&task.preferences),
            cost,
        )))
    }
}
