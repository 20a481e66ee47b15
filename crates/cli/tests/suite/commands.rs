use std::fs;

use crate::harness::{Folder, OPERANDS};

#[test]
fn run_writes_the_answer_and_reports_every_key() {
    let folder = Folder::new();
    let report = folder.ok(&format!(
        "run x@w+b {OPERANDS} --tolerance 1e-4 --threads 3 -o y.csv"
    ));
    folder.assert_answer("y.csv", &report["error_bound"]);
    let number = |pointer: &str| {
        report
            .pointer(pointer)
            .and_then(|value| value.as_f64())
            .unwrap()
    };
    assert!(number("/max_error") <= number("/error_bound") && number("/error_bound") <= 1e-4);
    assert!(report["method"] == "blas" && report["scheme"] == "ckks");
    assert!(number("/security_bits") >= 128.0 && number("/ring_degree") > number("/log_q"));
    for stage in ["keygen", "encrypt", "prepare", "eval", "decrypt"] {
        assert!(number(&format!("/seconds/{stage}")) > 0.0);
    }
    for part in ["keys", "input", "output"] {
        assert!(number(&format!("/bytes/{part}")) > 0.0);
    }
}

#[test]
fn five_commands_work_with_the_secret_absent_from_the_server() {
    let client = Folder::new();
    let server = Folder::new();
    let plan =
        server.ok("plan x@w+b -e x=100x3:-2.0..2.0:norm=2 -p w=w.csv -p b=2:-1.0..1.0 -o plan");
    client.write("plan", server.read("plan"));
    client.ok("keygen plan --secret secret --public public --tolerance 1e-3");
    client.ok("encrypt plan x=x.csv --key secret -o x.ct");
    for name in ["public", "x.ct"] {
        server.write(name, client.read(name));
    }
    let report = server.ok("eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o y.ct");
    assert!(report["seconds"]["eval"].is_f64());
    client.write("y.ct", server.read("y.ct"));
    client.ok("decrypt plan y.ct --secret secret -o y.csv");
    client.assert_answer("y.csv", &plan["error_bound"]);
}

#[test]
fn two_operands_may_be_encrypted() {
    let folder = Folder::new();
    let plan = folder.ok("plan x@w+b -e x=x.csv -e w=w.csv -p b=b.csv --method bicyclic -o plan");
    assert!(plan["method"] == "bicyclic");
    folder.ok("keygen plan --secret secret --public public");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
    folder.ok("encrypt plan w=w.csv --key secret -o w.ct");
    folder.refused(
        "eval plan --public public -e x=x.ct -p b=b.csv -o y.ct",
        "`w`",
    );
    folder.ok("eval plan --public public -e w=w.ct -e x=x.ct -p b=b.csv -o y.ct");
    folder.ok("decrypt plan y.ct --secret secret -o y.csv");
    folder.assert_answer("y.csv", &plan["error_bound"]);
}

#[test]
fn the_public_keys_encrypt_when_the_plan_allows_it() {
    let folder = Folder::evaluated();
    folder.refused(
        "encrypt plan x=x.csv --key public -o x.ct",
        "public encryption",
    );
    let plan = folder.ok(&format!(
        "plan x@w+b {OPERANDS} --public-encryption -o plan --force"
    ));
    folder.ok("keygen plan --secret secret --public public --force");
    folder.ok("encrypt plan x=x.csv --key public -o x.ct");
    folder.ok("eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o y.ct");
    folder.ok("decrypt plan y.ct --secret secret -o y.csv");
    folder.assert_answer("y.csv", &plan["error_bound"]);
    for (part, name) in [("keys", "public"), ("input", "x.ct"), ("output", "y.ct")] {
        assert_eq!(plan["bytes"][part], folder.read(name).len());
    }
}

#[test]
fn a_spec_declares_integers_by_how_it_is_written() {
    let folder = Folder::new();
    let scheme = |range| {
        folder.ok(&format!(
            "plan -w@x -e x=3:{range} -p w=2x3:-9..9 -o plan --force"
        ))
    };
    assert_eq!(scheme("0..16")["scheme"], "bfv");
    assert_eq!(scheme("0..16.0")["scheme"], "ckks");
    assert_eq!(scheme("-1e-3..1e-3")["scheme"], "ckks");
}

#[test]
fn plan_says_which_bounds_become_public() {
    let output = Folder::new().call(&format!("plan x@w+b {OPERANDS} --explain -o plan"));
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(notes.contains("x, w, b") && notes.contains("public") && notes.contains("chosen"));
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains("2x3 reals in -2.0..2.0")
    );
}

