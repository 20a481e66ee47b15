//! A forged secret key, which a client then decrypts with.
#![no_main]

libfuzzer_sys::fuzz_target!(init: cipherblas_fuzz::on_one_thread(), |data: &[u8]| {
    cipherblas_fuzz::stored(cipherblas::FileKind::SecretKey, data)
});
