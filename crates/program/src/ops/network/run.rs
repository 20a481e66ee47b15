//! Runs a network layer by layer, on one group of rows at a time.

use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_circuits::ckks::circuit::Circuit;
use cipherblas_rlwe::levelled::Ciphertext;

use super::bootstraps::{Bootstraps, check_count};
use super::maps::{Plain, Sums};
use super::pass::{Pass, added};
use super::weights::Weights;
use crate::family::downcast;
use crate::family::real::{Keys, Matrix, Real};
use crate::network::{
    Activation, Bands, Cut, Layer, Layers, MapSetting, Moment, Schedule, Stage, Witness, Work,
};
use crate::operation::{Evaluation, Run};
use crate::value::{Live, Produced};

pub(super) struct Ready {
    pub(super) network: Arc<(Layers, Schedule)>,
    /// For each layer that is a map.
    pub(super) plain: Vec<Option<Plain>>,
    pub(super) bootstraps: Option<Bootstraps>,
}

/// All that is known of one map.
struct ReadyMap<'a> {
    reads: &'a [usize],
    /// Its ciphertexts, and the positions of one row in those.
    count: usize,
    span: usize,
    setting: &'a MapSetting,
    terms: &'a [(Arc<Bands>, f64)],
    watch: Option<&'a (Circuit, Vec<Witness>)>,
    plain: &'a Plain,
}

impl ReadyMap<'_> {
    /// The diagonals for the layer at this `place` among those that it reads, and the weights of their parts.
    fn link(&self, place: usize) -> (&Bands, &[Vec<Weights>]) {
        (&self.terms[place].0, &self.plain.weights[place])
    }

    /// The sums of its witnesses' `squares`, with those of some more `values`.
    fn watched(
        &self,
        pass: &Pass,
        squares: Vec<Ciphertext>,
        values: &[Ciphertext],
    ) -> Result<Vec<Ciphertext>> {
        self.watch.map_or(Ok(Vec::new()), |(circuit, witnesses)| {
            pass.with_squares(squares, values, circuit, witnesses)
        })
    }

    fn witnesses(&self, pass: &Pass, squares: Vec<Ciphertext>) -> Result<Vec<Vec<u8>>> {
        self.watch.map_or(Ok(Vec::new()), |(_, witnesses)| {
            pass.sent_witnesses(squares, self.span, witnesses)
        })
    }
}

/// The units of progress in one group of rows.
fn units(layers: &Layers, schedule: &Schedule) -> usize {
    let count = |layer: &Layer| schedule.geometry.ciphertexts(layer.span());
    let [descent, ascent] = schedule
        .bootstrap
        .as_ref()
        .map_or([0; 2], |own| own.units());
    let of_layer = |(layer, stage): (&Layer, &Stage)| {
        let of_work = match &stage.work {
            Work::Activation(Activation { circuit, .. }) => count(layer) * circuit.steps.len(),
            Work::Map { terms, watch, .. } => {
                let steps = watch.as_ref().map_or(0, |(circuit, _)| circuit.steps.len());
                terms
                    .iter()
                    .map(|(bands, _)| bands.counts.baby_steps + bands.counts.giants)
                    .sum::<usize>()
                    + count(layer) * steps
            }
            Work::Kept(work) => work.loading.pieces.iter().map(Vec::len).sum(),
            Work::Input(_) | Work::Product(_) => 0,
        };
        let descents = match stage.moment() {
            None => return of_work,
            Some(Moment::AroundGemm) => layer
                .kind
                .reads()
                .iter()
                .map(|&read| count(&layers.all[read]))
                .sum(),
            Some(_) => count(layer),
        };
        of_work + descents * descent + count(layer) * ascent
    };
    layers.all.iter().zip(&schedule.stages).map(of_layer).sum()
}

impl Run for Ready {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let (layers, schedule) = &*self.network;
        let kept_engine = Real::of(at.family).kept_engine.as_ref();
        let inputs = Vec::from_iter(
            args.iter()
                .filter(|_| kept_engine.is_none())
                .map(|arg| downcast::<Matrix>(arg.stored())),
        );
        let groups = inputs.first().map_or(1, |input| input.arrangement.groups());
        check_count((groups * schedule.bootstraps(layers)) as u64)?;
        at.progress.expect(groups * units(layers, schedule));
        let mut blocks = Vec::new();
        for group in 0..groups {
            let mut pass = Pass {
                keys: Keys::of(at.keys),
                progress: at.progress,
                geometry: schedule.geometry,
                inputs: &inputs,
                group,
                layers: vec![Vec::new(); layers.all.len()],
            };
            for (place, (arg, stage)) in args.iter().zip(&schedule.stages).enumerate() {
                if let (Work::Kept(work), Live::KeptTable(blocks), Some(engine)) =
                    (&stage.work, arg, kept_engine)
                {
                    pass.layers[place] = self.bootstrapped(
                        &pass,
                        place,
                        Moment::Last,
                        pass.loaded(work, engine, blocks)?,
                    )?;
                }
            }
            blocks.extend(self.reply(pass)?);
        }
        Ok(Live::Shrunk(blocks).into())
    }
}

