//! numpy's format for one array.

use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result, bail, ensure};
use cipherblas::ndarray::ArrayD;
use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use super::binary::{Element, Layout, Stored};
use super::result::{Blocks, Rows};

/// The first bytes of every `.npy` file.
pub const MAGIC: &[u8] = b"\x93NUMPY";
/// numpy reads no longer header either.
const HEADER_BYTES: usize = 10_000;
/// Where the header's text starts. After the magic number come 2 bytes of version, and then the
/// text's length, in 2 bytes under version 1 and in 4 under later ones.
const TEXT_START_V1: usize = MAGIC.len() + 2 + 2;
const TEXT_START: usize = MAGIC.len() + 2 + 4;
const DAMAGED: &str = "this is not a whole .npy file";
const MIXED_BLOCKS: &str =
    "rows were skipped in only some blocks of these integers; write the result as CSV";
const NAMED_FIELDS: &str = "the array has named fields; save a plain array of numbers";

pub fn open<R: Read + Seek>(mut input: R) -> Result<Stored<R>> {
    let (layout, start) = read_header(&mut input)?;
    layout.check_size(input.seek(SeekFrom::End(0))?.saturating_sub(start))?;
    Ok(Stored {
        input,
        start,
        layout,
    })
}

/// Reads up to the data, and gives the number of bytes before it.
pub fn read_header(input: impl Read) -> Result<(Layout, u64)> {
    let (bytes, text_start) = header_bytes(input).context(DAMAGED)?;
    // The parser takes exponential time on nested brackets. A plain array has { and ( once each.
    let text = &bytes[text_start..];
    ensure!(!text.contains(&b'['), NAMED_FIELDS);
    ensure!(
        text.iter().filter(|byte| b"{(".contains(byte)).count() == 2,
        DAMAGED
    );
    let header = str::from_utf8(text).ok().and_then(parse).context(DAMAGED)?;
    let DType::Plain(stored) = header.dtype() else {
        bail!(NAMED_FIELDS)
    };
    let element = match (stored.type_char(), stored.num_bytes()) {
        (TypeChar::Float, Some(8)) => Element::F64,
        (TypeChar::Float, Some(4)) => Element::F32,
        (TypeChar::Float, Some(2)) => Element::F16,
        (TypeChar::Int, Some(8)) => Element::I64,
        (TypeChar::Int, Some(4)) => Element::I32,
        (TypeChar::Int, Some(2)) => Element::I16,
        (TypeChar::Int, Some(1)) => Element::I8,
        (TypeChar::Uint, Some(8)) => Element::U64,
        (TypeChar::Uint, Some(4)) => Element::U32,
        (TypeChar::Uint, Some(2)) => Element::U16,
        (TypeChar::Uint, Some(1)) => Element::U8,
        (TypeChar::Bool, Some(1)) => Element::Bool,
        _ => bail!(
            "the element type {stored} is not supported; save floats or integers of up to 64 bits"
        ),
    };
    let layout = Layout {
        element,
        big_endian: stored.endianness() == Endianness::Big,
        fortran: header.order() == Order::Fortran,
        shape: header
            .shape()
            .iter()
            .map(|&len| len.try_into())
            .collect::<Result<_, _>>()?,
    };
    Ok((layout, bytes.len() as u64))
}

/// Parses a header's text. The parser's own message quotes the bytes, which in a damaged file may
/// be data, so it is dropped.
fn parse(text: &str) -> Option<NpyHeader> {
    let text = with_byte_order(&without_long_suffixes(text))?;
    let len = u32::try_from(text.len()).ok()?.to_le_bytes();
    NpyHeader::from_reader(&[MAGIC, &[2, 0], &len[..], text.as_bytes()].concat()[..]).ok()
}

/// Python 2 wrote a shape as `(2L, 3L)`.
fn without_long_suffixes(text: &str) -> String {
    let previous = std::iter::once(' ').chain(text.chars());
    let kept = text
        .chars()
        .zip(previous)
        .filter(|&(c, previous)| c != 'L' || !previous.is_ascii_digit());
    kept.map(|(c, _)| c).collect()
}

/// numpy reads the types `i8`, `=i8` and `|i8` in the processor's own byte order.
fn with_byte_order(text: &str) -> Option<String> {
    let key = text.find("descr")?;
    let colon = key + text[key..].find(':')?;
    let (before, element) = text.split_at(colon + text[colon..].find(['\'', '"'])? + 1);
    if element.starts_with(['<', '>']) {
        return Some(text.into());
    }
    let native = if cfg!(target_endian = "big") {
        '>'
    } else {
        '<'
    };
    Some(format!(
        "{before}{native}{}",
        element.strip_prefix(['=', '|']).unwrap_or(element)
    ))
}

/// Reads the magic number, the version, the length of the text, and the text. Gives all these
/// bytes, and the place of the text among them.
fn header_bytes(mut input: impl Read) -> Option<(Vec<u8>, usize)> {
    let mut bytes = vec![0; TEXT_START];
    input.read_exact(&mut bytes).ok()?;
    let len = u32::from_le_bytes(*bytes.last_chunk()?) as usize;
    let (text_start, len) = match bytes.strip_prefix(MAGIC)? {
        [1, 0, ..] => (TEXT_START_V1, len & 0xffff),
        [2 | 3, 0, ..] => (TEXT_START, len),
        _ => return None,
    };
    let end = text_start.checked_add(len)?;
    if !(TEXT_START..=HEADER_BYTES).contains(&end) {
        return None;
    }
    bytes.resize(end, 0);
    input.read_exact(&mut bytes[TEXT_START..]).ok()?;
    Some((bytes, text_start))
}

/// Writes integers as `i64` and truth values as `bool`, unless they may be NaN.
pub fn write(shape: &[usize], blocks: Blocks, writer: &mut dyn Write) -> Result<()> {
    let mut blocks = blocks.peekable();
    if matches!(blocks.peek(), Some(Ok(Rows::Integer(_)))) {
        let integers = blocks.map(|block| match block? {
            Rows::Integer(values) => Ok(values),
            _ => bail!(MIXED_BLOCKS),
        });
        return write_as(shape, integers, writer);
    }
    if matches!(blocks.peek(), Some(Ok(Rows::Boolean(_)))) {
        let booleans = blocks.map(|block| match block? {
            Rows::Boolean(values) => Ok(values),
            _ => bail!(MIXED_BLOCKS),
        });
        return write_as(shape, booleans, writer);
    }
    let reals = blocks.map(|block| match block? {
        Rows::Real(values) | Rows::IntegerOrNan(values) => Ok(values),
        _ => bail!(MIXED_BLOCKS),
    });
    write_as(shape, reals, writer)
}

fn write_as<T: AutoSerialize + Copy>(
    shape: &[usize],
    blocks: impl Iterator<Item = Result<ArrayD<T>>>,
    writer: &mut dyn Write,
) -> Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
    let mut npy = npyz::WriteOptions::new()
        .default_dtype()
        .shape(&shape)
        .writer(writer)
        .begin_nd()?;
    for block in blocks {
        npy.extend(block?.iter().copied())?;
    }
    Ok(npy.finish()?)
}
