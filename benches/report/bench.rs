//! The report, as `cargo bench` runs it.

use cipherblas_benches::{Request, run};

fn main() -> anyhow::Result<()> {
    match Request::new(std::env::args_os()).report {
        Some(Ok(options)) => run(options),
        Some(Err(error)) => error.exit(),
        None => Ok(()),
    }
}
