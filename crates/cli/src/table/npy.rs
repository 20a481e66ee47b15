//! numpy's format for one array.

use std::borrow::Borrow;
use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result, bail};
use cipherblas::ndarray::ArrayD;
use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use super::binary::{Element, Layout, Stored};

/// numpy reads no longer header either.
const HEADER_BYTES: u64 = 10_000;

pub fn open<R: Read + Seek>(mut input: R) -> Result<Stored<R>> {
    let (layout, start) = read_header(&mut input)?;
    layout.check_size(input.seek(SeekFrom::End(0))?.saturating_sub(start))?;
    Ok(Stored { input, start, layout })
}

/// Reads up to the data, and gives the number of bytes before it.
pub fn read_header(input: impl Read) -> Result<(Layout, u64)> {
    let mut input = input.take(HEADER_BYTES);
    // The parser's message quotes the bytes, which in a damaged file may be data.
    let header =
        NpyHeader::from_reader(&mut input).ok().context("this is not a whole .npy file")?;
    let DType::Plain(stored) = header.dtype() else {
        bail!("the array has named fields; save a plain array of numbers");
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
        shape: header.shape().iter().map(|&len| len.try_into()).collect::<Result<_, _>>()?,
    };
    Ok((layout, HEADER_BYTES - input.limit()))
}

pub fn write<T: AutoSerialize + Copy>(
    shape: &[usize],
    blocks: impl IntoIterator<Item = Result<impl Borrow<ArrayD<T>>>>,
    writer: &mut dyn Write,
) -> Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
    let mut npy =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(writer).begin_nd()?;
    for block in blocks {
        npy.extend(block?.borrow().iter().copied())?;
    }
    Ok(npy.finish()?)
}
