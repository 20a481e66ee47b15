use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use cipherblas::ndarray::Array2;
use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::Params;
use serde::Deserialize;

use crate::timing::Run;

/// The scripts whose libraries have no current build for a newer Python.
const ON_OLDER_PYTHON: [&str; 4] = [
    "concrete_row.py",
    "heu_product.py",
    "openfhe_bootstrap.py",
    "openfhe_product.py",
];

/// Another library, in a process that stays alive so that its runs can alternate with ours.
///
/// The script prints one line that names the library, reads its operands, sets up and prints
/// `ready`. Then it answers each line of its input with one run, as a line of JSON.
pub struct Peer {
    pub name: String,
    process: Child,
    answers: BufReader<ChildStdout>,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(flatten)]
    run: Run,
    ring: Option<(usize, u32)>,
}

/// The level of a ring of this degree with moduli of this many bits, by the table that we use.
fn security_of(degree: usize, log_q: u32) -> Result<u32> {
    let levels = [Security::Bits256, Security::Bits192, Security::Bits128];
    let admits = |(top_degree, top)| top_degree == degree && log_q <= top;
    let level = levels
        .into_iter()
        .find(|&level| Params::largest(level).any(admits));
    Ok(level
        .context("the parameters give less than 128-bit security")?
        .bits())
}

impl Peer {
    /// Starts `peers/<name>` on one thread, from what `benches/scoreboard` installed in `folder`.
    pub fn start(
        folder: &Path,
        name: &str,
        arguments: &[&str],
        operands: &[&Array2<f64>],
    ) -> Result<Self> {
        let mut command = Command::new(folder.join(match name {
            "lattigo" | "poulpy" => name,
            "orion_network.py" => "orion/bin/python",
            _ if ON_OLDER_PYTHON.contains(&name) => "python3.10/bin/python",
            _ => "python3.11/bin/python",
        }));
        if name.ends_with(".py") {
            command.arg("-B").arg(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("../peers")
                    .join(name),
            );
        }
        let mut process = command
            .args(arguments)
            .envs([
                ("GOMAXPROCS", "1"),
                ("OMP_NUM_THREADS", "1"),
                ("OPENBLAS_NUM_THREADS", "1"),
                ("RAYON_NUM_THREADS", "1"),
            ])
            // Either would keep OpenBLAS from its best kernel.
            .env_remove("OPENBLAS_CORETYPE")
            .env_remove("OPENBLAS_L2_SIZE")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("the peer {name} did not start"))?;
        let answers = BufReader::new(process.stdout.take().context("the peer has no output")?);
        let mut peer = Self {
            name: name.into(),
            process,
            answers,
        };
        peer.name = peer.answer()?;
        for operand in operands {
            let values = operand.as_standard_layout();
            peer.send(format!("{} {}\n", operand.nrows(), operand.ncols()).as_bytes())?;
            peer.send(bytemuck::cast_slice(
                values.as_slice().expect("its layout is standard"),
            ))?;
        }
        // The peer's setup must not overlap a run of ours.
        ensure!(peer.answer()? == "ready", "{} is out of step", peer.name);
        Ok(peer)
    }

    /// Asks for one run. A peer with one job ignores the request's text.
    pub fn ask(&mut self, request: &str) -> Result<Run> {
        self.send(format!("{request}\n").as_bytes())?;
        let Answer { run, ring } = serde_json::from_str(&self.answer()?)?;
        let security = ring
            .map(|(degree, log_q)| security_of(degree, log_q))
            .transpose()?;
        Ok(Run {
            security: security.or(run.security),
            ..run
        })
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self
            .process
            .stdin
            .as_mut()
            .context("the peer has no input")?
            .write_all(bytes)?)
    }

    fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(
            self.answers.read_line(&mut line)? > 0,
            "the peer {} stopped",
            self.name
        );
        Ok(line.trim().into())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes the script's input, which ends it.
        self.process.wait().ok();
    }
}
