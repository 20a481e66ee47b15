//! Running a map: baby steps, inner sums, giant steps and folds. All arithmetic is exact, so the
//! result does not depend on the number of threads.

use std::collections::VecDeque;

use cipherblas_base::{Error, Result, parallel};
use cipherblas_kernels::MOST_PAIRS;
use cipherblas_ring::rns::{Factors, Pair, Poly, Values, add_inner_sums};
use cipherblas_rlwe::slots::{Automorphism, Ciphertext, Digits, EvaluationKeys, Mapping};

use super::map::{Constants, Row};
use super::{Hoisting, LinearMap};

impl LinearMap {
    /// The product with one ciphertext, on the current rayon pool. Under CKKS the scales multiply.
    pub fn apply(&self, input: &Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
        if self.outputs > 1 {
            return Err(Error::Invalid(format!(
                "this map has {} outputs; use `apply_tiles`",
                self.outputs
            )));
        }
        Ok(self
            .apply_tiles(std::slice::from_ref(input), keys)?
            .remove(0))
    }

    /// The product of a map with any number of input and output ciphertexts, on the current rayon
    /// pool.
    ///
    /// # Errors
    ///
    /// Before any work, it returns [`Error::Invalid`] for a wrong number of inputs, and [`Error::Mismatch`] for a
    /// missing key, another layout, or inputs of different scales. [`Error::Limit`] means that the result could overflow
    /// or drown in noise.
    pub fn apply_tiles(
        &self,
        inputs: &[Ciphertext],
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>> {
        let lowered = inputs
            .iter()
            .map(|input| input.at_level(self.level))
            .collect::<Result<Vec<_>>>()?;
        let inputs = Vec::from_iter(lowered.iter().map(|input| &**input));
        let scale = self.admit(&inputs, keys)?;
        let level = inputs[0].level();
        let facts = self
            .mapping(level)
            .map(|mapping| Ciphertext::mapped_facts(&inputs, &mapping))
            .transpose()?
            .flatten();
        let run = Run {
            level,
            map: self,
            keys,
            raised: self.is_raised(),
        };
        let nodes = self.schedule.giants.nodes.len();
        let mut sums: Vec<Option<Pair>> = (0..self.outputs * nodes).map(|_| None).collect();
        let pairs = inputs
            .iter()
            .map(|input| input.linear_pair())
            .collect::<Result<Vec<_>>>()?;
        for (bundle, batches) in pairs.chunks(self.bundle_size()).zip(&self.batches) {
            let mut batches = batches.iter();
            let mut consume = |babies: &[Pair]| {
                let rows = batches.next().expect("the batches follow the tree");
                run.inner_sums(babies, rows, &mut sums);
            };
            let all_of = |input: &&Pair| run.baby_steps(input, |_| unreachable!("a bundle fits"));
            let last = match bundle {
                [input] => run.baby_steps(input, &mut consume),
                _ => parallel::map(bundle, all_of)
                    .into_iter()
                    .flatten()
                    .collect(),
            };
            consume(&last);
        }
        let finish = |sums: &mut [Option<Pair>]| {
            inputs[0]
                .with_pair(run.fold(run.giant_steps(sums)), scale)
                .with_facts(facts.clone())
        };
        Ok(parallel::map(sums.chunks_mut(nodes), finish))
    }

    /// What the facts of its results follow from, for inputs at this level. An unchecked map has none.
    fn mapping(&self, level: usize) -> Option<Mapping> {
        let gain = self.gain?;
        let model = self.engine.model(level);
        let steps = self.steps;
        let runs = 1 << steps.folds;
        Some(Mapping {
            gain,
            moves: self.moves,
            terms: (self.schedule.routes.len() * self.inputs * runs) as f64,
            scale: self.scale,
            baby_noise: steps.baby_noise(model, 0.0, self.options.hoisting),
            giant_noise: steps.giant_noise(model, runs),
            layouts: self.layouts.clone(),
        })
    }

    /// Checks the operands, and gives the scale of the results.
    fn admit(&self, inputs: &[&Ciphertext], keys: &EvaluationKeys) -> Result<f64> {
        let given = inputs.len();
        let needed = self.inputs;
        if given != needed {
            return Err(Error::Invalid(format!(
                "this map takes {needed} ciphertexts, not {given}"
            )));
        }
        let first = inputs[0];
        self.engine.check_same(first.engine(), "the ciphertext")?;
        for input in inputs {
            first.check_compatible(input)?;
            if input.scale() != first.scale() {
                return Err(Error::Mismatch(
                    "the inputs of a map must have one scale".into(),
                ));
            }
        }
        keys.check_suit(first)?;
        self.schedule
            .automorphisms()
            .try_for_each(|map| keys.automorphism(map).map(drop))?;
        match self.options.scale {
            Some(scale) if (first.scale() * scale).is_normal() => Ok(first.scale() * scale),
            _ => first.product_scale(self.scale),
        }
    }
}

struct Run<'a> {
    map: &'a LinearMap,
    keys: &'a EvaluationKeys,
    /// That of the inputs.
    level: usize,
    /// Whether pairs stay modulo QP until the end.
    raised: bool,
}

/// A ciphertext that is ready for key switches: its raised body, and the digits of its mask.
struct Source(Poly<Values>, Digits);

