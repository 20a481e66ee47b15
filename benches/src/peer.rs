use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use cipherblas::ndarray::Array2;

/// Another library, in a process that stays alive so that its runs can alternate with ours.
///
/// The script prints one line that describes the library, reads its operands, and then answers
/// each line of its input, usually with the seconds of one checked run.
#[derive(Debug)]
pub struct Peer {
    /// The library, its version and its settings.
    pub description: String,
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    /// Starts `peers/<name>` on one thread. It is a Go module, or a script for the interpreter
    /// that `PYTHON` names or `python3`.
    pub fn start(name: &str, arguments: &[&str], operands: &[&Array2<f64>]) -> Result<Self> {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(name);
        let python = std::env::var_os("PYTHON").unwrap_or_else(|| "python3".into());
        let mut command = Command::new(if path.is_dir() { "go".into() } else { python });
        match path.is_dir() {
            true => command.current_dir(path).args(["run", "."]),
            false => command.arg("-B").arg(path),
        };
        let mut process = command
            .args(arguments)
            .envs([("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("the peer did not start")?;
        let answers = BufReader::new(process.stdout.take().context("the peer has no output")?);
        let mut peer = Self { description: String::new(), process, answers };
        peer.description = peer.answer()?;
        for operand in operands {
            let values: Vec<f64> = operand.iter().copied().collect();
            peer.send(format!("{} {}\n", operand.nrows(), operand.ncols()).as_bytes())?;
            peer.send(bytemuck::cast_slice(&values))?;
        }
        Ok(peer)
    }

    /// Asks for one run, and returns its seconds.
    pub fn run(&mut self) -> Result<f64> {
        self.ask("")
    }

    /// Sends a request that the peer knows by this name.
    pub fn ask(&mut self, request: &str) -> Result<f64> {
        self.send(format!("{request}\n").as_bytes())?;
        Ok(self.answer()?.parse()?)
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.process.stdin.as_mut().context("the peer has no input")?.write_all(bytes)?)
    }

    fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "the peer stopped");
        Ok(line.trim().into())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes the script's input, which ends it.
        self.process.wait().ok();
    }
}
