//! Tables in gzip, Parquet and pipes, and files that hold a whole model.

use std::io::Write;
use std::process::Stdio;

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::CompressionMethod;

use crate::harness::{Folder, npy, npz, safetensors};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_table_may_have_any_name_and_be_compressed_or_piped() {
    let folder = Folder::new();
    let text = b"1 2\n3 4\n";
    let array = npy("|i1", false, "(2, 2)", &[1, 2, 3, 4]);
    for (name, bytes) in [
        ("x.dat", &text[..]),
        ("x", text),
        ("x.csv.gz", &gzip(text)),
        ("x.npy.gz", &gzip(&array)),
        ("x.bin", &array),
    ] {
        folder.write(name, bytes);
        assert_eq!(
            folder.run(&format!("x*2 -e x={name}")),
            "2,4\n6,8\n",
            "{name}"
        );

        let mut command = folder.command("run x*2 -e x=- -o -");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(bytes).unwrap();
        assert_eq!(
            child.wait_with_output().unwrap().stdout,
            b"2,4\n6,8\n",
            "{name}"
        );
    }

    let long = gzip(&text.repeat(1000));
    folder.write("x.gz", &long);
    folder.refused("run x*2 -e x=x.gz --limit file=1000", "raise --limit file");
    folder.write("x.gz", &long[..long.len() - 9]);
    folder.refused("run x*2 -e x=x.gz", "x.gz");
    folder.refused("run x*w -e x=- -p w=-", "only one table");
    folder.write("x.xlsx", npz(CompressionMethod::Stored, &[("x", &array)]));
    folder.refused("run x*2 -e x=x.xlsx", "save the table as CSV");
}

/// One file has snappy, and the other zstd, row groups of two and pages of version 2.
#[cfg(feature = "parquet")]
#[test]
fn parquet_has_names_ids_and_missing_values_as_csv_does() {
    let folder = Folder::new();
    for bytes in [
        &include_bytes!("../tables/pandas.parquet")[..],
        include_bytes!("../tables/zstd.parquet"),
    ] {
        folder.write("x.parquet", bytes);
        folder.refused(
            "run x*2 -e x=x.parquet",
            "row 1 (counting from 0), column 4 (`dose`)",
        );
        assert_eq!(
            folder.run("x*2 -e x=x.parquet --id name --id day --drop price --bad-rows skip"),
            "name,day,count,dose,flag\nAnn,2024-01-05,8000000000,-6,2\nBob,2024-02-29,NaN,NaN,NaN\nCé,1969-12-31,4,14,0\n"
        );
        let prices = folder.run("x*100 -e x=x.parquet --columns price --no-header");
        let cents = Vec::from_iter(
            prices
                .lines()
                .map(|line| line.parse::<f64>().unwrap().round()),
        );
        assert_eq!(cents, [125.0, -50.0, 1999.0]);
    }
}

#[test]
fn one_file_gives_every_plain_operand_that_it_has() {
    let folder = Folder::new();
    folder.write("x.csv", "1,2\n");
    folder.write("c.csv", "1000\n");
    let w = npy("|i1", false, "(2,)", &[1, 10]);
    let b = npy("|i1", false, "(1,)", &[100]);
    folder.write(
        "m.npz",
        npz(
            CompressionMethod::Stored,
            &[("w", &w), ("b", &b), ("x", &w)],
        ),
    );
    folder.write(
        "m.safetensors",
        safetensors(&[("w", "I8", &[2], &[1, 10]), ("b", "I8", &[1], &[100])]),
    );
    for model in ["m.npz", "m.safetensors"] {
        assert_eq!(folder.run(&format!("x@w+b -e x=x.csv -p {model}")), "121\n");
        assert_eq!(
            folder.run(&format!("x@w+b -e x=x.csv -p {model} -p b=c.csv")),
            "1021\n"
        );
        folder.plan(&format!("x@w+b -e x=x.csv -p {model}"));
        assert_eq!(
            folder.request("x=x.csv", &format!("-p {model}"), ""),
            "121\n"
        );
    }
    folder.refused(
        "run x@w+b -e x=x.csv -p m.npz -p m.safetensors",
        "both hold `w`",
    );
    folder.refused("run x@v -e x=x.csv -p m.npz", "holds no plain operand");
    folder.refused("run x@w+g -e x=x.csv -p m.npz", "unknown name `g`");
}
