//! Kept data, through the separate commands.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::harness::Folder;

/// A folder in which `a.ct` and `b.ct` are kept parts of one table.
fn stored() -> Folder {
    let folder = Folder::new();
    folder.write("a.csv", "age,dose\n30,1.5\n50,0.25\n");
    folder.write("b.csv", "dose,age\n0.5,40\n");
    folder.ok("plan x -e x=a.csv --keep 1 -o store");
    folder.ok("keygen store --secret secret --public public");
    folder.ok("encrypt store x=a.csv --key secret -o a.ct");
    folder.ok("encrypt store x=b.csv --key secret -o b.ct");
    folder
}

/// The decrypted result of a question.
struct Answer {
    header: String,
    numbers: Vec<f64>,
    error_bound: f64,
}

fn ask(folder: &Folder, formula: &str, operands: &str) -> Answer {
    folder.ok(&format!("plan {formula} {operands} -o question --force"));
    folder.ok("keygen question --reuse secret --public keys --force");
    folder.ok(&format!("eval question --public keys {operands} -o reply"));
    decrypt(folder)
}

fn decrypt(folder: &Folder) -> Answer {
    let report = folder.ok("decrypt question reply --secret secret -o result.csv");
    let text = folder.text("result.csv");
    let (numbers, names): (Vec<_>, Vec<_>) = text
        .split([',', '\n'])
        .filter(|cell| !cell.is_empty())
        .partition(|cell| cell.parse::<f64>().is_ok());
    Answer {
        header: names.join(","),
        numbers: numbers.iter().map(|cell| cell.parse().unwrap()).collect(),
        error_bound: report["error_bound"].as_f64().unwrap(),
    }
}

/// The noise is random, so only the promised bound always holds. That must itself be under 1% of the result.
#[track_caller]
fn assert_near(answer: &Answer, want: &[f64]) {
    let Answer {
        numbers,
        error_bound,
        ..
    } = answer;
    let largest = want.iter().fold(0.0, |most: f64, own| own.abs().max(most));
    assert!(*error_bound < 0.01 * largest, "{error_bound}");
    assert_eq!(numbers.len(), want.len());
    let mut errors = numbers
        .iter()
        .zip(want)
        .map(|(got, want)| (got - want).abs());
    assert!(errors.all(|error| error <= *error_bound), "{numbers:?}");
}

#[test]
fn one_upload_answers_new_questions_and_the_secret_stays_as_it_is() {
    let folder = stored();
    let secret = folder.read("secret");
    let both = "-e x=a.ct -e x=b.ct";
    let means = ask(&folder, "mean(x,0)", both);
    assert_eq!(means.header, "age,dose");
    assert_near(&means, &[40.0, 0.75]);
    assert_near(
        &ask(&folder, "cov(x,rowvar=False)", both),
        &[100.0, -6.25, -6.25, 0.4375],
    );

    folder.write("model.csv", "dose,age\n2,0.125\n");
    assert_near(
        &ask(&folder, "x@w", &format!("{both} -p w=model.csv --vector w")),
        &[6.75, 6.75, 6.0],
    );
    assert_eq!(folder.read("secret"), secret);

    let report = folder.ok("inspect a.ct");
    assert_eq!(
        (&report["shape"], &report["columns"]),
        (&json!([2, 2]), &json!(["age", "dose"]))
    );
    assert_eq!(report["kept"]["multiplications_left"], 1);
}

#[test]
fn kept_files_are_not_replaced_decrypted_or_read_as_tables() {
    let folder = stored();
    folder.refused("encrypt store x=b.csv --key secret -o a.ct", "--force");
    folder.refused(
        "decrypt store a.ct --secret secret -o result.csv",
        "plan the formula `x`",
    );
    folder.refused("run x+1 -e x=a.ct", "kept");
    folder.refused("plan x**4 -e x=a.ct -o question", "--keep 2");
    folder.refused("plan x -e x=a.ct -e x=a.csv -o question", "a.csv");
    folder.refused("plan x+y -e x=a.csv -p y=a.ct -o question", "kept");

    folder.ok("plan x+1 -e x=a.ct -o question");
    folder.refused("keygen question --secret other --public keys", "--reuse");
    folder.refused(
        "keygen question --reuse secret --public secret --force",
        "secret",
    );
    folder.ok("keygen question --reuse secret --public keys");
    folder.refused("eval question --public keys -e x=a.ct -o b.ct", "--force");
    folder.refused(
        "eval question --public keys -e x=a.ct -o a.ct --force",
        "input",
    );
    folder.ok("encrypt store x=b.csv --key secret -o a.ct --force");
}

#[test]
fn processes_sum_their_own_blocks_and_the_plan_finishes_them() {
    let folder = stored();
    let both = "-e x=a.ct -e x=b.ct";
    folder.ok(&format!("plan mean(x,0) {both} -o question"));
    folder.ok("keygen question --reuse secret --public keys");
    for (blocks, part) in [("0..1", "first"), ("1..2", "second")] {
        folder.ok(&format!(
            "eval question --public keys {both} --blocks {blocks} -o {part}"
        ));
    }
    folder.refused(
        "decrypt question first second --secret secret -o result.csv",
        "is the server's",
    );
    folder.refused("eval question --public keys -e x=first -o reply", "1..2");
    folder.ok("eval question --public keys -e x=first -e x=second -o reply");
    assert_near(&decrypt(&folder), &[40.0, 0.75]);
}

#[test]
fn a_total_takes_messages_from_files_and_from_a_pipe() {
    let folder = Folder::new();
    folder.write("reading.csv", "7,250\n");
    folder.ok("plan total+x -e total=2:0..255 -e x=2:0..255 --terms 3 -o plan");
    folder.ok("keygen plan --secret secret --public public");
    for message in ["m0", "m1", "m2", "m3"] {
        folder.ok(&format!(
            "encrypt plan x=reading.csv --key secret -o {message}"
        ));
    }
    folder.ok("eval plan --public public -e x=m0 -o total");

    let adding = "eval plan --public public -e total=total -o total";
    folder.refused(&format!("{adding} -e x=m1"), "--force");
    let mut child = folder
        .command(&format!("{adding} --force -e x=-"))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(&[folder.read("m1"), folder.read("m2")].concat())
        .unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(folder.ok("inspect total")["kept"]["terms"], 3);
    folder.refused(&format!("{adding} --force -e x=m3"), "4 terms");
    assert_eq!(ask(&folder, "x", "-e x=total").numbers, [21.0, 750.0]);
}
