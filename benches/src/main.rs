//! The benchmark program.

fn main() -> anyhow::Result<()> {
    cipherblas_benches::run()
}
