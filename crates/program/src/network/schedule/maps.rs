//! The rules for a map and its watch.

use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_ir::Purpose;
use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;

use cipherblas_circuits::ckks::circuit::Circuit;
use cipherblas_rlwe::slots::noise::in_squares;

use super::bootstraps::Descended;
use super::scheduler::{Scheduler, Send};
use super::stage::{Bootstrapping, Stage, Work};
use crate::network::bands::{Bands, Cut};
use crate::network::facts::{Facts, bound_of};
use crate::network::layers::{Kind, Layer, Map};
use crate::network::reach::{Flow, Sizes};
use crate::network::settings::{BootstrapSetting, MapSetting, Moment};
use crate::network::wiring::Link;
use crate::network::witness::{Watching, Witness};
use crate::operation::require;

/// The weights of a map, with what they and their rotations add to its sums.
struct Terms {
    /// For each layer that it reads, the diagonals and the scale of their weights.
    all: Vec<(Arc<Bands>, f64)>,
    noise: Sizes,
    rounding: Sizes,
}

impl Scheduler<'_> {
    /// A `bootstrap` that comes last is left to the caller.
    pub(super) fn map(
        &mut self,
        map: &Map,
        layer: &Layer,
        setting: &MapSetting,
        bootstrap: Option<BootstrapSetting>,
        send: Send,
    ) -> Result<Stage> {
        let &MapSetting {
            limbs,
            drops,
            scale,
            filler,
            ..
        } = setting;
        require(
            drops < limbs
                && map
                    .reads
                    .iter()
                    .all(|&read| self.facts(read).limbs >= limbs)
                && setting.babies.len() == map.reads.len(),
        )?;
        let around_gemm = bootstrap.filter(|own| own.moment == Moment::AroundGemm);
        let descents = map
            .reads
            .iter()
            .filter(|_| around_gemm.is_some())
            .map(|&read| self.descended(read, setting));
        let descents = descents.collect::<Result<Vec<_>>>()?;
        let Terms {
            all: terms,
            noise,
            rounding,
        } = self.terms(map, layer, setting, around_gemm, &descents)?;

        let graph = &self.source.graph;
        let span = layer.span();
        let slots = self.geometry.slots(span);
        let through = |flow, of: fn(&Facts) -> Sizes| {
            self.layers
                .reach(graph, map, flow, |read| of(self.facts(read)))
        };
        let spare = Sizes::uniform(
            filler.abs() * f64::from(slots > layer.width),
            slots - layer.width,
        );
        let exact = through(Flow::Values, |facts| facts.value).plus(spare);
        // The bias is rounded into the ring after the division, through an FFT.
        let of_bias = self.geometry.plain_period(span) as f64 / scale
            + self.chain.noise().float_share() * exact.entry;
        let of_floats = through(Flow::Magnitudes, |facts| facts.value)
            .times(self.layers.rounding_share(graph, map));
        let drift = rounding
            .plus(Sizes::uniform(of_bias, slots))
            .plus(of_floats);
        let added = drift.plus(bound_of(noise, slots));
        let value = exact.plus(added);
        let mut facts = Facts {
            limbs: limbs - drops,
            scale,
            is_linear: true,
            value,
            range: [-value.entry, value.entry],
            noise: through(Flow::Errors, |facts| facts.noise).plus(noise),
            drift: through(Flow::Errors, |facts| facts.drift).plus(drift),
            keyed: through(Flow::Errors, |facts| facts.keyed).plus(noise),
        };
        // A bias that follows the bootstrap does not go through its sine.
        let sizes = if around_gemm.is_some() {
            through(Flow::Errors, |facts| facts.value).plus(added)
        } else {
            value
        };
        let early = bootstrap.filter(|own| own.moment != Moment::Last);
        let bootstrap = early
            .map(|own| self.bootstrap(span, own, sizes, &mut facts))
            .transpose()?;
        let bootstrap = bootstrap.map(|own| Bootstrapping {
            read_lifts: descents.iter().map(|own| own.lift).collect(),
            ..own
        });

        require(
            setting
                .measured_noise
                .is_none_or(|noise| self.source.statement.is_measured && noise >= 0.0),
        )?;
        let of_bootstrap = bootstrap
            .as_ref()
            .zip(self.promise)
            .map_or(0.0, |(own, promise)| own.largest * promise.keyed);
        let least = in_squares([noise.entry, of_bootstrap]);
        self.blurred_noise = setting
            .measured_noise
            .map_or(facts.keyed.entry, |measured| {
                measured.max(least).min(facts.keyed.entry)
            });

        // A watch that the formula declares must refuse no row that is in its range.
        let serves = |[low, high]: [f64; 2]| {
            setting.watch.as_ref().is_some_and(|own| {
                own.range[0] <= low && high <= own.range[1] && own.limit >= slots as f64
            })
        };
        require(setting.watch.is_none() || map.declared.is_none_or(serves))?;
        let watch = self.watch(span, setting, &mut facts, send)?;
        let work = Work::Map {
            setting: setting.clone(),
            terms,
            watch,
        };
        Ok(Stage {
            bootstrap,
            ..Stage::new(work, facts, noise.entry)
        })
    }

    /// With a bootstrap `around` its GEMM, each layer that a map reads has one of these `descents`.
    fn terms(
        &mut self,
        map: &Map,
        layer: &Layer,
        setting: &MapSetting,
        around: Option<BootstrapSetting>,
        descents: &[Descended],
    ) -> Result<Terms> {
        let &MapSetting {
            limbs,
            drops,
            scale,
            ..
        } = setting;
        let is_late = map.reads.iter().any(|&read| !self.facts(read).is_linear);
        require(!is_late || self.geometry.columns == 1)?;
        if is_late {
            self.need(Purpose::Relinearisation, limbs);
        }
        let raised = scale * around.map_or(1.0, |own| own.lift) * self.chain.divisor(limbs, drops);
        let mut terms = Terms {
            all: Vec::new(),
            noise: self.in_slots(
                self.chain.lowering(limbs, drops, is_late) / scale,
                layer.span(),
            ),
            rounding: Sizes::default(),
        };
        for (place, (&read, &babies)) in map.reads.iter().zip(&setting.babies).enumerate() {
            let link = Link {
                map: self.stages.len(),
                read: place,
                stagger: self.stages[read].work.stagger(),
            };
            let cut = self.cut(read, setting)?;
            require(around.is_none() || cut == Cut::Whole)?;
            let bands = self
                .wiring
                .bands(link, self.geometry, babies, cut)
                .ok_or_else(crate::value::mistyped)?;
            for &steps in &bands.counts.rotations {
                self.need(Purpose::Rotation(steps), limbs);
            }
            let weight_scale =
                raised / (self.facts(read).scale * descents.get(place).map_or(1.0, |own| own.lift));
            let (of_rotations, drift) = self.term_errors(map, read, &bands, limbs, weight_scale)?;
            terms.noise = terms.noise.plus(of_rotations);
            terms.rounding = terms.rounding.plus(drift);
            terms.all.push((bands, weight_scale));
        }
        if !descents.is_empty() {
            let of_read = |read: usize| {
                &descents[map
                    .reads
                    .iter()
                    .position(|&own| own == read)
                    .expect("it is read")]
            };
            let through = |of: fn(&Descended) -> Sizes| {
                self.layers
                    .reach(&self.source.graph, map, Flow::Errors, |read| {
                        of(of_read(read))
                    })
            };
            terms.noise = terms.noise.plus(through(|own| own.noise));
            terms.rounding = terms.rounding.plus(through(|own| own.drift));
        }
        Ok(terms)
    }

    /// How the next layer, a map with this `setting`, is cut for one that it reads. It cannot both take a stream and give one.
    fn cut(&self, read: usize, setting: &MapSetting) -> Result<Cut> {
        let read_run = match self.layers.all[read].kind {
            Kind::Activation(_, source) | Kind::Product([source, _]) => {
                self.stages[source].work.run()
            }
            Kind::Input(_) | Kind::Map(_) => None,
        };
        match (read_run, setting.run) {
            (None, None) => Ok(Cut::Whole),
            (Some(run), None) => Ok(Cut::Inputs(run)),
            (None, Some(run))
                if run > 0 && self.layers.stream_after(self.stages.len()).is_some() =>
            {
                Ok(Cut::Sums(run))
            }
            _ => Err(crate::value::mistyped()),
        }
    }

    /// The deviations that the rotations for one layer that is `read` add, and a bound on what rounding its
    /// weights adds.
    fn term_errors(
        &self,
        map: &Map,
        read: usize,
        bands: &Bands,
        limbs: usize,
        weight_scale: f64,
    ) -> Result<(Sizes, Sizes)> {
        let facts = self.facts(read);
        let unit = |layer: usize| Sizes::of_norm(f64::from(layer == read));
        // The 2-norm of the weights of any one entry.
        let largest = self
            .layers
            .reach(&self.source.graph, map, Flow::Errors, unit)
            .entry;
        require(weight_scale.is_normal() && largest * weight_scale < 1e200)?;
        let switch = self.chain.lowering(limbs, 0, true) / facts.scale;
        let [from, to] = bands.spans;
        // A noise that this many entries of a ciphertext read can add up in all of them.
        let shared = |deviation: f64, readers: usize| {
            let own = self.in_slots(largest * deviation, to);
            Sizes {
                norm: own.norm * (readers as f64).sqrt(),
                ..own
            }
        };
        let of_babies = shared(
            if bands.counts.baby_steps > 0 {
                switch
            } else {
                0.0
            },
            bands.counts.most_giants,
        );
        // Each copy has a noise of its own, so the weights' spectral norm does not bound their sum.
        let of_copies = bands.stagger.map_or(Sizes::default(), |stagger| {
            shared(facts.noise.entry, stagger.step)
        });
        // Each fold doubles the noise before it, and adds a key switch.
        let later_switches = ((bands.counts.most_giant_steps + 1) << bands.folds().count()) - 1;
        let noise = self
            .in_slots(later_switches as f64 * switch / weight_scale, to)
            .plus(of_babies)
            .plus(of_copies);

        if self.geometry.columns == 1 {
            let one_norm = f64::min(
                from as f64 * facts.value.entry,
                (from as f64).sqrt() * facts.value.norm,
            );
            return Ok((noise, Sizes::uniform(0.5 * one_norm / weight_scale, to)));
        }
        // By Parseval's identity, P coefficients that err by 1/2 give one period errors of the 2-norm P/√2. No matrix
        // stretches by more than the norm of all its entries. Each weight has one slot, and its errors reach into the rows on both sides.
        let period = bands.period() as f64;
        let of_plaintext = period / 2f64.sqrt() / weight_scale
            + 2.0 * self.chain.noise().float_norm_share() * largest * period.sqrt();
        let rows = if self.geometry.rows() > 1 { 3.0 } else { 1.0 };
        let read_norm =
            facts.value.norm + PRODUCT_TAIL * switch * (self.geometry.slots(from) as f64).sqrt();
        Ok((
            noise,
            Sizes::of_norm(
                of_plaintext * (bands.counts.plaintexts as f64 * rows).sqrt() * read_norm,
            ),
        ))
    }

    fn watch(
        &mut self,
        span: usize,
        setting: &MapSetting,
        facts: &mut Facts,
        send: Send,
    ) -> Result<Option<(Circuit, Vec<Witness>)>> {
        let Some(watch) = &setting.watch else {
            return Ok(None);
        };
        let watching = Watching {
            chain: self.chain,
            geometry: self.geometry,
            span,
            watch,
            blurred_noise: self.blurred_noise,
        };
        let (circuit, witnesses) = watching.check(facts, &mut |outgoing| {
            self.witnesses += 1;
            send(self.witnesses, outgoing)
        })?;
        self.need_for(&circuit);
        for witness in &witnesses {
            let limbs = witness.sent.stored.limbs;
            self.need(Purpose::Relinearisation, limbs);
            (0..self.geometry.period(span).ilog2())
                .for_each(|bit| self.need(Purpose::Rotation(1 << bit), limbs));
        }
        Ok(Some((circuit, witnesses)))
    }
}