impl Ready {
    fn bootstraps(&self) -> &Bootstraps {
        self.bootstraps.as_ref().expect("a layer is bootstrapped")
    }

    /// Some `values` of a `layer`, after any bootstrap that it has at this `moment`.
    fn bootstrapped(
        &self,
        pass: &Pass,
        layer: usize,
        moment: Moment,
        values: Vec<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        let (_, schedule) = &*self.network;
        let Some(own) = schedule.stages[layer]
            .bootstrap
            .as_ref()
            .filter(|own| own.setting.moment == moment)
        else {
            return Ok(values);
        };
        self.bootstraps().raised(
            pass,
            self.bootstraps()
                .descended(pass, &values, own.setting.lift, 0)?,
        )
    }

    /// The values of the map in a `layer`, from its `sums` that start at the number `first`. It adds to the `squares` of its
    /// witnesses.
    fn finished(
        &self,
        pass: &Pass,
        layer: usize,
        first: usize,
        sums: Vec<Ciphertext>,
        squares: &mut Vec<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        let (_, schedule) = &*self.network;
        let map = self.map(layer);
        let mut values = pass.lowered(sums, map.setting.drops);
        if schedule.stages[layer].moment() == Some(Moment::AroundGemm) {
            values = self.bootstraps().raised(pass, values)?;
        }
        let values = self.bootstrapped(
            pass,
            layer,
            Moment::BeforeWatch,
            pass.biased(first, values, &map.plain.bias),
        )?;
        *squares = map.watched(pass, std::mem::take(squares), &values)?;
        self.bootstrapped(pass, layer, Moment::Last, values)
    }

