//! Moves entries between ciphertexts of their own and the coefficients of shared ones.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Norms, View, first};
use cipherblas_ir::{Key, Span};
use cipherblas_rlwe_matmul::bicyclic::Operand;
use cipherblas_rlwe_matmul::blas::primes::constants;
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

use super::arrays::{map, table};
use super::placement::{self, check_spans};
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Errors, Home, Live, Produced, Table, Type};

/// Packs a table with a ciphertext for each entry into coefficients, under these spans.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pack(pub Vec<Span>);

/// Gives each entry of a packed table a ciphertext, with that entry as its constant.
#[derive(Serialize, Deserialize)]
pub struct Unpack;

/// Puts the constant of each ciphertext into all its slots, where it can be multiplied.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spread;

/// The only argument of an op, with the shape of its node.
fn argument<'a, 'b>(site: &Site<'b>, args: &[&'a Type]) -> Result<(&'a Table, &'b [usize])> {
    let [arg] = arguments(args)?;
    let from = arg.table()?;
    Ok((from, site.source.graph[from.node].shape()))
}

/// The errors of a table once key switches have added this `deviation` in the ring. Equal ciphertexts get equal noise.
fn noisier(from: &Table, shape: &[usize], deviation: f64) -> Errors {
    let mut errors = from.errors.clone();
    match &mut errors {
        Errors::Real(errors) => {
            errors.noise = errors
                .noise
                .plus(&Norms::uniform(shape, deviation / from.scale))
        }
        Errors::Exact(own) => *own += deviation,
    }
    errors
}

/// The keys for packing this many values.
fn keys(site: &Site, count: usize) -> Result<Vec<Key>> {
    let maps = constants::automorphisms(site.ring()?.cube, count)?;
    Ok(maps
        .into_iter()
        .map(|map| Key::Automorphism(map.exponent()))
        .collect())
}

impl Operation for Pack {
    const NAME: &'static str = "pack";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let (from, shape) = argument(site, args)?;
        check_spans(site, &self.0)?;
        require(from.spans == Span::one_each(shape) && Span::are_whole(&self.0, shape))?;
        let count = Span::slots(&self.0);
        require(self.0.iter().map(|span| span.width).sum::<u32>() == count.ilog2())?;
        let model = site.ring()?.model_at(from.depth);
        // A deviation is √2 times that of an entry under CKKS, and √N times that of a coefficient under BFV.
        let gain = if site.source.computes_integers() {
            model.degree()
        } else {
            2.0
        }
        .sqrt();
        let packed = Table {
            spans: self.0.clone(),
            clean: first(shape.len()),
            errors: noisier(
                from,
                shape,
                gain * constants::packing_deviation(&model, count),
            ),
            home: Home::Coefficients,
            ..from.clone()
        };
        let switches = packed.ciphertexts() * (count - 1) as f64;
        let mut outcome = placement::outcome(site, packed, self)?;
        outcome.keys = keys(site, count)?;
        outcome.note.detail = format!("{switches} key switches");
        Ok(outcome)
    }
}

impl Run for Pack {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let from = args[0].table();
        let counts = Vec::from_iter(self.0.iter().map(|span| span.count));
        let packed = table(&counts, |place| {
            let value = |number: usize| {
                let axes = self.0.iter().zip(from.shape()).zip(place);
                let entry: Option<Vec<_>> = axes
                    .map(|((span, &len), &place)| span.entry(len, place, number))
                    .collect();
                entry.map(|entry| from[&entry[..]].ciphertext()).transpose()
            };
            let values = (0..Span::slots(&self.0))
                .map(value)
                .collect::<Result<Vec<_>>>()?;
            at.progress.advance(0)?;
            constants::pack(&values, &at.bundle().evaluation).map(Operand::from)
        });
        Ok(Live::Table(packed?).into())
    }
}

/// A ciphertext for each entry of an array of this `shape`, which is `packed` under these `spans`.
pub(super) fn unpacked(
    packed: &ArrayD<Operand>,
    spans: &[Span],
    shape: &[usize],
) -> Result<ArrayD<Operand>> {
    table(shape, |entry| {
        let place = Vec::from_iter(entry.iter().zip(spans).map(|(at, span)| at % span.count));
        let number: usize = entry
            .iter()
            .zip(spans)
            .map(|(at, span)| (at / span.count) << span.shift)
            .sum();
        let ciphertext = packed[&place[..]].ciphertext()?;
        let stride = ciphertext.engine().params().degree() / Span::slots(spans);
        constants::unpack(ciphertext, number * stride).map(Operand::from)
    })
}

impl Operation for Unpack {
    const NAME: &'static str = "unpack";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let (from, shape) = argument(site, args)?;
        require(from.home == Home::Coefficients && Span::are_whole(&from.spans, shape))?;
        let unpacking = Unpacking {
            spans: from.spans.clone(),
            shape: shape.into(),
        };
        placement::outcome(
            site,
            Table {
                spans: Span::one_each(shape),
                ..from.clone()
            },
            unpacking,
        )
    }
}

#[derive(Clone)]
struct Unpacking {
    spans: Vec<Span>,
    shape: Vec<usize>,
}

impl Run for Unpacking {
    fn run<'a>(&'a self, args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        Ok(Live::Table(unpacked(args[0].table(), &self.spans, &self.shape)?).into())
    }
}

impl Operation for Spread {
    const NAME: &'static str = "spread";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let (from, shape) = argument(site, args)?;
        require(from.home == Home::Coefficients && from.spans == Span::one_each(shape))?;
        let ring = site.ring()?;
        let errors = noisier(
            from,
            shape,
            constants::spreading_deviation(&ring.model_at(from.depth)),
        );
        let mut outcome = placement::outcome(
            site,
            Table {
                errors,
                home: Home::Slots,
                ..from.clone()
            },
            self,
        )?;
        outcome.keys = keys(site, ring.params.degree())?;
        outcome.note.detail = format!(
            "{} key switches",
            from.ciphertexts() * outcome.keys.len() as f64
        );
        Ok(outcome)
    }
}

impl Run for Spread {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let counts = args[0].table().shape();
        map(
            &args[0],
            &View::whole(0, counts.len()),
            counts,
            &|own, _| {
                at.progress.advance(0)?;
                constants::spread(own, &at.bundle().evaluation)
            },
        )
    }
}
