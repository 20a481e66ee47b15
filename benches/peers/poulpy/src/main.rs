//! Times Poulpy's CKKS bootstrap, in the exchange that `report/src/peer.rs` describes.
//!
//! It takes the preset that its authors have tuned for speed, and their own driver, which encrypts 32,768 complex numbers.

use std::error::Error;
use std::io;
use std::time::Instant;

use poulpy_ckks::presets::bootstrapping::n16_d35_k685_p19_s2c_ffr_ci;
use poulpy_ckks::test_suite::presets::{BootstrappingPresetRun, CIBackend, preset_for_backend};
#[cfg(not(target_feature = "avx512ifma"))]
use poulpy_cpu_avx::NTT4x30Avx as Backend;
#[cfg(target_feature = "avx512ifma")]
use poulpy_cpu_avx512::NTT3x42Ifma as Backend;

fn main() -> Result<(), Box<dyn Error>> {
    let preset =
        preset_for_backend::<Backend, CIBackend<Backend>>(&n16_d35_k685_p19_s2c_ffr_ci()?)?;
    let bits_left = preset.output_k() - preset.input_k();
    println!("Poulpy 0.10.0, {bits_left} bits left");
    let mut run = BootstrappingPresetRun::<Backend>::setup_ci(preset);
    println!("ready");
    for request in io::stdin().lines() {
        request?;
        let start = Instant::now();
        run.bootstrap();
        let seconds = start.elapsed().as_secs_f64();
        let (real, imaginary) = run.precision();
        let error = real.worst_err.max(imaginary.worst_err);
        // Its secret has the weight 1024, which our table does not cover. The level is its authors' estimate.
        println!(
            r#"{{"seconds": {seconds}, "error": {error}, "keys": 0, "traffic": 0, "security": 128}}"#
        );
    }
    Ok(())
}
