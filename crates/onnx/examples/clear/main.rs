//! Usage: clear MODEL FOLDER
//!
//! Prints a model's formula and evaluates it without encryption, to compare it with other runtimes.
//! It reads each input from `FOLDER/NAME.npy` as `f64`, and writes `FOLDER/result0.npy` and so on.
//! It exits with 3 if the model is not supported.

mod evaluate;

use std::path::PathBuf;
use std::process::ExitCode;

use cipherblas_base::Error;
use cipherblas_onnx::Model;
use ndarray_npy::{read_npy, write_npy};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [path, folder] = &arguments[..] else {
        return Err("usage: clear MODEL FOLDER".into());
    };
    let model = match Model::read(path) {
        Err(Error::Unsupported(cause)) => {
            eprintln!("{cause}");
            return Ok(ExitCode::from(3));
        }
        outcome => outcome?,
    };
    println!("{}", model.formula());
    let files = model
        .inputs()
        .iter()
        .map(|input| folder.join(format!("{}.npy", input.name)));
    let inputs = files.map(read_npy).collect::<Result<Vec<_>, _>>()?;
    for (place, result) in evaluate::evaluate(&model, &inputs)?.iter().enumerate() {
        write_npy(folder.join(format!("result{place}.npy")), result)?;
    }
    Ok(ExitCode::SUCCESS)
}
