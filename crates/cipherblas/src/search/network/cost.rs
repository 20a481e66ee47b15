//! Estimated seconds for the layers of a network.

use std::sync::Arc;

use cipherblas_circuits::ckks::bootstrap;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_circuits::ckks::circuit::{Circuit, Step};
use cipherblas_ir::Purpose;
use cipherblas_program::network::{
    Activation, Bands, Cut, Geometry, Layers, Link, Moment, Schedule, Wiring, Work,
};

use crate::search::rates::{MULTIPLY_ADD, Rates, SETUP_SHARE};

/// For one residue: a stage of an NTT, a product with another, and drawing or unpacking it.
const BUTTERFLY: f64 = 2.6e-10;
const PRODUCT: f64 = 4e-10;
const EXPANSION: f64 = 3e-9;
/// Encoding one slot.
const ENCODING: f64 = 2e-8;
/// The keys for the baby steps of one map take at most this much memory, or four times that in the largest ring.
const MOST_BABY_BYTES: f64 = 256e6;

#[derive(Clone, Copy)]
pub(super) struct Prices<'a> {
    chain: &'a Chain,
    rates: Rates,
    /// For one limb.
    transform: f64,
    pass: f64,
}

impl<'a> Prices<'a> {
    pub(super) fn new(chain: &'a Chain, rates: Rates) -> Self {
        let degree = chain.degree as f64;
        Self {
            chain,
            rates,
            transform: degree * f64::from(chain.degree.ilog2()) * BUTTERFLY,
            pass: degree * PRODUCT,
        }
    }

    /// The special primes and the digits of a key switch under this many `limbs`.
    fn switching(self, limbs: usize) -> [f64; 2] {
        let digits = self.chain.digits(limbs);
        [digits.special.max(1) as f64, digits.primes.len() as f64]
    }

    /// Dividing both polynomials by some primes, which leaves this many `limbs`.
    fn division(self, limbs: usize, by: f64) -> f64 {
        if by == 0.0 {
            0.0
        } else {
            2.0 * ((limbs as f64 + by) * self.transform + limbs as f64 * (by + 2.0) * self.pass)
        }
    }

    fn digits(self, limbs: usize) -> f64 {
        let [special, digits] = self.switching(limbs);
        digits * (limbs as f64 + special) * self.transform
            + digits * limbs as f64 * special * self.pass
    }

    /// The rest of a key switch, with a division by `drops` more primes.
    fn after_digits(self, limbs: usize, drops: usize) -> f64 {
        let [special, digits] = self.switching(limbs);
        2.0 * (digits + 1.0) * (limbs as f64 + special) * self.pass
            + self.division(limbs - drops, special + drops as f64)
    }

    fn lowering(self, limbs: usize, drops: usize, switches: bool) -> f64 {
        if switches {
            self.digits(limbs) + self.after_digits(limbs, drops)
        } else {
            self.division(limbs - drops, drops as f64)
        }
    }

    /// The residues in the bodies of a switching key.
    fn key_residues(self, limbs: usize) -> f64 {
        let [special, digits] = self.switching(limbs);
        digits * (limbs as f64 + special) * self.chain.degree as f64
    }

    /// Its share of making and sending one key.
    fn key(self, limbs: usize) -> f64 {
        SETUP_SHARE * self.key_residues(limbs) * (5.0 * self.rates.byte + 6.0 * EXPANSION)
    }

    fn rotations(self, bands: &Bands, limbs: usize) -> f64 {
        let counts = &bands.counts;
        let folds = bands.geometry.ciphertexts(bands.spans[1]) * bands.folds().count();
        counts.hoisted as f64 * self.digits(limbs)
            + counts.baby_steps as f64 * self.after_digits(limbs, 0)
            + (counts.giant_steps + folds) as f64 * self.lowering(limbs, 0, true)
    }

    /// The products of a map with these `bands`, on ciphertexts with this many `polynomials` in all their limbs.
    fn products(self, bands: &Bands, polynomials: usize) -> f64 {
        // A GEMM has two or three digits of each residue.
        let each = if bands.geometry.columns == 1 {
            3.0 * self.chain.degree as f64 * MULTIPLY_ADD
        } else {
            0.6 * self.pass
        };
        // Each list of terms is read once, and cut into digits for a GEMM.
        polynomials as f64
            * (bands.counts.plaintexts as f64 * each + bands.counts.listed_terms as f64 * self.pass)
    }

