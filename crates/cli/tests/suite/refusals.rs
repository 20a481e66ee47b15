use crate::harness::{Folder, OPERANDS};

#[test]
fn bad_jobs_name_their_cause_and_leave_the_output_alone() {
    let folder = Folder::new();
    folder.write("y.csv", "earlier work");
    folder.write("nan.csv", "1,2,3\n4,nan,6\n");
    for (job, cause) in [
        ("x@w -e x=x.csv -p w=x.csv", "shape mismatch: 2x3 @ 2x3"),
        ("x@v -e x=x.csv -p w=w.csv", "unknown name `v`"),
        (
            "x@w -e x=nan.csv -p w=w.csv",
            "line 2, column 2: the cell is empty or marked as missing",
        ),
        ("x@w -e x=absent.csv -p w=w.csv", "absent.csv"),
        ("x@w -e x=x.csv -p w=w.csv --exact", "fraction"),
        (
            "x@w -e x=x.csv -p w=w.csv --tolerance 1e-40",
            "the best that can is",
        ),
    ] {
        folder.refused(&format!("run {job} -o y.csv"), cause);
    }
    for (spec, cause) in [
        ("2x3:1..", "bad range"),
        ("2x:0..1", "bad dimensions"),
        ("2x3:2..1", "in order"),
    ] {
        folder.refused(
            &format!("plan x@w -e x={spec} -p w=w.csv -o y.csv --force"),
            cause,
        );
    }
}

#[test]
fn a_result_opens_with_the_plan_in_its_secret_key() {
    let folder = Folder::evaluated();
    folder.ok("decrypt plan y.ct --secret secret -o want.csv");
    folder.ok(&format!("plan x@w-b {OPERANDS} -o plan2"));
    for plan in ["plan2", "lost", "secret"] {
        folder.ok(&format!("decrypt {plan} y.ct --secret secret -o got.csv"));
        assert_eq!(folder.read("got.csv"), folder.read("want.csv"));
    }
}

#[test]
fn files_of_another_key_plan_or_kind_are_refused() {
    let folder = Folder::evaluated();
    folder.ok("keygen plan --secret secret2 --public public2");
    folder.ok(&format!("plan x@w-b {OPERANDS} -o plan2"));
    folder.write("large.csv", "0,0,0\n0,0,9.5\n");
    let eval = |files| format!("eval {files} -p w=w.csv -p b=b.csv -o out");
    folder.refused("decrypt plan y.ct --secret secret2 -o y.csv", "wrong key");
    folder.ok("keygen plan2 --secret secret3 --public public3");
    folder.refused("decrypt plan2 y.ct --secret secret3 -o y.csv", "wrong plan");
    folder.refused(
        "decrypt plan y.ct --secret public -o y.csv",
        "a secret key is needed",
    );
    folder.refused(&eval("plan --public public2 -e x=x.ct"), "wrong key");
    folder.refused(
        &eval("plan --public secret -e x=x.ct"),
        "this is a secret key",
    );
    folder.refused(&eval("plan --public public -e x=y.ct"), "holds a result");
    folder.refused(
        "encrypt plan x=large.csv --key secret -o out",
        "row 1, column 2",
    );
    folder.refused(
        "keygen plan --secret s --public p --tolerance 1e-12",
        "tighter plan",
    );
}

#[test]
fn damaged_files_are_refused() {
    let folder = Folder::evaluated();
    let good = folder.read("y.ct");
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 4;
    for (content, cause) in [
        (&good[..good.len() - 1], "truncated"),
        (&flipped, "checksum"),
        (&[&good[..], b"\n"].concat(), "more bytes follow"),
        (b"1,2\n", "not a cipherblas file"),
    ] {
        folder.write("bad.ct", content);
        folder.refused("decrypt plan bad.ct --secret secret -o y.csv", cause);
        folder.refused("inspect bad.ct", cause);
    }
}

#[test]
fn no_output_replaces_a_secret_key_or_an_input() {
    let folder = Folder::evaluated();
    folder.refused("keygen plan --secret secret --public other", "--force");
    folder.refused("keygen plan --secret other --public secret", "secret key");
    folder.refused("keygen plan --secret same --public ./same", "same file");
    folder.refused(&format!("plan x@w+b {OPERANDS} -o secret"), "secret key");
    folder.refused(&format!("run x@w+b {OPERANDS} -o ./x.csv"), "also an input");
    folder.refused(
        &format!("run x@w+b {OPERANDS} -o absent/y.csv"),
        "cannot write",
    );
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::new();
    for options in [
        "--tolerance -1",
        "--tolerance 1 --exact",
        "--security 80",
        "--threads 0",
        "-e x",
    ] {
        assert_eq!(
            folder
                .call(&format!("run x@w+b {OPERANDS} {options}"))
                .status
                .code(),
            Some(2)
        );
    }
}

#[test]
fn a_refusal_is_one_json_object_too() {
    let output = Folder::new().call("inspect x.csv --json");
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        report["error"]
            .as_str()
            .unwrap()
            .contains("not a cipherblas file")
    );
}
