//! Any payload as a plan. One that loads is run against its own promise.
#![no_main]

libfuzzer_sys::fuzz_target!(init: cipherblas_fuzz::on_one_thread(), |file: &[u8]| cipherblas_fuzz::plan(file));
