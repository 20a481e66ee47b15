//! Reads any bytes as a table, and holds the outcome against a second reading. The fuzzers share it.

use std::path::Path;

use cipherblas::Limits;

use super::hints::Hints;
use super::size::entries;
use super::source::{Request, Source};

/// Writes `bytes` to `path`, and gives the entries of the table `x` there, if it is accepted.
pub fn read(path: &Path, bytes: &[u8]) -> Option<Vec<f64>> {
    // Some file systems send a file to the disk when it is overwritten, which is far slower.
    std::fs::remove_file(path).ok();
    std::fs::write(path, bytes).unwrap();
    let mut limits = Limits::default();
    limits.entries = 1 << 16;
    let open = || {
        let request = Request {
            argument: path,
            hints: Hints {
                operand: Some("x".into()),
                ..Hints::default()
            },
            operands: &["x"],
            shares_file: false,
        };
        Source::open(request, limits, &mut drop).ok()
    };
    let mut source = open()?;
    let whole = Vec::from_iter(source.read_all().ok()?);
    assert_eq!(whole.len() as u64, entries(&source.shape()));

    if let Some(&rows @ 2..) = source.shape().first() {
        let mut again = open().unwrap();
        let blocks = [0..1, 1..rows].map(|rows| Vec::from_iter(again.read(rows).unwrap()));
        assert!(
            blocks
                .concat()
                .iter()
                .map(|value| value.to_bits())
                .eq(whole.iter().map(|value| value.to_bits()))
        );
    }
    // Where a text has nothing but plain numbers, those of the table are the last ones in it.
    let is_whole = source
        .frame()
        .is_some_and(|frame| frame.left_out().is_empty());
    if let Some(text) = str::from_utf8(bytes)
        .ok()
        .filter(|_| is_whole && path.extension().unwrap() == "csv")
    {
        let text = text.replace(['"', '\u{feff}'], "");
        let cells = text
            .rsplit(['\n', '\r', ';'])
            .map(str::trim)
            .filter(|cell| !cell.is_empty());
        let numbers = cells.take(whole.len()).map(|cell| cell.parse::<f64>().ok());
        if let Some(written) = numbers.collect::<Option<Vec<_>>>() {
            // A point before three digits may separate thousands.
            let is_right = |(value, written): (&f64, &f64)| {
                value == written || *value == (written * 1000.0).round()
            };
            assert!(
                whole.iter().rev().zip(&written).all(is_right),
                "{whole:?} in {text:?}"
            );
        }
    }
    Some(whole)
}

#[test]
fn ten_thousand_mutations_of_each_format_give_no_panic_and_no_wrong_table() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for name in [
        "sample.csv",
        "sample.npy",
        "sample.npz",
        "sample.safetensors",
        #[cfg(feature = "parquet")]
        "sample.parquet",
    ] {
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tables");
        let path = folder.path().join(name);
        let sample = std::fs::read(samples.join(name)).unwrap();
        let clean = read(&path, &sample).unwrap();
        assert_eq!(clean, [0.5, -1.0, 0.25, 1.5, 0.0, -0.75]);
        for _ in 0..10_000 {
            let mut bytes = sample.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..bytes.len());
                let copied = sample[rng.usize(..sample.len())];
                match rng.u8(..4) {
                    0 => bytes[at] ^= 1 << rng.u8(..8),
                    1 => bytes[at] = copied,
                    2 => bytes.insert(at, copied),
                    _ => drop(bytes.remove(at)),
                }
            }
            // Only an archive has a checksum. There, a change to a name can leave the other array.
            if let Some(table) = read(&path, &bytes).filter(|_| name.ends_with("npz")) {
                assert!(table == clean || table == [0.0, 1.0], "{table:?}");
            }
        }
    }
}
