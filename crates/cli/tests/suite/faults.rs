//! A write that fails or is cut off loses nothing and leaves nothing.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::harness::{Folder, OPERANDS, PROGRAM};

#[test]
fn a_full_disk_keeps_the_earlier_files() {
    let folder = Folder::evaluated();
    folder.write("tall.csv", "0.5,-1,0.25\n".repeat(2000));
    folder.write("y.csv", "earlier work");
    let before = folder.snapshot();
    for arguments in [
        "keygen plan --secret secret --public public --force",
        "encrypt plan x=tall.csv --key secret -o x.ct",
        "eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o y.ct",
        "run x@w -e x=tall.csv -p w=w.csv -o y.csv",
    ] {
        // No file may pass 512 bytes. The signal for that ends the program unless it is ignored.
        for (trap, status) in [("trap '' XFSZ;", Some(1)), ("", None)] {
            let script = format!("{trap} ulimit -c 0; ulimit -f 1; exec \"$0\" {arguments}");
            let mut shell = Command::new("sh");
            let output = shell
                .args(["-c", &script, PROGRAM])
                .current_dir(folder.path(""))
                .output();
            let output = output.unwrap();
            assert_eq!(output.status.code(), status, "{arguments}");
            assert!(
                status.is_none()
                    || String::from_utf8_lossy(&output.stderr).contains("cannot write")
            );
            assert!(folder.snapshot() == before, "{arguments}");
        }
    }
    folder.refused(
        "encrypt plan x=x.csv --key secret -o /dev/full",
        "cannot write /dev/full",
    );
    folder.refused(
        "keygen plan --secret new --public /dev/full",
        "cannot write /dev/full",
    );
}

#[test]
fn an_interrupt_in_the_middle_of_a_write_keeps_the_earlier_file() {
    // The table has several row blocks, of which the first is written before the last is read.
    let folder = Folder::new();
    folder.write("x.csv", "0.5,-1,0.25\n".repeat(70_000));
    folder.plan("x@w -e x=x.csv -p w=w.csv");
    folder.request("x=x.csv", "-p w=w.csv", "");
    let input = folder.read("x.ct");
    let before = folder.snapshot();
    for signal in ["INT", "TERM", "KILL"] {
        // The end of the result never arrives, so the program waits with its output open.
        let reply = folder.read("y.ct");
        let mut command = folder.command("decrypt plan /dev/stdin --secret secret -o x.csv");
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all(&reply[..reply.len() - 1]).unwrap();
        let is_writing = || {
            let open = fs::read_dir(format!("/proc/{}/fd", child.id()))
                .unwrap()
                .flatten();
            let mut files = open.filter_map(|entry| fs::read_link(entry.path()).ok());
            files.any(|file| file.to_string_lossy().ends_with("(deleted)"))
        };
        let start = Instant::now();
        while !is_writing() {
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "the output was never opened"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        let script = format!("kill -{signal} {}", child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
        // A test that is started in the background ignores INT, and so does the program. It then
        // meets the end of its input.
        drop(pipe);
        assert!(!child.wait().unwrap().success());
        assert!(
            folder.snapshot() == before && folder.read("x.ct") == input,
            "{signal}"
        );
    }
}

#[test]
fn a_closed_pipe_is_an_error_for_data_and_none_for_a_report() {
    let folder = Folder::evaluated();
    folder.write("tall.csv", "0.5,-1,0.25\n".repeat(20_000));
    let mut command = folder.command("encrypt plan x=tall.csv --key secret -o /dev/stdout");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 8])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write /dev/stdout"));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command(&format!("run x@w+b {OPERANDS} -o y.csv"));
    assert!(
        command
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap()
            .success()
    );
    folder.assert_answer("y.csv", &1e-3.into());
    let full = File::create("/dev/full").unwrap();
    assert_eq!(
        folder
            .command("inspect plan")
            .stdout(full)
            .output()
            .unwrap()
            .status
            .code(),
        Some(1)
    );
}

#[test]
fn an_input_is_not_replaced_under_another_name() {
    let folder = Folder::evaluated();
    std::os::unix::fs::symlink("x.ct", folder.path("soft")).unwrap();
    fs::hard_link(folder.path("x.ct"), folder.path("hard")).unwrap();
    for output in ["x.ct", "soft", "hard", "plan", "public", "w.csv"] {
        let operands = "-e x=x.ct -p w=w.csv -p b=b.csv";
        folder.refused(
            &format!("eval plan --public public {operands} -o {output}"),
            "also an input",
        );
    }
}
