//! The safetensors format: a length, a JSON index, and then the tensors' bytes.

use std::io::{BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use cipherblas_formula::names::quoted;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::binary::{Element, Layout, Stored, check_size};
use super::tensors::Wanted;

/// An entry takes about 130 bytes, so this is room for 30,000 tensors.
const INDEX_BYTES: u64 = 4_000_000;
const DAMAGED: &str = "this is not a whole .safetensors file";

/// The index, and where the tensors' bytes start.
fn read_index(mut input: impl Read + Seek) -> Result<(Metadata, u64)> {
    let mut length = [0; 8];
    input.read_exact(&mut length).context(DAMAGED)?;
    let length = u64::from_le_bytes(length);
    ensure!(
        length <= INDEX_BYTES,
        "{DAMAGED}, or its index passes the limit of {INDEX_BYTES} bytes"
    );
    // Deserialising checks that the shapes and offsets agree.
    let index: Metadata =
        serde_json::from_reader(BufReader::new((&mut input).take(length))).context(DAMAGED)?;
    let data = input
        .seek(SeekFrom::End(0))?
        .checked_sub(8 + length)
        .context(DAMAGED)?;
    check_size(data, index.data_len() as u64)?;
    Ok((index, 8 + length))
}

pub fn names(input: impl Read + Seek) -> Result<Vec<String>> {
    read_index(input).map(|(index, _)| index.offset_keys())
}

/// Finds one tensor, and reads only the index.
pub fn open<R: Read + Seek>(mut input: R, wanted: Wanted) -> Result<Stored<R>> {
    let (index, data_start) = read_index(&mut input)?;
    let name = wanted.choose(index.offset_keys())?;
    let tensor = index.info(&name).context(DAMAGED)?;
    let element = match tensor.dtype {
        Dtype::F64 => Element::F64,
        Dtype::F32 => Element::F32,
        Dtype::F16 => Element::F16,
        Dtype::BF16 => Element::Bf16,
        Dtype::I64 => Element::I64,
        Dtype::I32 => Element::I32,
        Dtype::I16 => Element::I16,
        Dtype::I8 => Element::I8,
        Dtype::U64 => Element::U64,
        Dtype::U32 => Element::U32,
        Dtype::U16 => Element::U16,
        Dtype::U8 => Element::U8,
        Dtype::BOOL => Element::Bool,
        other => bail!(
            "{} has the element type {other}, which is not supported; save floats of 16 to 64 bits, or integers",
            quoted(&name)
        ),
    };
    let layout = Layout {
        element,
        big_endian: false,
        fortran: false,
        shape: tensor.shape.clone(),
    };
    Ok(Stored {
        input,
        start: data_start + tensor.data_offsets.0 as u64,
        layout,
    })
}
