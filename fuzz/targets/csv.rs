//! Any bytes as a CSV table.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cipherblas_fuzz::table("csv", bytes));
