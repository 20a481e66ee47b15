//! Noise is refused, and costs and hints are warnings.

use serde_json::{Value, json};

use crate::harness::Folder;

/// Runs a command that must succeed with one warning, on standard error and in the JSON alike.
fn warned(folder: &Folder, arguments: &str, cause: &str) {
    let output = folder.call(&format!("{arguments} --json"));
    let notes = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{arguments}: {notes}");
    let lines = Vec::from_iter(
        notes
            .lines()
            .filter_map(|line| line.strip_prefix("warning: ")),
    );
    assert!(
        lines.len() == 1 && lines[0].contains(cause),
        "{arguments}: {notes}"
    );
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["warnings"], json!(lines));
}

fn evaluate(folder: &Folder, job: &str) -> Value {
    let plan = folder.ok(&format!("plan {job} -o plan"));
    folder.ok("keygen plan --secret secret --public public");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
    folder.ok("eval plan --public public -e x=x.ct -o y.ct");
    plan
}

#[test]
fn noise_is_refused_until_decrypt_is_given_a_tolerance() {
    let folder = Folder::new();
    let bound = evaluate(&folder, "x*3 -e x=2x3:-1e18..1e18")["error_bound"]
        .as_f64()
        .unwrap();
    let decrypt = "decrypt plan y.ct --secret secret -o";
    folder.refused(&format!("{decrypt} y.csv"), "--tolerance");
    folder.refused(&format!("{decrypt} -"), "tighter range");
    folder.refused(&format!("{decrypt} y.csv --tolerance 0.001"), "error bound");
    warned(
        &folder,
        &format!("{decrypt} y.csv --tolerance {}", 2.0 * bound),
        "smaller than",
    );
    assert!((folder.csv("y.csv")[0][0] - 1.5).abs() <= bound);
}

#[test]
fn run_refuses_noise_too() {
    let folder = Folder::new();
    folder.write("x.csv", "1e18,-1e18\n");
    folder.refused("run sum(x) -e x=x.csv -o y.csv", "may be noise");
    warned(
        &folder,
        "run sum(x) -e x=x.csv --tolerance 1e12",
        "smaller than",
    );
}

#[test]
fn an_ordinary_job_has_no_warning() {
    let folder = Folder::new();
    assert_eq!(evaluate(&folder, "x*3 -e x=x.csv")["warnings"], json!([]));
    assert_eq!(
        folder.ok("decrypt plan y.ct --secret secret -o y.csv")["warnings"],
        json!([])
    );
}

#[test]
fn a_costly_limit_and_a_far_row_count_are_warnings() {
    let folder = Folder::new();
    let square = "2048x2048:-1.0..1.0";
    let job = format!(
        "x@y -e x={square} -e y={square} --tolerance 0.03 --max-memory 330MB --private-result"
    );
    warned(&folder, &format!("plan {job} -o large"), "--max-memory");

    folder.ok("plan x*3 -e x=500x3:-2.0..2.0 -o plan");
    folder.ok("keygen plan --secret secret --public public");
    warned(
        &folder,
        "encrypt plan x=x.csv --key secret -o x.ct",
        "tuned for 500",
    );
}

#[test]
fn data_past_a_column_limit_is_refused_by_the_name_of_the_column() {
    let folder = Folder::new();
    let table = format!("area,smoothness\n{}", "900.5,0.05\n".repeat(20));
    folder.write("x.csv", &table);
    folder.ok("plan x.T@x -e x=x.csv -o plan");
    folder.ok("keygen plan --secret secret --public public");
    folder.write("x.csv", table.replacen("0.05", "0.5", 1));
    folder.refused(
        "encrypt plan x=x.csv --key secret -o x.ct",
        "column `smoothness`",
    );
}

#[test]
fn a_spectral_norm_can_be_declared() {
    let folder = Folder::new();
    let layers = "plan ((((x@w)**2@w)**2@w)**2@w)**2 --tolerance 0.001 -o plan";
    let job = format!("{layers} -e x=1x64:-1.0..1.0:norm=1 -p w=64x64:-1.0..1.0:norm=1");
    folder.refused(&format!("{job}:largest=1"), "spectral=");
    let summary = folder.ok(&format!("{job}:spectral=1:norm1=8"))["summary"].to_string();
    assert!(
        summary.contains("spectral norm up to 1.0, column 1-norm up to 8.0"),
        "{summary}"
    );
}
