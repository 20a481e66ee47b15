//! Activations at the server: samples, measured tolerances, and rows that leave a watched range.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::harness::Folder;

const NETWORK: &str = "relu(x@w1)@w2";
const WEIGHTS: &str = "-p w1=w1.csv -p w2=w2.csv";
const MEASURED: &str = "--sample x=sample.csv --measured-tolerance 0.05";
const W1: [[f64; 2]; 3] = [[0.5, -0.25], [0.75, 0.5], [-0.5, 1.0]];
const W2: [[f64; 2]; 2] = [[1.0, -0.5], [0.25, 0.75]];
const ROWS: [[f64; 3]; 3] = [[0.5, 0.25, -0.5], [-0.75, 0.5, 0.25], [0.125, -0.5, 0.75]];
/// Its hidden values are several times as large as any that the sample has.
const OUTLIER: [f64; 3] = [6.0, 6.0, -6.0];

fn csv<const N: usize>(rows: &[[f64; N]]) -> String {
    let mut text = String::new();
    for row in rows {
        writeln!(text, "{}", row.map(|value| value.to_string()).join(",")).unwrap();
    }
    text
}

fn sample() -> Vec<[f64; 3]> {
    let mut rng = fastrand::Rng::with_seed(1);
    Vec::from_iter((0..64).map(|_| [(); 3].map(|()| 2.0 * rng.f64() - 1.0)))
}

fn with_network() -> Folder {
    let folder = Folder::new();
    folder.write("w1.csv", csv(&W1));
    folder.write("w2.csv", csv(&W2));
    folder.write("x.csv", csv(&ROWS));
    folder.write("outlier.csv", csv(&[ROWS[0], OUTLIER, ROWS[2]]));
    folder.write("sample.csv", csv(&sample()));
    folder
}

fn times(row: &[f64], weights: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|column| row.iter().zip(weights).map(|(x, w)| x * w[column]).sum())
}

/// Checks a result for [`ROWS`].
fn assert_within(got: &[Vec<f64>], tolerance: f64) {
    assert_eq!(got.len(), ROWS.len());
    for (got, row) in got.iter().zip(ROWS) {
        let want = times(&times(&row, &W1).map(|hidden| hidden.max(0.0)), &W2);
        assert!(
            (0..2).all(|at| (got[at] - want[at]).abs() <= tolerance),
            "{got:?} is not {want:?}"
        );
    }
}

/// Plans for inputs that are declared far wider than the sample, so that the hidden layer is watched.
fn plan_watched(folder: &Folder) -> Value {
    folder.ok(&format!(
        "plan {NETWORK} -e x=3x3:-8.0..8.0 {WEIGHTS} {MEASURED} -o plan"
    ))
}

/// Checks that a `report` blames only the `culprit`, and that exactly the rows that it lists are NaN.
fn assert_refusals(report: &Value, rows: &[Vec<f64>], culprit: usize) {
    assert_eq!(
        report["refused_rows"]["culprits"][0]["rows"],
        json!([culprit])
    );
    let lost = (0..rows.len()).filter(|&row| rows[row].iter().all(|entry| entry.is_nan()));
    assert_eq!(report["bad_rows"]["x"], Value::from_iter(lost));
    assert!(rows[culprit][0].is_nan());
}

/// A skipped row's cells are empty or `NaN`.
fn rows_with_gaps(folder: &Folder, name: &str) -> Vec<Vec<f64>> {
    let cells =
        |line: &str| Vec::from_iter(line.split(',').map(|cell| cell.parse().unwrap_or(f64::NAN)));
    folder.text(name).lines().map(cells).collect()
}

#[test]
fn a_promised_network_needs_no_sample() {
    let folder = with_network();
    let report = folder.ok(&format!(
        "run {NETWORK} -e x=x.csv {WEIGHTS} --tolerance 0.1 --method network -o y.csv"
    ));
    assert_eq!(report["method"], "network");
    assert_eq!(report.get("measured_error"), Some(&Value::Null));
    let bound = report["error_bound"].as_f64().unwrap();
    assert!(bound <= 0.1);
    assert_within(&folder.csv("y.csv"), bound);
}

#[test]
fn run_meets_a_measured_tolerance() {
    let folder = with_network();
    let report = folder.ok(&format!(
        "run {NETWORK} -e x=x.csv {WEIGHTS} {MEASURED} -o y.csv"
    ));
    let measured = report["measured_error"].as_f64().unwrap();
    assert!(measured <= 0.05 && measured <= report["error_bound"].as_f64().unwrap());
    assert_eq!(report["bad_rows"], json!({ "x": [] }));
    assert_within(&folder.csv("y.csv"), 0.1);
}

