//! With no option, the five commands protect both sides.

use serde_json::json;

use crate::harness::{Folder, OPERANDS};

const PLAIN: &str = "-p w=w.csv -p b=b.csv";

#[test]
fn plan_refuses_a_secret_table_and_prints_a_declaration_that_works() {
    let folder = Folder::new();
    let output = folder
        .bare_command(&format!("plan x@w+b {OPERANDS} -o plan"))
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && !folder.path("plan").exists(),
        "{message}"
    );
    let declaration = message
        .lines()
        .find_map(|line| line.strip_prefix("  -e x="))
        .unwrap();
    assert_eq!(declaration, "2x3:-2.0..2.0:norm=2.0");

    let planning = format!("plan x@w+b -e x={declaration} {PLAIN} -o plan");
    assert!(
        folder
            .bare_command(&planning)
            .output()
            .unwrap()
            .status
            .success()
    );
    let plan = folder.ok("inspect plan");
    assert_eq!(
        [&plan["protects_replies"], &plan["protects_results"]],
        [true; 2]
    );
    let keygen = folder.ok("keygen plan --secret secret --public public");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
    let eval = folder.ok(&format!(
        "eval plan --public public -e x=x.ct {PLAIN} -o y.ct"
    ));
    for report in [&keygen, &eval] {
        assert_eq!(
            [&report["formula"], &report["error_bound"]],
            [&json!("x@w+b"), &plan["error_bound"]]
        );
    }
    assert_eq!(eval["rows"], 2);
    for name in ["y.csv", "again.csv"] {
        folder.ok(&format!("decrypt plan y.ct --secret secret -o {name}"));
    }
    folder.assert_answer("y.csv", &plan["error_bound"]);
    assert_eq!(folder.read("y.csv"), folder.read("again.csv"));
    folder.refused(
        &format!("eval plan --public public -e x=x.ct {PLAIN} -o z.ct --limit rows=1"),
        "rows of `x` is 2",
    );
}

#[test]
fn a_declaration_has_the_limits_of_uneven_columns() {
    let folder = Folder::new();
    folder.write("x.csv", "0.001,900.5\n-0.0005,100.5\n".repeat(10));
    let output = folder
        .bare_command("plan x.T@x -e x=x.csv -o plan")
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    let declaration = message
        .lines()
        .find_map(|line| line.strip_prefix("  -e x="))
        .unwrap();
    assert!(
        declaration.ends_with(":limits=0.001953125,1024.0"),
        "{message}"
    );
    folder.ok(&format!("plan x.T@x -e x={declaration} -o declared"));
    folder.ok("plan x.T@x -e x=x.csv -o sampled");
    assert_eq!(folder.read("declared"), folder.read("sampled"));
}

#[test]
fn each_side_opts_out_for_itself() {
    let folder = Folder::new();
    let plan = folder.ok(&format!(
        "plan x@w+b {OPERANDS} -o plan --public-encryption --public-plain --private-result"
    ));
    assert_eq!(
        [&plan["protects_replies"], &plan["protects_results"]],
        [false; 2]
    );
    let evaluating = format!("eval plan --public public -e x=x.ct {PLAIN} -o y.ct");
    for (command, option) in [
        (
            "keygen plan --secret secret --public public",
            "--private-result",
        ),
        (
            "encrypt plan x=x.csv --key public -o x.ct",
            "--public-plain",
        ),
        (&evaluating, "--public-plain"),
    ] {
        folder.refused(command, option);
        folder.ok(&format!("{command} {option}"));
    }
    folder.ok("decrypt plan y.ct --secret secret -o y.csv");
    folder.assert_answer("y.csv", &plan["error_bound"]);
}

#[test]
fn a_sender_with_the_public_keys_sends_no_names() {
    let folder = Folder::new();
    folder.write("x.csv", "age,dose\n1,2\n");
    folder.ok("plan 2*x -e x=1x2:0..9 -o plan --public-encryption");
    folder.ok("keygen plan --secret secret --public public");
    for (key, want) in [("public", "2,4\n"), ("secret", "age,dose\n2,4\n")] {
        folder.ok(&format!("encrypt plan x=x.csv --key {key} -o x.ct"));
        assert!(!folder.read("x.ct").windows(4).any(|bytes| bytes == b"dose"));
        folder.ok("eval plan --public public -e x=x.ct -o y.ct");
        folder.ok("decrypt plan y.ct --secret secret -o y.csv");
        assert_eq!(folder.read("y.csv"), want.as_bytes());
    }
}
