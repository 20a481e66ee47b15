//! Files of format version 2, which every later release must open. Never write them again.

use std::fs::{self, File};
use std::path::PathBuf;

use cipherblas_rlwe::ndarray::array;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, Params, PublicKey, SecretKey};
use cipherblas_rlwe::{
    Batch, Encoding, EncryptionKey, Entropy, Progress, Result, Security, ZeroKey,
};
use cipherblas_rlwe_matmul::blas::{InputFormat, Product};
use cipherblas_rlwe_matmul::diagonal::TiledMap;
use cipherblas_rlwe_matmul::{EncryptedMatrix, SlotMatrix};

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/stored/v2", name]
        .iter()
        .collect()
}

fn open(name: &str) -> File {
    File::open(path(name)).unwrap()
}

fn map(engine: &Engine) -> Result<TiledMap> {
    TiledMap::new(engine, array![[1.0, 2.0], [3.0, 4.0]].view(), 1)
}

fn product() -> Result<Product> {
    Product::reals(array![[0.5], [-0.25]].view(), 4.0, 0.01)
}

#[test]
fn stored_slots_are_multiplied_protected_and_decrypted() -> Result<()> {
    let engine = Engine::read_from(open("engine"))?;
    let key = SecretKey::read_from(&engine, open("secret"))?;
    let x = SlotMatrix::read_from(&engine, open("vectors"))?;
    let y = map(&engine)?.apply(&x, &EvaluationKeys::read_from(&engine, open("evaluation"))?)?;
    let mut reply = Vec::new();
    y.write_reply_to(&PublicKey::read_from(&engine, open("public"))?, &mut reply)?;
    assert_eq!(
        SlotMatrix::read_from(&engine, &reply[..])?.decrypt(&key)?,
        array![[-1.0, 1.0]]
    );
    assert_eq!(
        key.decrypt(&Ciphertext::read_from(&engine, open("slots"))?)?
            .decode::<i64>()?[..2],
        [7, 0]
    );
    Ok(())
}

#[test]
fn stored_coefficients_are_decrypted() -> Result<()> {
    let key = cipherblas_rlwe::SecretKey::read_from(open("gemm-secret"))?;
    let public = cipherblas_rlwe::PublicKey::read_from(open("gemm-public"))?;
    let fresh =
        InputFormat::read_from(open("gemm-input"))?.encrypt(&public, array![[1.0]].view())?;
    for matrix in [fresh, EncryptedMatrix::read_from(open("gemm-reply"))?] {
        assert!((matrix.decrypt::<f64>(&key, &Progress::new())?[(0, 0)] - 1.0).abs() <= 0.01);
    }
    Ok(())
}

#[test]
fn a_stored_batch_and_a_key_for_shared_masks_still_serve() -> Result<()> {
    let key = cipherblas_rlwe::SecretKey::read_from(open("gemm-secret"))?;
    let batch = Batch::read_from(open("gemm-batch"))?;
    let mut values = array![[0]];
    key.decrypt::<i64>(&batch, values.view_mut(), &Progress::new())?;
    assert_eq!(values, array![[3]]);

    let x = InputFormat::read_from(open("gemm-input"))?.encrypt(&key, array![[1.0]].view())?;
    let mut file = Vec::new();
    let zero_key = ZeroKey::read_from(open("gemm-zeros"))?;
    x.write_reply_to(zero_key, &mut file)?;
    let y = EncryptedMatrix::read_from(&file[..])?.decrypt::<f64>(&key, &Progress::new())?;
    assert!((y[(0, 0)] - 1.0).abs() <= 0.01);
    Ok(())
}

#[test]
#[ignore = "it writes the files of a new format version"]
fn write_the_files() -> Result<()> {
    fs::create_dir_all(path(""))?;
    let create = |name| File::create_new(path(name));
    let entropy = &mut Entropy::from_os()?;
    let engine = Engine::bfv(
        Params::new(8192, &[48, 48], &[50], Security::Bits128)?,
        65537,
    )?;
    let key = SecretKey::generate(&engine, entropy);
    engine.write_to(create("engine")?)?;
    key.write_to(create("secret")?)?;
    key.public_key(entropy)?.write_to(create("public")?)?;
    key.evaluation_keys(&map(&engine)?.keys(), entropy)?
        .write_to(create("evaluation")?)?;
    map(&engine)?
        .encrypt(&key, array![[3.0, -2.0]].view())?
        .write_to(create("vectors")?)?;
    key.encrypt(&engine.encode(&[7])?, entropy)?
        .write_to(create("slots")?)?;

    let product = product()?;
    let key = cipherblas_rlwe::SecretKey::generate(product.input().params(), entropy);
    let public = key.public_key(entropy)?;
    product.input().write_to(create("gemm-input")?)?;
    key.write_to(create("gemm-secret")?)?;
    public.write_to(create("gemm-public")?)?;
    key.zero_key(2, entropy)?.write_to(create("gemm-zeros")?)?;
    let encoding = Encoding::integer(4)?;
    key.encrypt(array![[3.0]].view(), encoding, entropy, &Progress::new())?
        .write_to(create("gemm-batch")?)?;
    let x = product.input().encrypt(&key, array![[4.0, 4.0]].view())?;
    product
        .multiply(&x)?
        .write_reply_to(&public, create("gemm-reply")?)
}
