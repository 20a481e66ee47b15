//! A forged request or reply, which is then evaluated or decrypted.
#![no_main]

libfuzzer_sys::fuzz_target!(init: cipherblas_fuzz::on_one_thread(), |data: &[u8]| {
    cipherblas_fuzz::stored(cipherblas::FileKind::Ciphertext, data)
});