    fn map(&self, layer: usize) -> ReadyMap<'_> {
        let (layers, schedule) = &*self.network;
        let (
            Work::Map {
                setting,
                terms,
                watch,
            },
            Some(plain),
        ) = (&schedule.stages[layer].work, &self.plain[layer])
        else {
            unreachable!("the layer is a map, and has been prepared");
        };
        let span = layers.all[layer].span();
        ReadyMap {
            reads: layers.all[layer].kind.reads(),
            count: schedule.geometry.ciphertexts(span),
            span,
            setting,
            terms,
            watch: watch.as_ref(),
            plain,
        }
    }

    /// The ciphertexts of the result for one group of rows, and then its witnesses.
    fn reply(&self, mut pass: Pass) -> Result<Vec<Vec<u8>>> {
        let (layers, schedule) = &*self.network;
        let mut witnesses = Vec::new();
        for (place, (layer, stage)) in layers.all.iter().zip(&schedule.stages).enumerate() {
            let reads = layer.kind.reads();
            let is_last_reader =
                |read: usize| layers.readers(read).all(|(reader, _)| reader <= place);
            match &stage.work {
                Work::Input(_) | Work::Kept(_) => {}
                Work::Map { setting, .. } => witnesses.extend(match setting.run {
                    Some(run) => self.stream(&mut pass, place, run)?,
                    None => self.whole_map(&mut pass, place)?,
                }),
                // The map before it has taken this step.
                _ if schedule.run_of(reads[0]).is_some() => {}
                Work::Product(setting) => {
                    let left = pass.owned(reads[0], setting.limbs, is_last_reader(reads[0]))?;
                    let right = (reads[1] != reads[0])
                        .then(|| pass.read(reads[1], setting.limbs))
                        .transpose()?;
                    let values = pass.multiplied(left, right.as_deref(), setting);
                    pass.layers[place] = self.bootstrapped(&pass, place, Moment::Last, values)?;
                }
                Work::Activation(Activation { circuit, .. }) => {
                    let arguments =
                        pass.owned(reads[0], circuit.steps[0].limbs, is_last_reader(reads[0]))?;
                    pass.layers[place] = self.bootstrapped(
                        &pass,
                        place,
                        Moment::Last,
                        pass.activated(arguments, circuit)?,
                    )?;
                }
            }
            for &read in reads.iter().filter(|&&read| is_last_reader(read)) {
                pass.layers[read].clear();
            }
        }

        let last = layers.all.len() - 1;
        let results = pass.owned(last, schedule.sent.stored.limbs, true)?;
        let mut blocks = pass.sent_results(results, &layers.all[last], &schedule.sent)?;
        blocks.extend(witnesses);
        Ok(blocks)
    }

    /// Computes the map of a `layer` at once, and gives its witnesses.
    fn whole_map(&self, pass: &mut Pass, layer: usize) -> Result<Vec<Vec<u8>>> {
        let map = self.map(layer);
        let (_, schedule) = &*self.network;
        let read_lifts = schedule.stages[layer]
            .bootstrap
            .as_ref()
            .map_or(&[][..], |own| &own.read_lifts);
        let limbs = if read_lifts.is_empty() {
            map.setting.limbs
        } else {
            map.setting.drops + 1
        };
        let mut total = Vec::new();
        for (place, &read) in map.reads.iter().enumerate() {
            let (bands, weights) = map.link(place);
            let own = if bands.cut == Cut::Whole {
                let terms = match read_lifts.get(place) {
                    Some(&lift) => {
                        let values = pass.read(read, map.setting.limbs)?;
                        let descended =
                            self.bootstraps()
                                .descended(pass, &values, lift, map.setting.drops)?;
                        pass.with_baby_steps(0, descended.into(), &bands.parts[0], limbs)?
                    }
                    None => pass.terms_of_layer(read, bands, limbs)?,
                };
                let mut sums = Sums::new();
                pass.add_part(&terms, &bands.parts[0], &weights[0], limbs, &mut sums)?;
                pass.completed(sums, 0..map.count, bands, limbs)
            } else {
                std::mem::take(&mut pass.layers[read])
            };
            total = added(total, own);
        }
        let mut squares = Vec::new();
        pass.layers[layer] = self.finished(pass, layer, 0, total, &mut squares)?;
        map.witnesses(pass, squares)
    }

    /// Takes the map of a `layer` through its entrywise reader and into the next map, a `run` of ciphertexts at a time. It
    /// gives the first map's witnesses.
    fn stream(&self, pass: &mut Pass, layer: usize, run: usize) -> Result<Vec<Vec<u8>>> {
        let (layers, schedule) = &*self.network;
        let [entrywise, next] = layers
            .stream_after(layer)
            .expect("the checker has found this stream");
        let map = self.map(layer);
        let limbs = map.setting.limbs;
        let reader = self.map(next);
        let reader_limbs = reader.setting.limbs;
        let (reader_bands, reader_weights) = reader.link(
            reader
                .reads
                .iter()
                .position(|&read| read == entrywise)
                .expect("it reads that layer"),
        );

        let of_read =
            |(place, &read): (usize, &usize)| pass.terms_of_layer(read, map.link(place).0, limbs);
        let terms = map
            .reads
            .iter()
            .enumerate()
            .map(of_read)
            .collect::<Result<Vec<_>>>()?;
        let mut squares = Vec::new();
        let mut reader_sums = Sums::new();
        for (part, first) in (0..map.count).step_by(run).enumerate() {
            let numbers = first..map.count.min(first.saturating_add(run));
            let mut total = Vec::new();
            for (place, terms) in terms.iter().enumerate() {
                let (bands, weights) = map.link(place);
                let mut sums = Sums::new();
                pass.add_part(terms, &bands.parts[part], &weights[part], limbs, &mut sums)?;
                total = added(total, pass.completed(sums, numbers.clone(), bands, limbs));
            }
            let values = self.finished(pass, layer, first, total, &mut squares)?;
            let values = match &schedule.stages[entrywise].work {
                Work::Activation(Activation { circuit, .. }) => pass.activated(values, circuit)?,
                Work::Product(setting) => pass.multiplied(values, None, setting),
                _ => unreachable!("the layer is entrywise"),
            };
            let values = self.bootstrapped(pass, entrywise, Moment::Last, values)?;
            let tiles = &reader_bands.parts[part];
            let terms = pass.with_baby_steps(first, values.into(), tiles, reader_limbs)?;
            pass.add_part(
                &terms,
                tiles,
                &reader_weights[part],
                reader_limbs,
                &mut reader_sums,
            )?;
        }
        drop(terms);
        pass.layers[entrywise] =
            pass.completed(reader_sums, 0..reader.count, reader_bands, reader_limbs);
        map.witnesses(pass, squares)
    }
}
