//! What an output may replace, and where its name may lead.

use crate::harness::{Folder, OPERANDS, npy};

const ENCRYPT: &str = "encrypt plan x=x.csv --key secret -o";
const EVAL: &str = "eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o";
const DECRYPT: &str = "decrypt plan y.ct --secret secret -o";

/// Each command but `keygen`, up to the name of its output.
fn commands() -> [String; 5] {
    let [run, plan] = ["run", "plan"].map(|command| format!("{command} x@w+b {OPERANDS} -o"));
    [run, plan, ENCRYPT.into(), EVAL.into(), DECRYPT.into()]
}

#[test]
fn another_kind_of_file_is_replaced_only_if_it_is_empty_or_by_force() {
    let folder = Folder::evaluated();
    for command in commands() {
        let command = format!("{command} out.csv");
        for other in [npy("|u1", false, "(1,)", &[7]), folder.read("public")] {
            folder.write("out.csv", &other);
            folder.refused(&command, "pass --force");
            folder.ok(&format!("{command} --force"));
            assert_ne!(folder.read("out.csv"), other);
        }
        folder.write("out.csv", "");
        folder.ok(&command);
        folder.ok(&command);
    }
    folder.write("notes.npy", "notes");
    folder.refused(&format!("{DECRYPT} notes.npy"), "is not an .npy table");
    folder.refused(&format!("{ENCRYPT} notes.npy"), "is not a ciphertext");
}

#[test]
fn force_replaces_no_input_and_no_secret_key_however_damaged() {
    let folder = Folder::evaluated();
    let damaged = |bytes: std::ops::Range<usize>| {
        let mut key = folder.read("secret");
        key[bytes].fill(b'?');
        key
    };
    let truncated = folder.read("secret")[..100].to_vec();
    for key in [
        damaged(0..0),
        damaged(0..1),
        damaged(10..11),
        damaged(0..139),
        truncated,
    ] {
        folder.write("key.csv", key);
        for command in commands() {
            folder.refused(&format!("{command} key.csv --force"), "secret key");
        }
        folder.refused(
            "keygen plan --secret new --public key.csv --force",
            "secret key",
        );
    }
    folder.refused(&format!("{EVAL} x.ct --force"), "also an input");
    folder.refused(
        "keygen plan --secret plan --public new --force",
        "also an input",
    );
}

#[test]
fn a_plan_and_public_keys_are_kept_for_the_results_that_need_them() {
    let folder = Folder::evaluated();
    folder.ok(&format!("plan x@w+b {OPERANDS} -o plan"));
    folder.refused(
        &format!("plan x@w-b {OPERANDS} -o plan"),
        "holds a different plan",
    );
    folder.refused(
        "keygen plan --secret new --public public",
        "cannot be made again",
    );
    folder.refused(
        "keygen plan --secret new --public x.ct",
        "is not a public key bundle",
    );
    folder.assert_answer(
        "y.csv",
        &folder.ok(&format!("{DECRYPT} y.csv"))["error_bound"],
    );

    let files = folder.snapshot().len();
    folder.ok(&format!("plan x@w-b {OPERANDS} -o plan --force"));
    let key = &folder.ok("keygen plan --secret secret --public public --force")["key"];
    assert_eq!(&folder.ok("inspect public")["key"], key);
    assert_eq!(&folder.ok("inspect secret")["key"], key);
    assert_eq!(folder.snapshot().len(), files);
}

#[test]
fn standard_output_gets_the_data_alone() {
    let folder = Folder::evaluated();
    let names: &[&str] = if cfg!(unix) {
        &["-", "/dev/stdout"]
    } else {
        &["-"]
    };
    for name in names {
        let pipe = |command: &str, file: &str| {
            let output = folder.call(&format!("{command} {name} --json"));
            assert!(output.status.success(), "{command} {name}");
            folder.write(file, output.stdout);
            let notes = String::from_utf8(output.stderr).unwrap();
            serde_json::from_str::<serde_json::Value>(notes.lines().last().unwrap()).unwrap()
        };
        pipe(&format!("plan x@w+b {OPERANDS} -o"), "plan");
        pipe("keygen plan --force --secret secret --public", "public");
        pipe(ENCRYPT, "x.ct");
        pipe(EVAL, "y.ct");
        folder.assert_answer("y.csv", &pipe(DECRYPT, "y.csv")["error_bound"]);
        folder.refused(
            &format!("decrypt plan x.ct --secret secret --json -o {name}"),
            "evaluate",
        );
    }
    assert!(!folder.path("-").exists());
}

