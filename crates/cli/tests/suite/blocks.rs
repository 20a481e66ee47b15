//! Tall tables go through the separate commands in row blocks.

use std::fmt::Write;

use serde_json::{Value, json};
use zip::CompressionMethod::Deflated;

use crate::harness::{Folder, npy, npz, safetensors};

const ROWS: usize = 70_000;
const EVAL: &str = "eval plan --public public -e x=x.ct -p w=w.csv";
const DECRYPT: &str = "decrypt plan --secret secret -o y.csv";

struct Tall {
    folder: Folder,
    x: Vec<[i8; 3]>,
    plan: Value,
    blocks: u64,
}

fn csv(x: &[[i8; 3]]) -> String {
    x.iter().fold("a;b;c\r\n".into(), |mut text, [a, b, c]| {
        writeln!(text, "{a};{b};{c}\r").unwrap();
        text
    })
}

impl Tall {
    /// A folder in which `x.csv` is encrypted as `x.ct`.
    fn new() -> Self {
        let folder = Folder::new();
        let mut rng = fastrand::Rng::with_seed(1);
        let x = Vec::from_iter((0..ROWS).map(|_| [(); 3].map(|()| rng.i8(-9..=9))));
        folder.write("parts.key", [7; 32]);
        folder.write("x.csv", csv(&x));
        folder.write("w.csv", "1,0\n10,-1\n100,2\n");
        let plan = folder.ok(&format!("plan x@w -e x={ROWS}x3:-9..9 -p w=w.csv -o plan"));
        folder.ok("keygen plan --secret secret --public public");
        let blocks = folder.ok("encrypt plan x=x.csv --key secret -o x.ct")["blocks"].as_u64();
        assert!(blocks > Some(2));
        Self {
            folder,
            x,
            plan,
            blocks: blocks.unwrap(),
        }
    }

    fn answer(&self) -> Vec<i64> {
        let rows = self.x.iter().map(|row| row.map(i64::from));
        rows.flat_map(|[a, b, c]| [a + 10 * b + 100 * c, 2 * c - b])
            .collect()
    }

    fn assert_csv_answer(&self) {
        let rows = self.folder.csv("y.csv");
        assert_eq!(rows.len(), ROWS);
        assert!(
            rows.concat()
                .into_iter()
                .eq(self.answer().into_iter().map(|value| value as f64))
        );
    }
}

#[test]
fn a_tall_table_has_the_stated_sizes_and_the_plain_answer() {
    let tall = Tall::new();
    let folder = &tall.folder;
    folder.ok(&format!("{EVAL} -o y.ct"));
    assert_eq!(
        folder.ok(&format!("{DECRYPT} y.ct"))["shape"],
        json!([ROWS, 2])
    );
    tall.assert_csv_answer();
    for (part, name) in [("input", "x.ct"), ("output", "y.ct")] {
        let report = folder.ok(&format!("inspect {name}"));
        assert_eq!(tall.plan["bytes"][part], folder.read(name).len());
        assert_eq!(tall.plan["bytes"][part], report["file_bytes"]);
        assert!(
            report["blocks"] == tall.blocks && report["shape"][0] == ROWS,
            "{report}"
        );
    }
}

#[test]
fn every_format_is_cut_at_the_same_rows() {
    let tall = Tall::new();
    let folder = &tall.folder;
    let shape = format!("({ROWS}, 3)");
    let wide = |value: i8| i16::from(value).to_le_bytes();
    let by_rows = Vec::from_iter(tall.x.iter().flatten().copied().flat_map(wide));
    let by_columns = (0..3).flat_map(|column| tall.x.iter().flat_map(move |row| wide(row[column])));
    let fortran = npy("<i2", true, &shape, &Vec::from_iter(by_columns));
    let tensors = [
        ("pad", "U8", &[1][..], &[7u8][..]),
        ("x", "I16", &[ROWS, 3], &by_rows),
    ];
    for (name, content) in [
        ("rows.npy", npy("<i2", false, &shape, &by_rows)),
        ("x.safetensors", safetensors(&tensors)),
        ("x.npz", npz(Deflated, &[("x", &fortran)])),
        ("columns.npy", fortran),
    ] {
        folder.write(name, content);
        folder.ok(&format!("encrypt plan x={name} --key secret -o x.ct"));
        folder.ok(&format!("{EVAL} -o y.ct"));
        folder.ok("decrypt plan y.ct --secret secret -o y.npy");
        let written = folder.read("y.npy");
        let file = npyz::NpyFile::new(&written[..]).unwrap();
        assert_eq!(file.shape(), [ROWS as u64, 2]);
        assert!(file.into_vec::<i64>().unwrap() == tall.answer(), "{name}");
    }
}

