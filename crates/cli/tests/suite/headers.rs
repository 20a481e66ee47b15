//! Column names reach a CSV result where its columns keep their meaning.

use serde_json::json;

use crate::harness::{Folder, npy};

const OPERANDS: &str = "-p w=w.csv -p b=b.csv";

fn folder(w_header: &str, b_header: &str) -> Folder {
    let folder = Folder::new();
    folder.write("x.csv", "age,dose\n1,2\n3,4\n");
    folder.write("w.csv", format!("{w_header}\n1,0\n10,1\n"));
    folder.write("b.csv", format!("{b_header}\n100,200\n"));
    folder
}

/// The result of `run`, which the separate commands must give too.
fn result(folder: &Folder, formula: &str, plain: &str) -> String {
    let ok = |command: String| folder.ok(command.trim_end());
    ok(format!("run {formula} -e x=x.csv -o run.csv {plain}"));
    ok(format!("plan {formula} -e x=x.csv -o plan {plain}"));
    folder.ok("keygen plan --secret secret --public public --force");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
    ok(format!(
        "eval plan --public public -e x=x.ct -o y.ct {plain}"
    ));
    folder.ok("decrypt plan y.ct --secret secret -o y.csv");
    assert_eq!(folder.read("y.csv"), folder.read("run.csv"));
    String::from_utf8(folder.read("y.csv")).unwrap()
}

#[test]
fn the_weights_name_a_products_columns() {
    for b_header in ["", "cat,dog", "# A comment"] {
        let folder = folder("Model 1\ncat,dog", b_header);
        assert_eq!(
            result(&folder, "x@w+b", OPERANDS),
            "cat,dog\n121,202\n143,204\n"
        );
        assert_eq!(folder.ok("inspect x.ct")["columns"], json!([]));
    }
    assert_eq!(
        result(&folder("cat,dog", ""), "x@w.T", "-p w=w.csv"),
        "1,12\n3,34\n"
    );
}

#[test]
fn an_encrypted_operands_names_go_sealed_through_the_server_unless_withheld() {
    let folder = folder("cat,dog", "");
    assert_eq!(
        result(&folder, "w@x", "-p w=w.csv --by-position"),
        "age,dose\n1,2\n13,24\n"
    );
    for file in ["plan", "x.ct", "y.ct"] {
        assert!(!folder.read(file).windows(4).any(|bytes| bytes == b"dose"));
    }

    folder.ok("decrypt plan y.ct --secret secret -o y.csv --no-header");
    assert_eq!(folder.read("y.csv"), b"1,2\n13,24\n");
    folder.ok("run w@x -e x=x.csv -p w=w.csv -o y.csv --no-header");
    assert_eq!(folder.read("y.csv"), b"1,2\n13,24\n");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct --no-header");
    folder.ok("eval plan --public public -e x=x.ct -p w=w.csv -o y.ct");
    assert_eq!(
        folder.ok("decrypt plan y.ct --secret secret -o y.csv")["columns"],
        json!([])
    );
}

#[test]
fn a_vector_with_names_is_written_as_a_row() {
    let folder = folder("cat,dog", "");
    folder.write("x.npy", npy("|i1", false, "(2,)", &[1, 2]));
    folder.ok("run x@w -e x=x.npy -p w=w.csv -o y.csv");
    assert_eq!(folder.read("y.csv"), b"cat,dog\n21,2\n");
}

#[test]
fn names_stay_text() {
    for (header, want) in [
        (
            "\"a,b\",\"say \"\"hi\"\"\nagain\"",
            ["a,b", "say \"hi\"\nagain"],
        ),
        ("=SUM(A:A),@cmd", ["'=SUM(A:A)", "'@cmd"]),
        ("\"\t+a\",-b", ["'+a", "'-b"]),
        ("größe;=a,b", ["größe;=a", "b"]),
    ] {
        let text = result(&folder(header, ""), "x@w", "-p w=w.csv");
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        assert_eq!(Vec::from_iter(reader.headers().unwrap()), want);
        assert!(text.ends_with("\n21,2\n43,4\n"), "{text}");
        assert!(!header.contains(';') || text.starts_with('"'), "{text}");
    }
}

#[test]
fn headers_that_disagree_give_a_note_and_no_names() {
    let folder = folder("cat,dog", "fox,hen");
    assert_eq!(result(&folder, "x@w+b", OPERANDS), "121,202\n143,204\n");
    let output = folder.call(&format!("run x@w+b -e x=x.csv {OPERANDS} -o y.csv"));
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(
        notes.contains("`w` has the column `cat` where `b` has `fox`"),
        "{notes}"
    );
}
