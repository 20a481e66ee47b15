//! The container finds every kind of damage, and says which it is.

use cipherblas_base::container::{FileKind, Header, Reader, Writer, file_bytes};
use cipherblas_base::{Error, Fingerprint, Result};

const HEADER: usize = 139;
const BLOCK: usize = 16 + 3 + 32;

fn file(object: &[u8]) -> Vec<u8> {
    let header = Header {
        kind: FileKind::Ciphertext,
        plan: Fingerprint::of(b"plan"),
        key: Fingerprint::of(b"key"),
        object: Fingerprint::of(object),
    };
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, &header).unwrap();
    writer.block(&[b"a", b"bc"], false).unwrap();
    writer.block(&[b"def"], false).unwrap();
    writer.block(&[b"ghi"], true).unwrap();
    bytes
}

fn read(source: impl std::io::Read) -> Result<Vec<u8>> {
    let mut reader = Reader::expecting(source, FileKind::Ciphertext)?;
    let mut content = Vec::new();
    while !reader.is_finished() {
        content.extend(reader.block(3)?);
    }
    Ok(content)
}

fn complaint(bytes: &[u8]) -> String {
    read(bytes).unwrap_err().to_string()
}

#[test]
fn reader_stops_at_the_end_of_the_object() {
    let bytes = [file(b"1"), b"next".to_vec()].concat();
    let mut source = &bytes[..];
    assert_eq!(read(&mut source).unwrap(), b"abcdefghi");
    assert_eq!(source, b"next");
    assert_eq!(file_bytes(3, 9), file(b"1").len() as u64);
}

#[test]
fn every_truncation_is_called_truncated() {
    let bytes = file(b"1");
    for len in 0..bytes.len() {
        assert!(
            complaint(&bytes[..len]).contains("truncated"),
            "{len} bytes"
        );
    }
}

#[test]
fn every_flipped_bit_is_called_damage() {
    for bit in 0..file(b"1").len() * 8 {
        let mut bytes = file(b"1");
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(complaint(&bytes).contains("damaged"), "bit {bit}");
    }
}

#[test]
fn blocks_cannot_be_swapped_dropped_or_borrowed() {
    let bytes = file(b"1");
    let other = file(b"2");
    let block = |file: &[u8], index: usize| file[HEADER + index * BLOCK..][..BLOCK].to_vec();
    for blocks in [
        vec![block(&bytes, 1), block(&bytes, 0), block(&bytes, 2)],
        vec![block(&bytes, 0), block(&bytes, 2)],
        vec![block(&bytes, 0), block(&other, 1), block(&bytes, 2)],
    ] {
        assert!(complaint(&[&bytes[..HEADER], &blocks.concat()].concat()).contains("damaged"));
    }
}

#[test]
fn a_later_version_is_not_called_damage() {
    let mut bytes = file(b"1");
    bytes[8] = 3;
    let checksum = Fingerprint::of(&bytes[..HEADER - 32]);
    bytes[HEADER - 32..HEADER].copy_from_slice(checksum.as_bytes());
    assert!(matches!(
        read(&bytes[..]),
        Err(Error::Version {
            found: 3,
            supported: 2,
            ..
        })
    ));
}

#[test]
fn an_oversized_block_is_refused_before_it_is_read() {
    let bytes = file(b"1");
    let error = Reader::new(&bytes[..HEADER + 16])
        .unwrap()
        .block(2)
        .unwrap_err();
    assert!(error.to_string().contains("at most 2"), "{error}");
}
