//! Sanitising leaves the result, and nothing else.

use std::any::Any;

use cipherblas::{Job, Operand};
use cipherblas_program::family::slots::Bundle;
use cipherblas_program::method::Method;
use cipherblas_program::ops::sanitise::Sanitiser;
use cipherblas_rlwe::slots::{Ciphertext, SecretKey};
use cipherblas_rlwe::{Entropy, Result};
use ndarray::Array2;

/// Covers a block of one row and two columns, whose ciphertexts hold `junk` everywhere. Returns the
/// number of coordinates that it leaves as they were, and the noise as a share of a step.
fn cover(method: Method) -> Result<[f64; 2]> {
    let job = Job::new("x @ w")?.encrypted("x", Operand::integer([40, 3], -99..=99));
    let plan = job
        .plain("w", Operand::integer([3, 2], -99..=99))
        .method(method)
        .hide_plain();
    let plans = plan.alternatives()?.into_iter();
    let (.., plan) = plans
        .into_iter()
        .find(|(label, ..)| !label.starts_with("blas, N") && !label.contains("fixed masks"))
        .unwrap();
    let (secret, _) = plan.family().generate()?;
    let public =
        plan.family()
            .public_keys(&*secret, &plan.program().keys, &cipherblas::Progress::new())?;
    let secret: &SecretKey = (&*secret as &dyn Any).downcast_ref().unwrap();
    let engine = secret.engine();
    let entropy = &mut Entropy::from_os()?;
    let sanitiser = Sanitiser::new(engine, &plan.program().results[0].layout, 0, None)?;
    let key = Bundle::of(&*public).encryption.as_ref().unwrap();
    let degree = engine.params().degree();

    let is_bfv = engine.plain_modulus().is_some();
    let junk = vec![7.0; degree];
    let plain = if is_bfv {
        engine.encode_coordinates(&junk, 1.0)?
    } else {
        engine.encode_coefficients(&junk, sanitiser.grid.scale)?
    };
    let block = (0..sanitiser.grid.each).map(|_| secret.encrypt(&plain, entropy));
    let block = block.collect::<Result<Vec<_>>>()?;
    let covered = sanitiser.sanitise(key, [1, 2], [0, 0], block.clone())?;
    let read = |block: &[Ciphertext]| {
        let mut values = Array2::zeros((1, sanitiser.grid.span[1].min(2)));
        for (index, ciphertext) in block.iter().enumerate() {
            sanitiser.grid.decode(
                (index, &secret.decrypt_unchecked(ciphertext)?),
                values.view_mut(),
            )?;
        }
        Result::<_>::Ok(values.round())
    };
    assert_eq!(read(&covered)?, read(&block)?, "{plan}");

    let after = secret.decrypt_unchecked(&covered[0])?;
    let after = if is_bfv {
        after.coordinates()
    } else {
        after.coefficients()
    };
    let kept = after.iter().filter(|value| value.round() == 7.0).count();
    let noise = match engine.plain_modulus() {
        Some(prime) => {
            let modulus: f64 = engine
                .params()
                .chain()
                .iter()
                .map(|&prime| prime as f64)
                .product();
            secret.measure_noise(&covered[0])? * prime as f64 / modulus
        }
        None => {
            let again = (0..200).map(|_| sanitiser.sanitise(key, [1, 2], [0, 0], block.clone()));
            let first =
                |of: Result<Vec<_>>| Ok(secret.decrypt_unchecked(&of?[0])?.coefficients()[0]);
            let firsts = again.map(first).collect::<Result<Vec<_>>>()?;
            firsts
                .iter()
                .fold(0.0, |most, value| (value - 7.0).abs().max(most))
        }
    };
    Ok([kept as f64, noise])
}

#[test]
fn only_the_result_is_left_and_its_noise_is_flooded() {
    for method in [
        Method::Blas,
        Method::Diagonal,
        Method::Bicyclic,
        Method::Tensor,
    ] {
        let [kept, noise] = cover(method).unwrap();
        // A uniform slot is 7 by chance about once in ten ciphertexts.
        assert!(kept < 12.0, "{method}: {kept}");
        assert!((1.0 / 12.0..=0.25).contains(&noise), "{method}: {noise}");
    }
}