#[test]
fn keygen_must_accept_a_measured_tolerance() {
    let folder = with_network();
    let plan = plan_watched(&folder);
    let keygen = "keygen plan --secret secret --public public";
    folder.refused(keygen, "--measured-tolerance 0.05");
    folder.refused(
        &format!("{keygen} --measured-tolerance 0.01"),
        "measured against",
    );
    let keys = folder.ok(&format!("{keygen} --measured-tolerance 0.05"));
    assert!(plan["measured_error"].is_f64());
    assert_eq!(keys["measured_error"], plan["measured_error"]);
    folder.request("x=x.csv", WEIGHTS, "");
    assert_within(&folder.csv("result.csv"), 0.1);
}

#[test]
fn decrypt_refuses_a_row_that_leaves_a_range() {
    let folder = with_network();
    plan_watched(&folder);
    folder.ok("keygen plan --secret secret --public public --measured-tolerance 0.05");
    folder.ok("encrypt plan x=outlier.csv --key secret -o x.ct");
    folder.ok(&format!(
        "eval plan --public public -e x=x.ct {WEIGHTS} -o y.ct"
    ));
    let decrypt = "decrypt plan y.ct --secret secret -o y.csv";
    folder.refused(decrypt, "1 (counting from 0) left the watched range of");
    folder.refused(decrypt, "--bad-rows skip");
    let report = folder.ok(&format!("{decrypt} --bad-rows skip"));
    assert_refusals(&report, &rows_with_gaps(&folder, "y.csv"), 1);
}

#[test]
fn run_counts_refused_rows_as_their_file_does() {
    let folder = with_network();
    let run = format!("run {NETWORK} {WEIGHTS} {MEASURED} -o y.csv");
    folder.refused(
        &format!("{run} -e x=outlier.csv"),
        "1 (counting from 0) left the watched range of",
    );
    folder.write(
        "gap.csv",
        csv(&[ROWS[0], [0.5, f64::NAN, 0.5], OUTLIER, ROWS[2]]),
    );
    let report = folder.ok(&format!("{run} -e x=gap.csv --bad-rows skip"));
    assert_refusals(&report, &rows_with_gaps(&folder, "y.csv"), 2);
}

#[test]
fn a_sample_is_matched_to_its_operand_by_column_names() {
    let folder = with_network();
    let plan = |header: &str, rows: &[[f64; 3]]| {
        folder.write("sample.csv", format!("{header}\n{}", csv(rows)));
        format!(
            "plan {NETWORK} -e x=3x3:-8.0..8.0:names=a,b,c {WEIGHTS} {MEASURED} -o plan --force"
        )
    };
    folder.ok(&plan("a,b,c", &sample()));
    let in_order = folder.read("plan");
    let rotated = Vec::from_iter(sample().into_iter().map(|[a, b, c]| [c, a, b]));
    folder.ok(&plan("c,a,b", &rotated));
    assert!(folder.read("plan") == in_order);
    folder.refused(&plan("a,b,d", &sample()), "give it the columns of `x`");
}

#[test]
fn a_sample_must_be_public_and_complete() {
    let folder = with_network();
    let plan = format!("plan {NETWORK} -e x=3x3:-8.0..8.0 -o plan");
    let output = folder
        .bare_command(&format!("{plan} {WEIGHTS} {MEASURED}"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--public-bounds"));

    for (options, cause) in [
        (format!("{WEIGHTS} --sample z=sample.csv"), "not an operand"),
        (format!("{WEIGHTS} --sample w1=w1.csv"), "--sample x=FILE"),
        (format!("{WEIGHTS} {MEASURED} --sample x=x.csv"), "twice"),
        (
            format!("-p w1=w1.csv -p w2=2x2:-1.0..1.0 {MEASURED}"),
            "--sample w2=FILE",
        ),
    ] {
        folder.refused(&format!("{plan} {options}"), cause);
    }
    folder.refused(
        &format!("run {NETWORK} -e x=x.csv {WEIGHTS} {MEASURED} -o sample.csv"),
        "also an input",
    );
}

#[test]
fn options_that_cannot_apply_are_wrong_usage() {
    let folder = with_network();
    for arguments in [
        format!("run {NETWORK} -e x=x.csv {WEIGHTS} --measured-tolerance 0.05"),
        format!("run {NETWORK} -e x=x.csv {WEIGHTS} {MEASURED} --tolerance 0.1"),
        "decrypt plan y.ct --secret secret -o y.csv --bad-rows clip".into(),
    ] {
        assert_eq!(
            folder.call(&arguments).status.code(),
            Some(2),
            "{arguments}"
        );
    }
}