#[test]
fn parts_are_decrypted_in_any_order_and_only_if_they_fit() {
    let tall = Tall::new();
    let folder = &tall.folder;
    for (blocks, name) in [("0..1", "a"), ("1..2", "b"), ("2..", "c"), ("..2", "ab")] {
        folder.ok(&format!(
            "{EVAL} --blocks {blocks} --parts-key parts.key -o {name}.ct"
        ));
    }
    assert_eq!(folder.ok("inspect c.ct")["part"], json!([2, tall.blocks]));
    folder.write("same.csv", "1.0,-0.0\n10,-1\n100,2\n");
    folder.ok("eval plan --public public -e x=x.ct -p w=same.csv --blocks 1..2 --parts-key parts.key -o same.ct");
    for parts in ["c.ct a.ct b.ct", "c.ct ab.ct", "same.ct c.ct a.ct"] {
        folder.ok(&format!("{DECRYPT} {parts}"));
        tall.assert_csv_answer();
    }

    folder.refused(
        &format!("{EVAL} --blocks 1..2 -o key.ct"),
        "head -c 32 /dev/urandom",
    );
    folder.write("other.key", [8; 31]);
    let with_other_key = format!("{EVAL} --blocks 1..2 --parts-key other.key -o key.ct");
    folder.refused(&with_other_key, "has 31 bytes");
    folder.write("other.key", [8; 32]);
    folder.ok(&with_other_key);
    folder.refused(
        &format!("{DECRYPT} a.ct key.ct c.ct"),
        "not parts of one result",
    );

    folder.write("other.csv", "1,0\n10,-1\n100,3\n");
    folder.ok("eval plan --public public -e x=x.ct -p w=other.csv --blocks 1..2 --parts-key parts.key -o weights.ct");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
    folder.ok(&format!(
        "{EVAL} --blocks 1..2 --parts-key parts.key -o again.ct"
    ));
    for (parts, cause) in [
        ("a.ct c.ct", "row blocks 1..2 of"),
        ("a.ct b.ct c.ct b.ct", "repeated, in b.ct and b.ct"),
        ("ab.ct b.ct c.ct", "ab.ct and b.ct overlap"),
        (
            "a.ct again.ct c.ct",
            "a.ct and again.ct are not parts of one result",
        ),
        (
            "a.ct weights.ct c.ct",
            "a.ct and weights.ct are not parts of one result",
        ),
    ] {
        folder.refused(&format!("{DECRYPT} {parts}"), cause);
    }
    folder.refused(
        &format!("{EVAL} --blocks 90.. --parts-key parts.key -o y.ct"),
        &format!("are 0..{}", tall.blocks),
    );
    for blocks in ["2..1", "1..1", "1", "a..b", "0..=1"] {
        let output = folder.call(&format!(
            "{EVAL} --blocks {blocks} --parts-key parts.key -o y.ct"
        ));
        assert_eq!(output.status.code(), Some(2), "{blocks}");
    }
}

#[test]
fn a_file_that_is_cut_between_blocks_is_refused() {
    let Tall { folder, .. } = Tall::new();
    folder.ok(&format!("{EVAL} -o y.ct"));
    for name in ["x.ct", "y.ct"] {
        let file = folder.read(name);
        let last = file
            .windows(8)
            .rposition(|bytes| bytes == b"CIPHBLAS")
            .unwrap();
        folder.write(name, &file[..last]);
        folder.refused(&format!("inspect {name}"), "truncated");
    }
    folder.refused(
        &format!("{EVAL} -o z.ct"),
        "error: x.ct: the file is truncated",
    );
    folder.refused(
        &format!("{EVAL} --blocks 0..1 --parts-key parts.key -o z.ct"),
        "x.ct: the file is truncated",
    );
    folder.refused(&format!("{DECRYPT} y.ct"), "y.ct: the file is truncated");
}

#[test]
fn a_refusal_names_the_place_in_the_whole_table() {
    let Tall { folder, mut x, .. } = Tall::new();
    let encrypt = "encrypt plan x=x.csv --key secret -o x.ct";
    x[69_000][1] = 10;
    folder.write("x.csv", csv(&x));
    folder.refused(encrypt, "error: `x` at row 69000, column `b`");
    folder.write("x.csv", csv(&x).replace(";10;", ";ten;"));
    folder.refused(encrypt, "line 69002, column 2");
}

#[test]
fn a_small_table_is_block_0() {
    let folder = Folder::evaluated();
    folder.write("parts.key", [7; 32]);
    let report = folder.ok(&format!(
        "{EVAL} -p b=b.csv --blocks 0..1 --parts-key parts.key -o y.ct"
    ));
    assert!(
        report["blocks"] == 1 && report["part"] == json!([0, 1]),
        "{report}"
    );
    folder.assert_answer(
        "y.csv",
        &folder.ok(&format!("{DECRYPT} y.ct"))["error_bound"],
    );
    folder.refused(&format!("{DECRYPT} y.ct y.ct"), "repeated");
    folder.refused(&format!("{DECRYPT} x.ct"), "evaluate it first");
}

#[test]
fn two_tall_tables_meet_block_by_block() {
    let Tall { folder, x, .. } = Tall::new();
    let y = Vec::from_iter(x.iter().rev().copied());
    folder.write("y.csv", csv(&y));
    folder.write("short.csv", csv(&y[1..]));
    folder.ok(&format!(
        "plan x*y+1 -e x={ROWS}x3:-9..9 -e y={ROWS}x3:-9..9 -o plan --force"
    ));
    folder.ok("keygen plan --secret secret --public public --force");
    for (name, table) in [("x", "x"), ("y", "y"), ("y", "short")] {
        folder.ok(&format!(
            "encrypt plan {name}={table}.csv --key secret -o {table}.ct"
        ));
    }
    let eval = "eval plan --public public -e x=x.ct -o z.ct -e y=";
    folder.refused(&format!("{eval}short.ct"), "rows");
    folder.ok(&format!("{eval}y.ct"));
    folder.ok("decrypt plan z.ct --secret secret -o z.csv --no-header");
    let want = x
        .iter()
        .flatten()
        .zip(y.iter().flatten())
        .map(|(&x, &y)| f64::from(x * y + 1));
    assert!(folder.csv("z.csv").concat().into_iter().eq(want));
}
