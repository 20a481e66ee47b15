//! `prepare`, and `eval --prepared`.

use crate::harness::Folder;

const EVAL: &str = "eval plan --public public -e x=x.ct -o y.ct";
const DECRYPT: &str = "decrypt plan y.ct --secret secret -o y.csv";

#[test]
fn prepared_weights_stand_in_for_the_plain_operands() {
    let folder = Folder::evaluated();
    folder.ok("prepare plan -p w=w.csv -p b=b.csv -o weights");
    assert_eq!(
        folder.ok("inspect weights")["kind"],
        "file of prepared weights"
    );
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(
            folder
                .path("weights")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
    }
    for plain in ["", "-p w=w.csv -p b=b.csv"] {
        let report = folder.ok(format!("{EVAL} --prepared weights {plain}").trim());
        folder.ok(DECRYPT);
        folder.assert_answer("y.csv", &report["error_bound"]);
    }

    folder.write("other.csv", "0,0\n");
    folder.refused(
        &format!("{EVAL} --prepared weights -p b=other.csv"),
        "stale",
    );
    folder.refused(
        &format!("{EVAL} --prepared x.ct"),
        "x.ct: this is a ciphertext",
    );
    folder.refused(
        &format!("{EVAL} --prepared weights --blocks 0..1"),
        "--parts-key",
    );
    folder.refused("prepare plan -p w=w.csv -o weights", "needs `b`");
    folder.refused(
        "prepare plan -p w=w.csv -p b=b.csv -o x.ct",
        "exists and is not",
    );
    folder.ok("plan x@w+b -e x=x.csv -p w=w.csv -p b=b.csv --tolerance 0.5 -o other");
    folder.ok("prepare other -p w=w.csv -p b=b.csv -o weights");
    folder.refused(&format!("{EVAL} --prepared weights"), "plan");
}

#[test]
fn an_index_may_be_shorter_than_declared_and_a_result_keeps_its_header() {
    let folder = Folder::new();
    folder.write("x.csv", "1,2\n");
    folder.write("d.csv", "1,0\n0,1\n5,5\n");
    folder.plan("x@d.T -e x=1x2:-9..9 -p d=1000x2:-9..9");
    folder.ok("prepare plan -p d=d.csv -o index");
    assert_eq!(
        folder.request("x=x.csv", "--prepared index", ""),
        "1,2,15\n"
    );

    folder.write("w.csv", "cat,dog\n1,0\n3,1\n");
    folder.plan("x@w -e x=1x2:-9..9 -p w=2x2:-9..9");
    folder.ok("prepare plan -p w=w.csv -o index");
    assert_eq!(
        folder.request("x=x.csv", "--prepared index", ""),
        "cat,dog\n7,2\n"
    );
}
