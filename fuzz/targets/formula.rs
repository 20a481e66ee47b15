//! Any text as a formula. One that has a plan is run against its bound.
#![no_main]

libfuzzer_sys::fuzz_target!(init: cipherblas_fuzz::on_one_thread(), |data: &[u8]| cipherblas_fuzz::formula(data));
