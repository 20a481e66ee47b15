//! Reading one file's row blocks in turn.

use std::fmt::Display;
use std::io;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Reader};
use cipherblas_base::{Error, Result};

use super::head::Head;
use crate::ciphertext::Ciphertext;
use crate::keys;
use crate::plan::Plan;
use crate::survey::Survey;

/// The row blocks of one file or stream, in order. An ordinary ciphertext is one block.
///
/// The source must end where its last block does. One that ends sooner is refused, even between
/// two blocks. Nothing follows an error.
#[derive(Debug)]
pub struct BlockReader<R> {
    pub(super) plan: Plan,
    pub(super) label: String,
    pub(super) head: Head,
    pub(super) survey: Arc<Survey>,
    rows: u64,
    source: R,
    /// What was read of the first block to learn the head, until that block is loaded.
    opening: Vec<u8>,
    remaining: Range<usize>,
}

/// Keeps a copy of what is read.
struct Recorder<R>(R, Vec<u8>);

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.extend(&buffer[..len]);
        Ok(len)
    }
}

impl<R: Read> BlockReader<R> {
    /// Reads as far as the first block's description. Errors call the source by `label`.
    pub fn new(plan: &Plan, label: impl Display, source: R) -> Result<Self> {
        let label = label.to_string();
        let mut recorder = Recorder(source, Vec::new());
        let head = read_head(plan, &mut recorder).map_err(|error| error.labelled(&label))?;
        let rows = plan.rows(head.description.operand.as_deref(), &head.shape);
        let rows = rows.map_err(|error| error.labelled(&label))?;
        let Recorder(source, opening) = recorder;
        let remaining = head.place.part();
        let survey = Arc::new(Survey::new(remaining.len()));
        Ok(Self {
            plan: plan.clone(),
            label,
            head,
            survey,
            rows,
            source,
            opening,
            remaining,
        })
    }

    /// The name of the operand that this encrypts, or `None` for a result.
    pub fn operand(&self) -> Option<&str> {
        self.head.description.operand.as_deref()
    }

    /// The shape of the whole table, even if this is a part of it.
    pub fn shape(&self) -> &[usize] {
        &self.head.shape
    }

    /// The [rows](Ciphertext::rows) of the whole table. They are known before any data is read.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The length of the largest block along the first axis.
    #[doc(hidden)]
    pub fn block_rows(&self) -> usize {
        let first = &self.head.description;
        if first.extras.whole_rows.is_some() {
            first.shape[0]
        } else {
            self.head.place.block_rows
        }
    }

    /// The number of row blocks in the whole table.
    pub fn total(&self) -> usize {
        self.head.place.count()
    }

    /// The names of the last axis, or none.
    pub fn columns(&self) -> &[String] {
        &self.head.description.columns
    }

    fn load(&mut self, index: usize) -> Result<Ciphertext> {
        let opening = std::mem::take(&mut self.opening);
        let mut reader = Reader::new(opening.chain(&mut self.source))?;
        let description = self.head.expect(&mut reader, index)?;
        let mut block = Ciphertext::read_rest(&self.plan, &mut reader, description)?;
        if block.operand().is_none() {
            block.survey = Some((index, self.survey.clone()));
        }
        if index + 1 == self.head.place.part().end
            && io::copy(&mut (&mut self.source).take(1), &mut io::sink())? > 0
        {
            return Err(Error::trailing_bytes());
        }
        Ok(block)
    }
}

impl<R: Read + Seek> BlockReader<R> {
    /// The bytes that each row block of an unread file takes in it, for
    /// [`InputBlock::read_from`](crate::InputBlock::read_from). No block's data is read.
    ///
    /// # Errors
    ///
    /// It refuses a file that is truncated or too long, or whose blocks are out of place.
    #[doc(hidden)]
    pub fn spans(mut self) -> Result<Vec<Range<u64>>> {
        self.find_spans()
            .map_err(|error| error.labelled(&self.label))
    }

    /// Narrows an unread file to `blocks`. It reads every description, so that a truncated file
    /// is refused by all who share it, and seeks over the data.
    pub(super) fn select(&mut self, blocks: &Range<usize>) -> Result<()> {
        let mut attempt = || -> Result<u64> {
            let start = self.find_spans()?[blocks.start - self.head.place.part().start].start;
            Ok(self.source.seek(SeekFrom::Start(start))?)
        };
        attempt().map_err(|error| error.labelled(&self.label))?;
        self.remaining = blocks.clone();
        Ok(())
    }

    fn find_spans(&mut self) -> Result<Vec<Range<u64>>> {
        let read = std::mem::take(&mut self.opening).len() as u64;
        let mut offset = self.source.stream_position()?.saturating_sub(read);
        let end = self.source.seek(SeekFrom::End(0))?;
        let mut spans = Vec::new();
        for index in self.head.place.part() {
            let start = self.source.seek(SeekFrom::Start(offset))?;
            let description = self
                .head
                .expect(&mut Reader::new(&mut self.source)?, index)?;
            offset += self
                .plan
                .stored_bytes(&description)
                .map_err(Error::malformed)?;
            if offset > end {
                return Err(Error::Damaged(format!(
                    "the file is truncated in row block {index}; copy or make it again"
                )));
            }
            spans.push(start..offset);
        }
        if offset < end {
            Err(Error::trailing_bytes())
        } else {
            Ok(spans)
        }
    }
}

impl<R: Read> Iterator for BlockReader<R> {
    type Item = Result<Ciphertext>;

    fn next(&mut self) -> Option<Self::Item> {
        let index = self.remaining.next()?;
        Some(self.load(index).map_err(|error| {
            self.remaining = 0..0;
            error.labelled(&self.label)
        }))
    }
}

fn read_head(plan: &Plan, source: impl Read) -> Result<Head> {
    let head = Head::first(&mut keys::open(plan, source, FileKind::Ciphertext)?)?;
    let operand = head.description.operand.as_deref();
    // The limits, and so the bound's union over entries, apply to the whole table.
    match operand {
        Some(name) => plan
            .source()
            .statement
            .find(name)
            .and_then(|index| plan.source().check_shape(index, &head.shape)),
        None => plan
            .source()
            .check_result(head.description.extras.reply, &head.shape),
    }
    .map_err(Error::in_a_file)?;
    if head.place.count() > 1 && operand.is_some_and(|name| !plan.is_row_wise(name)) {
        return Err(Error::malformed(
            "the plan does not take this operand in row blocks",
        ));
    }
    Ok(head)
}
