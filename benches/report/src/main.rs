//! The report, as a program of its own.

use cipherblas_benches::{Options, run};

// Cargo drops a configuration's `rustflags` without a word when `RUSTFLAGS` is set.
const _: () = assert!(
    option_env!("CIPHERBLAS_PI5").is_none() || cfg!(target_feature = "crt-static"),
    "RUSTFLAGS has replaced the flags in .cargo/pi5.toml; unset it, or add those flags to it"
);

fn main() -> anyhow::Result<()> {
    run(Options::read(std::env::args_os()).unwrap_or_else(|error| error.exit()))
}
