use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// A folder to run the program in. It starts with a small job in `x.csv`, `w.csv` and `b.csv`.
pub struct Folder(TempDir);

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_cipherblas");
pub const OPERANDS: &str = "-e x=x.csv -p w=w.csv -p b=b.csv";
/// `x @ w + b` for those files.
pub const ANSWER: [[f64; 2]; 2] = [[1.475, -1.45], [0.775, -0.25]];

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("x.csv", "0.5,-1,0.25\n1.5,0,-0.75\n");
        folder.write("w.csv", "0.1,0.2\n-0.3,0.4\n0.5,-0.6\n");
        folder.write("b.csv", "1.0,-1.0\n");
        folder
    }

    /// A folder whose small job has been through `plan`, `keygen`, `encrypt` and `eval`.
    pub fn evaluated() -> Self {
        let folder = Self::new();
        folder.ok(&format!("plan x@w+b {OPERANDS} -o plan"));
        folder.ok("keygen plan --secret secret --public public");
        folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
        folder.ok("eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o y.ct");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn csv(&self, name: &str) -> Vec<Vec<f64>> {
        let text = String::from_utf8(self.read(name)).unwrap();
        text.lines()
            .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
            .collect()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The CSV result that `run` gives for a job.
    pub fn run(&self, job: &str) -> String {
        self.ok(&format!("run {job} -o result.csv"));
        self.text("result.csv")
    }

    /// Makes a plan and its keys.
    pub fn plan(&self, job: &str) {
        self.ok(&format!("plan {job} -o plan --force"));
        self.ok("keygen plan --secret secret --public public --force");
    }

    /// The CSV result of the separate commands for the operand `x`, with further arguments for each.
    pub fn request(&self, encrypt: &str, eval: &str, decrypt: &str) -> String {
        for command in [
            format!("encrypt plan --key secret -o x.ct {encrypt}"),
            format!("eval plan --public public -e x=x.ct -o y.ct {eval}"),
            format!("decrypt plan y.ct --secret secret -o result.csv {decrypt}"),
        ] {
            self.ok(command.trim_end());
        }
        self.text("result.csv")
    }

    /// Every file, with its content.
    pub fn snapshot(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(self.0.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths
            .map(|path| (path.clone(), fs::read(path).unwrap()))
            .collect();
        files.sort();
        files
    }

    /// Arguments are separated by spaces. No table here is a secret, so `plan` may read bounds from all.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.bare_command(arguments);
        if arguments.starts_with("plan ") {
            command.arg("--public-bounds");
        }
        command
    }

    pub fn bare_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path());
        command
    }

    pub fn call(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs a command that must succeed, and returns its JSON report.
    pub fn ok(&self, arguments: &str) -> Value {
        let output = self.call(&format!("{arguments} --json"));
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs a command that must be refused for this cause, and must change no file.
    pub fn refused(&self, arguments: &str, cause: &str) {
        let before = self.snapshot();
        let output = self.call(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{arguments}: {message}");
        assert!(message.contains(cause), "{arguments}: {message}");
        assert!(
            output.stdout.is_empty() && before == self.snapshot(),
            "{arguments}"
        );
    }

    pub fn assert_answer(&self, name: &str, bound: &Value) {
        let got = self.csv(name);
        assert_eq!(got.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2]);
        for (got, want) in got.iter().flatten().zip(ANSWER.as_flattened()) {
            assert!(
                (got - want).abs() <= bound.as_f64().unwrap(),
                "{got} is not {want}"
            );
        }
    }
}

/// A version 1 `.npy` file.
pub fn npy(element: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{element}', 'fortran_order': {order}, 'shape': {shape}, }}");
    [
        b"\x93NUMPY\x01\x00\x76\x00",
        format!("{header:<117}\n").as_bytes(),
        data,
    ]
    .concat()
}

/// A `.safetensors` file of tensors with these names, types, shapes and bytes.
pub fn safetensors(tensors: &[(&str, &str, &[usize], &[u8])]) -> Vec<u8> {
    let mut index = json!({ "__metadata__": { "format": "pt" } });
    let mut data = Vec::<u8>::new();
    for &(name, dtype, shape, bytes) in tensors {
        let offsets = [data.len(), data.len() + bytes.len()];
        index[name] = json!({ "dtype": dtype, "shape": shape, "data_offsets": offsets });
        data.extend(bytes);
    }
    let index = index.to_string();
    [
        &(index.len() as u64).to_le_bytes()[..],
        index.as_bytes(),
        &data,
    ]
    .concat()
}

/// An `.npz` file of these `.npy` files.
pub fn npz(method: CompressionMethod, arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        let options = SimpleFileOptions::default().compression_method(method);
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
