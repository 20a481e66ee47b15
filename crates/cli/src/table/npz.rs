//! numpy's zip archives of `.npy` files.

use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result, ensure};
use cipherblas::Limits;
use cipherblas::ndarray::ArrayD;
use cipherblas_formula::names::quoted;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::binary::Layout;
use super::npy;
use super::result::Rows;
use super::size::{check_entries, check_memory};
use super::tensors::Wanted;

/// The first bytes of a zip archive.
pub const MAGIC: &[u8] = b"PK\x03\x04";

/// An array may have this many entries however well it is compressed: a sparse 8192×8192 matrix.
const FREE_ENTRIES: u64 = 1 << 26;
/// A larger one may have this many for each byte that it takes in the archive.
const ENTRIES_PER_BYTE: u64 = 16;

fn open<R: Read + Seek>(input: R) -> Result<(ZipArchive<BufReader<R>>, Vec<String>)> {
    let archive =
        ZipArchive::new(BufReader::new(input)).context("this is not a whole .npz file")?;
    let names = archive
        .file_names()
        .filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.into()))
        .collect();
    Ok((archive, names))
}

pub fn names(input: impl Read + Seek) -> Result<Vec<String>> {
    open(input).map(|(_, names)| names)
}

/// Unpacks one array, and no other.
pub fn read(
    mut input: impl Read + Seek,
    wanted: Wanted,
    limits: Limits,
) -> Result<(Layout, ArrayD<f64>)> {
    let file_bytes = input.seek(SeekFrom::End(0))?;
    let (mut archive, names) = open(input)?;
    let name = wanted.choose(names)?;
    unpack(&mut archive, &name, file_bytes, limits)
        .with_context(|| format!("cannot unpack {}", quoted(&name)))
}

fn unpack(
    archive: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    file_bytes: u64,
    limits: Limits,
) -> Result<(Layout, ArrayD<f64>)> {
    let mut member = archive.by_name(&format!("{name}.npy"))?;
    let (layout, start) = npy::read_header(&mut member)?;
    layout.check_size(member.size().saturating_sub(start))?;
    let entries = layout.entries();
    let packed = member.compressed_size().min(file_bytes);
    ensure!(
        entries <= FREE_ENTRIES.max(packed.saturating_mul(ENTRIES_PER_BYTE)),
        "{packed} bytes would unpack to {entries} entries, as in a zip bomb; if the array is real, save it uncompressed"
    );
    check_entries(&layout.shape, limits)?;
    check_memory(&layout.shape, limits)?;
    let table = layout.read(&mut member)?;
    // The checksum is verified by the read that finds the end.
    ensure!(member.read(&mut [0])? == 0, "more bytes follow the array");
    Ok((layout, table))
}

/// One array of an archive, by its row blocks.
pub struct Member {
    pub name: String,
    pub shape: Vec<usize>,
    pub blocks: Vec<Rows>,
}

/// Writes an archive as `numpy.savez` does, with no compression.
pub fn write(members: Vec<Member>, writer: &mut dyn Write) -> Result<()> {
    let mut archive = ZipWriter::new_stream(writer);
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .large_file(true);
    for Member {
        name,
        shape,
        blocks,
    } in members
    {
        archive.start_file(format!("{name}.npy"), options)?;
        npy::write(&shape, &mut blocks.into_iter().map(Ok), &mut archive)?;
    }
    archive.finish()?;
    Ok(())
}
