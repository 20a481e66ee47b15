//! `serve` and `ask`, over loopback.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::counting::{assert_squares, with_counted_plan};
use crate::harness::{Folder, OPERANDS};

const WEIGHTS: &str = "-p w=w.csv -p b=b.csv";

/// A running `serve`, which is killed when this is dropped.
struct Served {
    process: Child,
    notes: Lines<BufReader<ChildStderr>>,
    url: String,
}

impl Served {
    fn start(folder: &Folder, arguments: &str) -> Self {
        let mut command = folder.command(&format!("serve {arguments} --listen 127.0.0.1:0"));
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut served = Self {
            notes: BufReader::new(process.stderr.take().unwrap()).lines(),
            process,
            url: String::new(),
        };
        served.url = served.await_note("Listening on ");
        served
    }

    /// The rest of the next line of standard error that starts with `start`.
    fn await_note(&mut self, start: &str) -> String {
        let mut seen = String::new();
        for line in self.notes.by_ref().map(Result::unwrap) {
            if let Some(rest) = line.strip_prefix(start) {
                return rest.into();
            }
            seen += &line;
        }
        panic!("serve has ended: {seen}")
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    fn ask(&self, arguments: &str) -> String {
        format!("ask {} {arguments}", self.url)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn planned() -> Folder {
    let folder = Folder::new();
    folder.ok(&format!("plan x@w+b {OPERANDS} -o job.plan"));
    folder
}

#[test]
fn weights_are_served_swapped_and_kept_if_the_new_ones_are_bad() {
    let folder = planned();
    let mut served = Served::start(&folder, &format!("job.plan {WEIGHTS}"));
    let ask = served.ask("-e x=x.csv -o y.csv");
    let report = folder.ok(&ask);
    folder.assert_answer("y.csv", &report["error_bound"]);

    folder.write("b.csv", "1000,0\n");
    served.signal(Signal::HUP);
    served.await_note("warning: `job` stays as it was");
    folder.ok(&ask);
    folder.assert_answer("y.csv", &report["error_bound"]);

    folder.write("b.csv", "0.5,-1\n");
    served.signal(Signal::HUP);
    served.await_note("Loaded `job`");
    folder.ok(&ask);
    assert!((folder.csv("y.csv")[0][0] - 0.975).abs() <= 1e-3);

    served.signal(Signal::TERM);
    assert!(served.process.wait().unwrap().success());
}

#[test]
fn several_plans_go_by_name_with_columns_ids_and_bad_rows() {
    let folder = planned();
    folder.ok(&format!("prepare job.plan {WEIGHTS} -o job.weights"));
    folder.write("v.csv", "total,gap\n1,1\n1,-1\n");
    folder.ok("plan x@v -e x=3x2:0..9:names=a,b -p v=v.csv -o second.plan");
    folder.ok("prepare second.plan -p v=v.csv -o second.weights");
    let served = Served::start(
        &folder,
        "job.plan sums=second.plan --prepared job=job.weights --prepared sums=second.weights",
    );
    folder.refused(&served.ask("-e x=x.csv -o y.csv"), "choose one with --name");
    let report = folder.ok(&served.ask("--name job -e x=x.csv -o y.csv"));
    folder.assert_answer("y.csv", &report["error_bound"]);

    folder.write("people.csv", "who,b,a\nada,1,5\nbob,2,70\neve,4,3\n");
    let ask = served.ask("--name sums -e x=people.csv --id who -o sums.csv");
    folder.refused(&ask, "--bad-rows skip");
    let report = folder.ok(&format!("{ask} --bad-rows skip"));
    assert_eq!(report["bad_rows"], json!({ "x": [1] }));
    let expected = "who,total,gap\nada,6,4\nbob,NaN,NaN\neve,7,-1\n";
    assert_eq!(folder.text("sums.csv"), expected);
}

#[test]
fn ask_refuses_a_plan_or_tables_that_are_not_as_meant() {
    let folder = planned();
    folder.ok(&format!("plan x@w-b {OPERANDS} -o other.plan"));
    let served = Served::start(&folder, &format!("job.plan {WEIGHTS} --row-quota 1"));
    for (arguments, cause) in [
        ("-e x=x.csv --tolerance 1e-12", "ask for a tighter plan"),
        ("-e x=x.csv --plan other.plan", "wrong plan"),
        ("-e x=x.csv --name other", "the service has [job]"),
        ("-e z=x.csv", "give each of those once"),
        ("-e x=x.csv", "may send 1 rows"),
    ] {
        folder.refused(&served.ask(&format!("{arguments} -o y.csv")), cause);
    }
}

#[test]
fn serve_refuses_unsafe_or_unclear_settings() {
    let folder = planned();
    folder.write("weak", "secret\n");
    folder.write("empty", "\n");
    for (arguments, cause) in [
        ("--listen 0.0.0.0:0", "needs a token"),
        ("--token-file weak", "at least 16"),
        ("--token-file empty", "holds no token"),
        ("job.plan", "two plans have the name `job`"),
        ("twin=job.plan -p w=w.csv", "--prepared NAME=FILE"),
        ("--prepared other=job.weights", "names no plan"),
        ("-p w=w.csv", "`b`"),
    ] {
        folder.refused(&format!("serve job.plan {arguments}"), cause);
    }
}

#[cfg(feature = "tls")]
#[test]
fn tls_and_a_token_guard_the_service() {
    let folder = planned();
    let certificates = concat!(env!("CARGO_MANIFEST_DIR"), "/../service/tests/tls");
    for name in ["authority.pem", "localhost.pem", "localhost.key"] {
        std::fs::copy(format!("{certificates}/{name}"), folder.path(name)).unwrap();
    }
    folder.write("token", "0123456789abcdef\n");
    let guards = "--token-file token --tls-cert localhost.pem --tls-key localhost.key";
    let served = Served::start(&folder, &format!("job.plan {WEIGHTS} {guards}"));
    let ask = served.ask("-e x=x.csv -o y.csv");
    folder.refused(&format!("{ask} --token-file token"), "certificate");
    folder.refused(&format!("{ask} --tls-ca authority.pem"), "401");
    let report = folder.ok(&format!("{ask} --tls-ca authority.pem --token-file token"));
    folder.assert_answer("y.csv", &report["error_bound"]);
}

#[test]
fn a_network_with_a_counted_budget_is_asked_with_no_option_and_leaves_no_count() {
    let folder = with_counted_plan();
    let served = Served::start(&folder, "job.plan -p w=w.csv");
    let files = folder.snapshot().len();
    folder.ok(&served.ask("-e x=x.csv -o y.csv"));
    assert_squares(&folder);
    assert_eq!(folder.snapshot().len(), files + 1);
}