#[test]
fn inspect_names_each_kind_of_file() {
    let folder = Folder::evaluated();
    let plan = folder.ok("inspect plan");
    for (name, kind) in [
        ("secret", "secret key"),
        ("public", "public key bundle"),
        ("x.ct", "ciphertext"),
    ] {
        let report = folder.ok(&format!("inspect {name}"));
        assert!(
            report["kind"] == kind && report["plan"] == plan["plan"],
            "{report}"
        );
    }
    assert_eq!(
        folder.ok("inspect y.ct")["shape"],
        serde_json::json!([2, 2])
    );
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_secret_key() {
    use std::os::unix::fs::PermissionsExt;
    let mode = fs::metadata(Folder::evaluated().path("secret"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn the_demo_classifies_the_digits() {
    let report = Folder::new().ok("demo");
    assert!(
        report["digits"]["right"] == 551 && report["digits"]["max_error"] == 0.0,
        "{report}"
    );
    let network = &report["network"];
    assert!(
        network["method"] == "network" && network["max_error"].as_f64().unwrap() <= 0.4,
        "{network}"
    );
    assert!(network["right"].as_u64().unwrap() >= 160, "{network}");
    assert!(report["product"]["max_error"].as_f64().unwrap() <= 1e-3);
}

#[test]
fn additive_schemes_use_the_same_commands() {
    let folder = Folder::new();
    folder.write("x.csv", "7,9,-11\n-8,10,12\n");
    folder.write("w.csv", "1,0\n-2,5\n3,-6\n");
    folder.write("b.csv", "1,-1\n");
    for (scheme, method) in [
        ("ristretto", "table"),
        ("p256", "strassen"),
        ("paillier", "cussen"),
    ] {
        let plan = folder.ok(&format!(
            "plan x@w+b {OPERANDS} --scheme {scheme} --method {method} -o plan --force"
        ));
        assert!(
            plan["scheme"] == scheme && plan["ring_degree"].is_null() && plan["log_q"].is_null()
        );
        folder.ok("keygen plan --secret secret --public public --force");
        folder.ok("encrypt plan x=x.csv --key public -o x.ct");
        let report = folder.ok("eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o y.ct");
        assert_eq!(report["method"], method);
        folder.ok("decrypt plan y.ct --secret secret -o y.csv");
        assert_eq!(folder.read("y.csv"), b"-43,110\n9,-23\n");
    }
}

#[test]
fn goals_and_caps_reach_the_planner() {
    let folder = Folder::new();
    let plan = "plan x@w -e x=1x768:-1.0..1.0 -p w=768x3072:-1.0..1.0 -o plan --force";
    let traffic = |options: &str| {
        let bytes = &folder.ok(&format!("{plan} {options}"))["bytes"];
        bytes["input"].as_u64().unwrap() + bytes["output"].as_u64().unwrap()
    };
    assert!(traffic("--least traffic") < traffic("--least time"));
    let capped = folder.ok(&format!("{plan} --least traffic --max-keys 1kB"));
    assert!(capped["bytes"]["keys"].as_u64() <= Some(1000));
    folder.refused(&format!("{plan} --max-memory 1MB"), "memory within 1.0 MB");
    let bound = folder.ok(&format!("{plan} --relative-tolerance 1e-3"))["error_bound"].as_f64();
    assert!((0.1..0.769).contains(&bound.unwrap()));
}

#[test]
fn each_side_can_ask_for_its_privacy_and_insist_on_it() {
    let folder = Folder::evaluated();
    let eval = "eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o y.ct --hide-plain";
    let keygen = "keygen plan --secret secret --public public --force --share-result";
    folder.refused(eval, "can reveal the plain operands");
    folder.refused(keygen, "noise that depends on the key");
    let shared = folder.ok(&format!("run x@w+b {OPERANDS} --share-result"));
    assert!(shared["shareable"] == true && shared["hides_plain"] == false);

    let report = folder.ok(&format!(
        "plan x@w+b {OPERANDS} -o plan --force --hide-plain"
    ));
    assert!(report["shareable"] == true && report["hides_plain"] == true);
    for command in [keygen, "encrypt plan x=x.csv --key secret -o x.ct", eval] {
        folder.ok(command);
    }
    folder.ok("decrypt plan y.ct --secret secret -o y.csv");
    folder.assert_answer("y.csv", &report["error_bound"]);
}