    /// The cheapest diagonals among those of these `links`.
    pub(super) fn cheapest(
        self,
        wiring: &Wiring,
        links: impl IntoIterator<Item = Link>,
        geometry: Geometry,
        limbs: usize,
    ) -> Arc<Bands> {
        let most_bytes = MOST_BABY_BYTES * if geometry.degree > 1 << 15 { 4.0 } else { 1.0 };
        let fits = |&babies: &usize| {
            babies == 1 || 16.0 * self.key_residues(limbs) * babies as f64 <= most_bytes
        };
        let of_link = |link| {
            let unit = wiring.unit(link, geometry);
            let spans = (0..8)
                .map(|bit| 1 << bit)
                .filter(fits)
                .map(move |babies| if babies == 1 { 1 } else { babies * unit });
            spans.filter_map(move |span| wiring.bands(link, geometry, span, Cut::Whole))
        };
        let cost = |bands: &Bands| {
            self.rotations(bands, limbs)
                + self.products(bands, 2 * limbs)
                + bands.counts.rotations.len() as f64 * self.key(limbs)
        };
        let all = links.into_iter().flat_map(of_link);
        all.min_by(|one, other| cost(one).total_cmp(&cost(other)))
            .expect("every link can do without baby steps")
    }

    fn circuit(self, circuit: &Circuit) -> f64 {
        let of_step = |step: &Step| {
            let passes = 4 * step.products.len() + 2 * step.terms.len() + 6;
            (passes * step.limbs) as f64 * self.pass
                + self.lowering(step.limbs, step.drops, !step.products.is_empty())
        };
        circuit.steps.iter().map(of_step).sum()
    }

    /// One factor of a bootstrap's Fourier transforms.
    fn factor(self, stage: &bootstrap::Stage) -> f64 {
        let limbs = stage.limbs;
        let [special, digits] = self.switching(limbs);
        let raised = 2.0 * (limbs as f64 + special) * self.pass;
        let cut = self.division(limbs, special) / 2.0 + self.digits(limbs);
        (stage.hops() + stage.giants() - 1) as f64 * cut
            + (stage.babies() + stage.giants() - 2) as f64 * (digits + 2.0) * raised
            + (stage.babies() * stage.giants()) as f64 * 0.6 * raised
            + self.division(limbs - stage.drops, special + stage.drops as f64)
    }

    /// The descent of a `bootstrap`, and the rest of it.
    fn halves(self, bootstrap: &bootstrap::Schedule) -> [f64; 2] {
        let factors = |stages: &[bootstrap::Stage]| {
            stages.iter().map(|stage| self.factor(stage)).sum::<f64>()
        };
        // Raising costs about as much as one more rotation.
        let rotations = (1 + bootstrap.trace_steps().count()) as f64
            * self.lowering(self.chain.primes.len(), 0, true);
        [
            factors(bootstrap.descent()),
            rotations + factors(bootstrap.ascent()) + self.circuit(bootstrap.sine()),
        ]
    }

    /// The server's seconds for the bootstraps of one `layer` of one group of rows.
    pub(super) fn bootstraps(self, layers: &Layers, schedule: &Schedule, layer: usize) -> f64 {
        let Some((moment, bootstrap)) = schedule.stages[layer]
            .moment()
            .zip(schedule.bootstrap.as_ref())
        else {
            return 0.0;
        };
        let count = |&layer: &usize| schedule.geometry.ciphertexts(layers.all[layer].span()) as f64;
        let descents = if moment == Moment::AroundGemm {
            layers.all[layer].kind.reads().iter().map(count).sum()
        } else {
            count(&layer)
        };
        let [descent, ascent] = self.halves(bootstrap);
        descents * descent + count(&layer) * ascent
    }