#[test]
fn a_name_is_refused_before_the_work_or_not_at_all() {
    let folder = Folder::evaluated();
    // The table is absent, so a refusal of the output shows that nothing has been read yet.
    for (name, cause) in [
        ("out/", "it names a folder"),
        ("out/.", "it names a folder"),
        ("absent/out", "cannot find its folder"),
        (&"n".repeat(300), "cannot write"),
    ] {
        folder.refused(
            &format!("encrypt plan x=absent.csv --key secret -o {name}"),
            cause,
        );
    }
    let long = "n".repeat(250);
    folder.ok(&format!("{ENCRYPT} {long}"));
    assert_eq!(folder.ok(&format!("inspect {long}"))["kind"], "ciphertext");
}

#[cfg(unix)]
mod modes {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    use super::*;

    fn mode(folder: &Folder, name: &str) -> u32 {
        fs::metadata(folder.path(name)).unwrap().mode() & 0o777
    }

    #[test]
    fn a_dangling_link_gets_its_target_with_the_usual_mode() {
        let folder = Folder::evaluated();
        symlink("target", folder.path("link")).unwrap();
        folder.ok(&format!("{ENCRYPT} link"));
        assert!(folder.path("link").is_symlink());
        assert_eq!(mode(&folder, "target"), mode(&folder, "x.csv"));
    }

    #[test]
    fn a_secret_takes_neither_the_mode_nor_the_owner_of_the_file_it_replaces() {
        let folder = Folder::evaluated();
        let user = fs::metadata(folder.path("x.csv")).unwrap().uid();
        for (command, name) in [
            (format!("run x@w+b {OPERANDS} -o run.csv"), "run.csv"),
            (format!("{DECRYPT} y.npy"), "y.npy"),
            (
                "keygen plan --secret secret --public public --force".into(),
                "secret",
            ),
        ] {
            folder.ok(&command);
            assert_eq!(mode(&folder, name), 0o600, "{command}");
            fs::set_permissions(folder.path(name), Permissions::from_mode(0o644)).unwrap();
            if user == 0 {
                chown(folder.path(name), Some(1), Some(1)).unwrap();
            }
            folder.ok(&command);
            assert_eq!(mode(&folder, name), 0o600, "{command}");
            assert_eq!(
                fs::metadata(folder.path(name)).unwrap().uid(),
                user,
                "{command}"
            );
        }
    }

    #[test]
    fn a_ciphertext_keeps_the_mode_of_the_one_it_replaces() {
        let folder = Folder::evaluated();
        fs::set_permissions(folder.path("x.ct"), Permissions::from_mode(0o640)).unwrap();
        folder.ok(&format!("{ENCRYPT} x.ct"));
        assert_eq!(mode(&folder, "x.ct"), 0o640);
    }

    #[test]
    fn a_file_that_cannot_be_read_is_kept() {
        use std::os::unix::process::CommandExt;
        use std::process::Command;

        let folder = Folder::evaluated();
        let key = folder.read("secret");
        // Root reads everything, so it runs a copy of the program as another user.
        let copied = Command::new("cp")
            .arg(crate::harness::PROGRAM)
            .arg(folder.path("program"))
            .status();
        assert!(copied.unwrap().success());
        fs::set_permissions(folder.path(""), Permissions::from_mode(0o777)).unwrap();
        fs::set_permissions(folder.path("secret"), Permissions::from_mode(0o200)).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", &format!("./program {EVAL} secret --force")]);
        if fs::metadata(folder.path("secret")).unwrap().uid() == 0 {
            command.uid(1);
        }
        let output = command.current_dir(folder.path("")).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            message.contains("may be a secret key, since it cannot be read"),
            "{message}"
        );
        fs::set_permissions(folder.path("secret"), Permissions::from_mode(0o600)).unwrap();
        assert_eq!(folder.read("secret"), key);
    }
}

#[test]
fn an_array_that_looks_like_a_damaged_key_is_replaced() {
    let folder = Folder::new();
    // Its bytes from 139 on are eight zeros and then their complement, as a block starts.
    let data = [&[0; 19][..], &[0xff; 13]].concat();
    folder.write("y.npy", npy("|i1", false, "(32,)", &data));
    folder.ok(&format!("run x@w+b {OPERANDS} -o y.npy"));
}
