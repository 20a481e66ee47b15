//! Evaluating block by block.

use std::io::{Read, Seek};
use std::ops::Range;

use cipherblas_base::container::FileKind;
use cipherblas_base::{Error, Fingerprint, Result};

use super::reader::BlockReader;
use crate::ciphertext::Ciphertext;
use crate::description::Description;
use crate::keys::{self, PublicKeys};
use crate::place::Place;
use crate::plan::Plan;
use crate::server::Server;

/// The encrypted operands of one evaluation, a row block at a time. Those that are not cut are
/// read once, and go with every block. [`Cut`](crate::Cut) has an example.
#[derive(Debug)]
pub struct InputBlocks<R> {
    cut: Vec<BlockReader<R>>,
    whole: Vec<Ciphertext>,
    /// That of the result.
    place: Place,
    remaining: Range<usize>,
}

/// What [`Server::eval_block`] needs for one row block of the result.
#[derive(Clone, Debug)]
pub struct InputBlock {
    inputs: Vec<Ciphertext>,
    place: Option<Place>,
}

impl InputBlock {
    /// Loads row block `index` of an evaluation from one [span](BlockReader::spans) of each encrypted
    /// operand's file. So a worker needs no other part of a tall table.
    ///
    /// # Errors
    ///
    /// It refuses what [`Ciphertext::read_from`] does, and spans that are not of this row block.
    #[doc(hidden)]
    pub fn read_from(
        plan: &Plan,
        index: usize,
        spans: impl IntoIterator<Item = impl Read>,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        for span in spans {
            let mut reader = keys::open(plan, span, FileKind::Ciphertext)?;
            let description = Description::read_from(&mut reader)?;
            inputs.push(Ciphertext::read_rest(plan, &mut reader, description)?);
        }
        inputs.sort_by(|one, other| one.operand().cmp(&other.operand()));
        let places = Vec::from_iter(inputs.iter().filter_map(|input| input.description.place));
        let tables = Vec::from_iter(places.iter().flat_map(|place| place.table));
        let table = *Fingerprint::of(&tables).as_bytes();
        let place = places.first().map(|first| first.of_table(table).at(index));
        if places.iter().any(|own| Some(own.of_table(table)) != place) {
            return Err(Error::Mismatch(format!(
                "the operands do not share row block {index}; give them as many rows each"
            )));
        }
        Ok(Self { inputs, place })
    }
}

impl<R: Read> InputBlocks<R> {
    /// Takes an unread reader for each encrypted operand, in any order.
    ///
    /// # Errors
    ///
    /// It refuses operands whose row blocks are not cut alike.
    pub fn new(operands: impl IntoIterator<Item = BlockReader<R>>) -> Result<Self> {
        let mut operands = Vec::from_iter(operands);
        operands.sort_by(|one, other| one.operand().cmp(&other.operand()));
        check_cut_alike(&operands)?;
        let tables = Vec::from_iter(operands.iter().flat_map(|operand| operand.head.place.table));
        let table = *Fingerprint::of(&tables).as_bytes();
        let (cut, whole): (Vec<_>, Vec<_>) = operands
            .into_iter()
            .partition(|operand| operand.head.place.count() > 1);
        let (rows, block_rows) = cut.first().map_or((1, 1), |reader| {
            (reader.head.place.rows, reader.head.place.block_rows)
        });
        let place = Place::new(table, rows, block_rows);
        let whole = whole.into_iter().flatten().collect::<Result<_>>()?;
        Ok(Self {
            cut,
            whole,
            place,
            remaining: place.part(),
        })
    }

    /// The number of row blocks in the whole result.
    pub fn total(&self) -> usize {
        self.place.count()
    }

    /// The row blocks that this gives in all.
    pub fn part(&self) -> Range<usize> {
        self.place.part()
    }
}

impl<R: Read + Seek> InputBlocks<R> {
    /// Like [`new`](Self::new), but gives only `blocks`, so that several servers can share the
    /// work. The range may reach past the last block. [`Parts`](crate::Parts) joins the results.
    ///
    /// `version` stands for the plain operands: parts join only if they agree on it. The client
    /// sees a hash of it, and could test guesses. So for secret operands, give a release number, or
    /// their hash under a key that only the servers have.
    pub fn share(
        operands: impl IntoIterator<Item = BlockReader<R>>,
        blocks: Range<usize>,
        version: &[u8],
    ) -> Result<Self> {
        let mut inputs = Self::new(operands)?;
        let total = inputs.total();
        let place = &mut inputs.place;
        let blocks = blocks.start..blocks.end.min(total);
        if blocks.is_empty() {
            return Err(Error::Invalid(format!(
                "the range has none of the input's row blocks, which are 0..{total}"
            )));
        }
        inputs
            .cut
            .iter_mut()
            .try_for_each(|operand| operand.select(&blocks))?;
        if blocks.len() < total {
            place.table = *Fingerprint::of(&[&place.table, version].concat()).as_bytes();
        }
        inputs.place = place.within(&blocks);
        inputs.remaining = blocks;
        Ok(inputs)
    }
}

fn check_cut_alike(operands: &[BlockReader<impl Read>]) -> Result<()> {
    if let Some(result) = operands.iter().find(|operand| operand.operand().is_none()) {
        return Err(Error::Mismatch(format!(
            "{} holds a result, not an operand",
            result.label
        )));
    }
    let mut row_wise = operands.iter().filter(|operand| {
        operand
            .operand()
            .is_some_and(|name| operand.plan.is_row_wise(name))
    });
    let Some(first) = row_wise.next() else {
        return Ok(());
    };
    for other in row_wise {
        let one = &first.label;
        let two = &other.label;
        let a = first.head.place;
        let b = other.head.place;
        if a.rows != b.rows {
            return Err(Error::Invalid(format!(
                "shape mismatch: {one} has {} rows, but {two} has {}; the formula needs as many in each",
                a.rows, b.rows
            )));
        }
        if a.block_rows != b.block_rows {
            return Err(Error::Mismatch(format!(
                "{one} has row blocks of {} rows, but {two} of {}; encrypt both in the same way",
                a.block_rows, b.block_rows
            )));
        }
    }
    Ok(())
}

impl<R: Read> Iterator for InputBlocks<R> {
    type Item = Result<InputBlock>;

    fn next(&mut self) -> Option<Self::Item> {
        let place = self.place.at(self.remaining.next()?).stored();
        let rows = self.cut.iter_mut().filter_map(Iterator::next);
        let inputs: Result<_> = rows.chain(self.whole.iter().cloned().map(Ok)).collect();
        if inputs.is_err() {
            self.remaining = 0..0;
        }
        Some(inputs.map(|inputs| InputBlock { inputs, place }))
    }
}

impl Server {
    /// Computes one row block of the result. Write each after the one before it.
    pub fn eval_block(&self, keys: &PublicKeys, block: &InputBlock) -> Result<Ciphertext> {
        Ok(self.eval(keys, &block.inputs)?.at(block.place))
    }

    /// Computes one row block of [every reply](Self::eval_all). A plan with several replies has only one block.
    #[doc(hidden)]
    pub fn eval_block_all(&self, keys: &PublicKeys, block: &InputBlock) -> Result<Vec<Ciphertext>> {
        let replies = self.eval_all(keys, &block.inputs)?;
        Ok(replies
            .into_iter()
            .map(|reply| reply.at(block.place))
            .collect())
    }
}