    /// The server's seconds for one `layer` of one group of rows, without its bootstraps.
    pub(super) fn layer(self, layers: &Layers, schedule: &Schedule, layer: usize) -> f64 {
        let geometry = schedule.geometry;
        let degree = geometry.degree as f64;
        let stage = &schedule.stages[layer];
        let span = layers.all[layer].span();
        let count = geometry.ciphertexts(span) as f64;
        match &stage.work {
            Work::Input(_) => {
                2.0 * count
                    * stage.facts.limbs as f64
                    * (degree * EXPANSION
                        + if geometry.columns > 1 {
                            self.transform
                        } else {
                            0.0
                        })
            }
            Work::Kept(work) => {
                let pieces: usize = work.loading.pieces.iter().map(Vec::len).sum();
                (3 * pieces + work.loading.rotations().count()) as f64
                    * self.lowering(work.setting.limbs, 0, true)
            }
            Work::Product(own) => {
                count
                    * (8.0 * own.limbs as f64 * self.pass
                        + self.lowering(own.limbs, own.drops, !own.is_late))
            }
            Work::Activation(Activation { circuit, .. }) => count * self.circuit(circuit),
            Work::Map {
                setting,
                terms,
                watch,
            } => {
                let is_late = layers.all[layer]
                    .kind
                    .reads()
                    .iter()
                    .any(|&read| !schedule.stages[read].facts.is_linear);
                let limbs = if stage.moment() == Some(Moment::AroundGemm) {
                    setting.drops + 1
                } else {
                    setting.limbs
                };
                let polynomials = limbs * if is_late { 3 } else { 2 };
                let of_terms = terms.iter().map(|(bands, _)| {
                    let encoding = if setting.is_deferred {
                        self.encoding(bands, limbs)
                    } else {
                        0.0
                    };
                    self.products(bands, polynomials) + self.rotations(bands, limbs) + encoding
                });
                let of_watch = watch.iter().map(|(circuit, witnesses)| {
                    let switches = f64::from(geometry.period(span).ilog2() + 1);
                    count * self.circuit(circuit)
                        + witnesses
                            .iter()
                            .map(|own| switches * self.lowering(own.sent.stored.limbs, 0, true))
                            .sum::<f64>()
                });
                of_terms.chain(of_watch).sum::<f64>()
                    + count
                        * (self.lowering(limbs, setting.drops, is_late)
                            + polynomials as f64 * self.transform / 2.0)
            }
        }
    }

    /// A whole request with this many `groups` of rows, with its share of the keys and of preparing.
    pub(super) fn request(
        self,
        layers: &Layers,
        schedule: &Schedule,
        groups: f64,
        is_seeded: bool,
    ) -> f64 {
        let geometry = schedule.geometry;
        let degree = geometry.degree as f64;
        let count = |layer: usize| geometry.ciphertexts(layers.all[layer].span()) as f64;
        let of_input = |layer: usize| {
            let stage = &schedule.stages[layer];
            let primes = &self.chain.primes[..stage.facts.limbs];
            let encrypting = degree * ENCODING
                + primes.len() as f64 * (3.0 * self.transform + 2.0 * degree * EXPANSION);
            let bits: f64 = primes.iter().map(|&prime| libm::log2(prime)).sum();
            let upload = degree * bits / 8.0 * if is_seeded { 1.0 } else { 2.0 };
            if matches!(stage.work, Work::Kept(_)) {
                0.0
            } else {
                count(layer) * (encrypting + upload * self.rates.byte)
            }
        };
        let of_inputs: f64 = (0..layers.inputs().count()).map(of_input).sum();

        let witnesses = schedule
            .witnesses()
            .map(|(_, witness)| (1.0, &witness.sent));
        let of_reply = witnesses
            .chain([(count(layers.all.len() - 1), &schedule.sent)])
            .map(|(count, sent)| {
                let bits = sent
                    .stored
                    .kept_bits
                    .map_or(0, |bits| bits.mask + bits.body);
                let work = (degree * ENCODING + 6.0 * sent.stored.limbs as f64 * self.transform)
                    * if sent.is_protected { 3.0 } else { 1.5 };
                count * (work + degree * f64::from(bits) / 8.0 * self.rates.byte)
            });
        let of_layers = (0..layers.all.len()).map(|layer| {
            self.layer(layers, schedule, layer) + self.bootstraps(layers, schedule, layer)
        });
        let of_keys = schedule
            .keys
            .iter()
            .filter(|(purpose, _)| **purpose != Purpose::Refreshing)
            .map(|(_, &limbs)| self.key(limbs));
        groups * (of_inputs + of_reply.chain(of_layers).sum::<f64>())
            + of_keys.sum::<f64>()
            + self.rates.preparing * self.preparing(schedule)
    }

    /// Encoding the plaintexts of these `bands`.
    fn encoding(self, bands: &Bands, limbs: usize) -> f64 {
        let transforms = if bands.period() == 1 {
            0.0
        } else {
            bands.plaintext_limbs(limbs)
        };
        bands.counts.plaintexts as f64
            * 2.0
            * (bands.period() as f64 * ENCODING + transforms * self.transform)
    }

    fn preparing(self, schedule: &Schedule) -> f64 {
        let of_stage = |work: &Work| match work {
            Work::Map { setting, terms, .. } if !setting.is_deferred => terms
                .iter()
                .map(|(bands, _)| self.encoding(bands, setting.limbs))
                .sum(),
            _ => 0.0,
        };
        schedule
            .stages
            .iter()
            .map(|stage| of_stage(&stage.work))
            .sum()
    }
}
