//! What the fuzz targets check. Most of it is shared with the seeded mutation tests.
#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the shared modules have other users"
)]

#[path = "../../crates/cipherblas/tests/golden/cases.rs"]
mod cases;
#[path = "../../crates/cipherblas/tests/golden/forgery.rs"]
mod forgery;
#[path = "../../crates/cli/src/table/mod.rs"]
mod table;

use std::sync::LazyLock;

use cases::CASES;
use cipherblas::ndarray::{ArrayD, IxDyn, arr1, arr2};
use cipherblas::{Answer, Client, FileKind, Fingerprint, Job, Operand, Plan, Reference, Server};
use cipherblas_base::container::Header;
use forgery::Stored;
use tempfile::TempDir;

const FOLDER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../crates/cipherblas/tests/golden"
);

/// Keeps all work on the fuzzer's own thread, so that coverage repeats.
pub fn on_one_thread() {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
        .unwrap();
}

/// Takes the place of a plan's payload from `file`, and seals it with new checksums.
pub fn plan(file: &[u8]) {
    let Some(payload) = file.get(155..file.len().saturating_sub(32)) else {
        return;
    };
    let none = Fingerprint::NONE;
    let header = Header {
        kind: FileKind::Plan,
        plan: none,
        key: none,
        object: none,
    };
    let sealed = forgery::seal(vec![(header, 2, vec![payload.to_vec()])]);
    if let Ok(plan) = Plan::read_within(&sealed[..], forgery::limits()) {
        let fits = |case: &&cases::Case| {
            case.formula == plan.formula() && plan.operand_shape("x") == Some(case.secret[0].1)
        };
        let mut alike = CASES.iter().filter(fits).chain(&CASES[1..2]);
        alike.any(|case| forgery::check_forged_plan(&plan, case).is_ok());
    }
}

/// The first byte picks a stored case, and the rest changes its file of this kind.
pub fn stored(kind: FileKind, data: &[u8]) {
    static ALL: LazyLock<Vec<Stored>> = LazyLock::new(Stored::all);
    if let [case, program @ ..] = data
        && !program.is_empty()
    {
        ALL[usize::from(*case) % ALL.len()].forge(kind, program);
    }
}

/// The first byte picks an option, and the rest is a formula in x, y, w and b.
pub fn formula(data: &[u8]) {
    let Some((option, Ok(text))) = data
        .split_first()
        .map(|(of, text)| (of, str::from_utf8(text)))
    else {
        return;
    };
    let Ok(job) = Job::within(text, forgery::limits()) else {
        return;
    };
    let mut operands: forgery::Operands = vec![
        ("x", true, arr2(&[[1.0, -2.0], [2.0, 0.0]]).into_dyn()),
        ("y", true, arr2(&[[-1.0, 1.0]]).into_dyn()),
        ("w", false, arr2(&[[2.0, 1.0], [-1.0, 2.0]]).into_dyn()),
        ("b", false, arr1(&[-3.0, 4.0]).into_dyn()),
    ];
    operands.retain(|(name, ..)| {
        text.split(|c: char| !c.is_alphanumeric())
            .any(|of| of == *name)
    });
    let declare = |job, (name, encrypted, data): &(&str, bool, ArrayD<f64>)| {
        (if *encrypted {
            Job::encrypted
        } else {
            Job::plain
        })(job, name, Operand::like(data))
    };
    let job = operands.iter().fold(job.public_bounds(), declare);
    let job = match option % 4 {
        0 => job.client_steps(),
        1 => job.exact(),
        2 => job.relative_tolerance(0.01).hide_plain(),
        _ => job.relative_tolerance(0.01).share_result().any_scheme(),
    };
    let planned = job.plan();
    if let Err(error) = &planned {
        assert!(
            !error.to_string().contains("the plan's"),
            "the checker refuses the planner's own work: {error}"
        );
    }
    let Ok(plan) = planned else { return };
    // Data may lie outside a function's domain, and a result may be noise or too large. Those refusals are sound.
    let Ok((answers, wanted)) = answers(&plan, &operands) else {
        return;
    };
    for (answer, want) in answers.into_iter().zip(wanted) {
        let bounds = answer.error_bounds();
        if let (Ok(got), Ok(want)) = (
            answer.into_array::<f64, IxDyn>(),
            want.into_array::<f64, IxDyn>(),
        ) {
            assert!(
                (bounds - (got - want).abs())
                    .iter()
                    .all(|&room| room >= 0.0),
                "{plan}"
            );
        }
    }
}

/// The results under encryption, and those in the clear.
fn answers(
    plan: &Plan,
    operands: &forgery::Operands,
) -> cipherblas::Result<(Vec<Answer>, Vec<Answer>)> {
    let client = Client::generate(plan)?;
    let mut server = Server::builder(plan);
    let mut reference = Reference::new(plan);
    let mut inputs = Vec::new();
    for (name, encrypted, data) in operands {
        reference = reference.operand(name, data)?;
        if *encrypted {
            inputs.push(client.encrypt(name, data)?);
        } else {
            server = server.plain(name, data)?;
        }
    }
    let replies = server.prepare()?.eval_all(client.public_keys(), &inputs);
    assert!(
        matches!(replies, Ok(_) | Err(cipherblas::Error::Limit(_))),
        "{plan}"
    );
    Ok((client.decrypt_all(&replies?)?, reference.evaluate_all()?))
}

pub fn table(extension: &str, bytes: &[u8]) {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
    table::oracle::read(
        &FOLDER.path().join("table").with_extension(extension),
        bytes,
    );
}
