//! Work that cannot fit in the process's memory is refused before it starts.

use std::process::Command;

use crate::harness::{Folder, PROGRAM, npy};

/// Runs a command in 400 MB of address space. It must be refused with its estimate.
fn refused_in_little_memory(folder: &Folder, arguments: &str) {
    let script = format!("ulimit -v 400000; exec \"$0\" {arguments} --threads 1");
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", &script, PROGRAM])
        .current_dir(folder.path(""))
        .output();
    let output = output.unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{arguments}: {message}");
    assert!(
        message.contains("needs an estimated") && message.contains("ulimit -v"),
        "{message}"
    );
}

#[test]
fn a_job_that_cannot_fit_is_refused_with_its_estimate() {
    let folder = Folder::new();
    folder.write("x.csv", "0.5\n".repeat(8000));
    refused_in_little_memory(&folder, "run x@x.T -e x=x.csv -o y.npy");
    assert!(!folder.path("y.npy").exists());

    folder.write(
        "bytes.npy",
        npy("|u1", false, "(50000000,)", &vec![0; 50_000_000]),
    );
    refused_in_little_memory(&folder, "run x*2 -e x=bytes.npy");
}

#[test]
fn a_server_that_cannot_fit_is_refused_before_it_reads_its_weights() {
    let folder = Folder::new();
    folder.ok("plan x@w -e x=2x3:-2.0..2.0 -p w=3x20000000:-1.0..1.0 --tolerance 0.01 -o plan");
    folder.ok("keygen plan --secret secret --public public");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
    refused_in_little_memory(
        &folder,
        "eval plan --public public -e x=x.ct -p w=w.csv -o y.ct",
    );
}