impl Run<'_> {
    fn source(&self, [body, mask]: &Pair) -> Source {
        let engine = &self.map.engine;
        let special = self.map.engine.special();
        if (body.basis() & special).is_empty() {
            Source(body.multiplied_by_primes(special), engine.digits(mask))
        } else {
            Source(
                body.clone(),
                engine.digits(&mask.divided_by_primes(special)),
            )
        }
    }

    fn step(&self, Source(body, digits): &Source, map: Automorphism) -> Pair {
        let key = self
            .keys
            .automorphism(map)
            .ok()
            .flatten()
            .expect("the keys were checked");
        if self.raised {
            key.switch_raised(body, digits)
        } else {
            key.switch_and_lower(body, digits)
        }
    }

    /// Makes the baby steps breadth first. It returns the last batch, and `consume` gets the others.
    fn baby_steps(&self, input: &Pair, mut consume: impl FnMut(&[Pair])) -> Vec<Pair> {
        let nodes = &self.map.schedule.babies.nodes;
        let special = self.map.engine.special();
        let raise = |part: &Poly<Values>| {
            if self.raised {
                part.multiplied_by_primes(special)
            } else {
                part.clone()
            }
        };
        let mut batch = vec![input.each_ref().map(raise)];
        let mut parents = VecDeque::from([(0, input.clone())]);
        while let Some((parent, pair)) = parents.pop_front() {
            let children: Vec<usize> = nodes[parent].children.values().copied().collect();
            let hoists = self.map.options.hoisting != Hoisting::None && !children.is_empty();
            let hoisted = hoists.then(|| self.source(&pair));
            let image = |&child: &usize| match &hoisted {
                Some(source) => self.step(source, nodes[child].edge),
                None => self.step(&self.source(&pair), nodes[child].edge),
            };
            let mut waiting = &children[..];
            while !waiting.is_empty() {
                if batch.len() == MOST_PAIRS {
                    consume(&batch);
                    batch.clear();
                }
                let start = batch.len();
                let (now, later) = waiting.split_at(waiting.len().min(MOST_PAIRS - start));
                waiting = later;
                batch.extend(parallel::map(now, image));
                let inner = now
                    .iter()
                    .zip(&batch[start..])
                    .filter(|&(&child, _)| !nodes[child].children.is_empty());
                parents.extend(inner.map(|(&child, pair)| (child, pair.clone())));
            }
        }
        batch
    }

    fn zero(&self) -> Pair {
        [0; 2].map(|_| Poly::zero(self.map.engine.ring(), self.map.basis(self.level)))
    }

    fn inner_sums(&self, babies: &[Pair], rows: &[Row], sums: &mut [Option<Pair>]) {
        // Constants that are not cached are transformed a few rows at a time.
        let share = if self.map.options.cached {
            rows.len().max(1)
        } else {
            parallel::threads()
        };
        for rows in rows.chunks(share) {
            let transform = |row: &Row| match &row.constants {
                Constants::Cached(_) => None,
                Constants::Coefficients(plaintexts) => Some(self.map.transform(plaintexts)),
            };
            let fresh: Vec<Option<Factors>> = parallel::map(rows, transform);
            let mut sums = sums.iter_mut().enumerate();
            let tasks = rows.iter().zip(&fresh).map(|(row, fresh)| {
                let (_, sum) = sums
                    .find(|&(index, _)| index == row.sum)
                    .expect("rows are in order");
                let factors = match &row.constants {
                    Constants::Cached(factors) => factors,
                    Constants::Coefficients(_) => fresh.as_ref().expect("it was just transformed"),
                };
                (factors, sum.get_or_insert_with(|| self.zero()))
            });
            add_inner_sums(babies, self.map.basis(self.map.level), tasks);
            fresh
                .into_iter()
                .flatten()
                .for_each(|factors| factors.recycle(self.map.engine.ring()));
        }
    }

    /// Moves every partial sum of one output to the root. Along a chain, this is Horner's rule.
    fn giant_steps(&self, sums: &mut [Option<Pair>]) -> Pair {
        let tree = &self.map.schedule.giants;
        let parents = tree.parent_of_each();
        for layer in tree.layers() {
            // A few at a time, so that each image is added while it is in cache.
            for nodes in layer.chunks(4 * parallel::threads()) {
                let taken: Vec<_> = nodes
                    .iter()
                    .filter_map(|&node| Some((node, sums[node].take()?)))
                    .collect();
                let image = |(node, sum): (usize, Pair)| match tree.nodes[node].edge {
                    Automorphism::IDENTITY => (node, sum),
                    edge => (node, self.step(&self.source(&sum), edge)),
                };
                for (node, image) in parallel::map(taken, image) {
                    match &mut sums[parents[node]] {
                        Some(sum) => add(sum, &image),
                        empty => *empty = Some(image),
                    }
                }
            }
        }
        sums[0].take().unwrap_or_else(|| self.zero())
    }

    fn fold(&self, mut total: Pair) -> Pair {
        for &map in &self.map.schedule.folds {
            let image = self.step(&self.source(&total), map);
            add(&mut total, &image);
        }
        if self.raised {
            self.map.engine.lower(&total)
        } else {
            total
        }
    }
}

fn add(sum: &mut Pair, addend: &Pair) {
    sum.iter_mut()
        .zip(addend)
        .for_each(|(sum, addend)| sum.add(1.0, addend));
}
