//! Reads any bytes as a table, and holds the outcome against a second reading. The fuzzers share it.

use std::path::Path;

use cipherblas::Limits;

use super::array::Table;
use super::csv::Hints;
use super::size::entries;
use super::source::{Request, Source};

/// An `f64` holds every integer below this, and may round larger ones.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

fn values(table: &Table) -> Vec<f64> {
    match table {
        Table::Real(array) => array.iter().copied().collect(),
        Table::Integer(array) => array.iter().map(|&value| value as f64).collect(),
    }
}

/// Writes `bytes` to `path`, and gives the entries of the table `x` there, if it is accepted.
pub fn read(path: &Path, bytes: &[u8]) -> Option<Vec<f64>> {
    // Some file systems send a file to the disk when it is overwritten, which is far slower.
    std::fs::remove_file(path).ok();
    std::fs::write(path, bytes).unwrap();
    let mut limits = Limits::default();
    limits.entries = 1 << 16;
    let hints = Hints {
        operand: "x",
        ..Hints::default()
    };
    let request = Request {
        argument: path,
        hints,
        operands: &["x"],
        shares_file: false,
    };
    let open = || Source::open(request, limits, &mut drop).ok();
    let mut source = open()?;
    let whole = values(&source.read_all().ok()?);
    assert_eq!(whole.len() as u64, entries(&source.shape));

    if let Some(&rows @ 2..) = source.shape.first() {
        let mut again = open().unwrap();
        let blocks = [0..1, 1..rows].map(|rows| values(&again.read(rows).unwrap()));
        assert!(
            blocks
                .concat()
                .iter()
                .map(|value| value.to_bits())
                .eq(whole.iter().map(|value| value.to_bits()))
        );
    }
    // The numbers of a CSV table are the last ones in its text, with none left out between them.
    if let Some(text) = str::from_utf8(bytes)
        .ok()
        .filter(|_| path.extension().unwrap() == "csv")
    {
        let text = text.replace(['"', '\u{feff}'], "");
        let words = text.rsplit(|c: char| c.is_whitespace() || c == ',' || c == ';');
        let mut numbers = words
            .filter(|word| !word.is_empty())
            .map(|word| word.parse::<f64>());
        for &value in whole.iter().rev() {
            let written = numbers.next().unwrap().unwrap();
            assert!(
                value == written || value.abs() >= EXACT_INTEGERS,
                "{value} in {text:?}"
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
