//! Any bytes as the binary table that their start suggests.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let extension = match bytes {
        [0x93, ..] => "npy",
        [b'P', b'K', ..] => "npz",
        [b'P', b'A', ..] => "parquet",
        _ => "safetensors",
    };
    cipherblas_fuzz::table(extension, bytes)
});
