//! A plan with a counted budget of shown values, and the count beside its key.

use std::fs;
use std::process::Stdio;

use cipherblas::{Limits, Plan};
use cipherblas_base::container::Reader;
use cipherblas_ir as ir;
use cipherblas_program::network::Settings;

use crate::harness::Folder;

const BUDGET: u64 = 1 << 24;
/// The bytes of a count with no replies, and those that each reply adds.
const COUNT_BYTES: usize = 64;
const REPLY_BYTES: usize = 16;

/// A folder with `job.plan`, a network with a counted budget. The planner counts only where bootstraps make that pay,
/// and their keys are too large for a test.
pub fn with_counted_plan() -> Folder {
    let folder = Folder::new();
    let report = folder
        .ok("plan (x@w)**2 -e x=x.csv -p w=w.csv --method network --tolerance 0.01 -o job.plan");
    assert!(report["counted_values"].is_null() && report["bootstraps"] == 0);
    let file = folder.read("job.plan");
    let block = Reader::new(&file[..]).unwrap().block(u64::MAX).unwrap();
    let mut program: ir::Program = ir::decode(&block[2..]).unwrap();
    let op = program.body.ops.last_mut().unwrap();
    let mut settings: Settings = ir::decode(&op.settings).unwrap();
    settings.counted_values = Some(BUDGET);
    op.settings = ir::encode(&settings).unwrap();
    let plan = Plan::new(&program, Limits::default(), Vec::new()).unwrap();
    folder.write("job.plan", plan.to_bytes());
    folder
}

/// Checks that `y.csv` holds the result of that plan.
pub fn assert_squares(folder: &Folder) {
    let got = folder.csv("y.csv").concat();
    assert_eq!(got.len(), 4);
    for (got, sum) in got.iter().zip([0.475_f64, -0.45, -0.225, 0.75]) {
        assert!(
            (got - sum * sum).abs() <= 0.01,
            "{got} is not {sum} squared"
        );
    }
}

#[test]
fn processes_share_the_count_and_nothing_is_lost_without_it() {
    let folder = with_counted_plan();
    assert_eq!(folder.ok("inspect job.plan")["counted_values"], BUDGET);
    let report = folder.ok("keygen job.plan --secret secret --public public");
    let count = format!("key-{}.count", report["key"].as_str().unwrap());
    assert!(report["count"].as_str().unwrap().ends_with(&count));

    let encrypt = "encrypt job.plan x=x.csv --key secret -o x.ct";
    for reply in ["a", "b", "c"] {
        folder.ok(encrypt);
        folder.ok(&format!(
            "eval job.plan --public public -e x=x.ct -p w=w.csv -o {reply}.ct"
        ));
    }
    let processes = ["a", "b", "c", "a"].map(|reply| {
        let mut command =
            folder.command(&format!("decrypt job.plan {reply}.ct --secret secret -o -"));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().unwrap()
    });
    for mut process in processes {
        assert!(process.wait().unwrap().success());
    }
    assert_eq!(folder.read(&count).len(), COUNT_BYTES + 3 * REPLY_BYTES);

    let decrypt = "decrypt job.plan a.ct --secret secret -o y.csv";
    folder.write(&count, "");
    folder.refused(decrypt, "is damaged");
    fs::remove_file(folder.path(&count)).unwrap();
    for command in [
        encrypt,
        decrypt,
        "keygen job.plan --reuse secret --public other",
    ] {
        folder.refused(command, "is missing");
        folder.ok(&format!("{command} --private-result"));
    }
    assert_squares(&folder);
    assert!(!folder.path(&count).exists());
}

#[test]
fn keygen_refuses_before_it_makes_a_key_or_a_count() {
    let folder = with_counted_plan();
    folder.refused("keygen job.plan --secret - --public public", "is no file");
    folder.refused(
        "keygen job.plan --secret secret --public public --limit file=1000",
        "the file limit",
    );
}
