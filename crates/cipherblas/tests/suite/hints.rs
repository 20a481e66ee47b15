//! What noise tells: linear estimators against the real code, with the widths of real plans. Each
//! must work without its defence.

use cipherblas::ndarray::{Array1, Array2, Axis};
use cipherblas::{Client, Job, Operand, Plan, Progress, Server};
use cipherblas_base::Keystream;
use cipherblas_ir as ir;
use cipherblas_kernels::Isa;
use cipherblas_program::family::rlwe;
use cipherblas_program::ops::cp_mm::CpMm;
use cipherblas_ring::sample::Sampler;
use cipherblas_rlwe::defence::{Blur, Sanitising, hint_width};
use cipherblas_rlwe::slots::{self, Complex64, Engine};
use cipherblas_rlwe::{Batch, Encoding, Entropy, Format, Params, SecretKey, Security};
use cipherblas_rlwe_matmul::blas::{Weights, cp_mm};
use cipherblas_rlwe_matmul::{EncryptedMatrix, Orientation};

use crate::harness::{integers, plan_by, program_of, unsanitised_result};

/// A polynomial's values at the roots, where products go entry by entry.
struct Spectra(Engine);

impl Spectra {
    fn new(degree: usize) -> Self {
        let params = slots::Params::insecure(degree, &[30], &[]).unwrap();
        Self(Engine::ckks_unchecked(params, 1.0).unwrap())
    }

    fn of(&self, coefficients: &Array1<f64>) -> Array1<Complex64> {
        let plain = self.0.encode_coefficients(&coefficients.to_vec(), 1e6);
        plain.unwrap().decode().unwrap().into()
    }
}

fn conjugate(values: &Array1<Complex64>) -> Array1<Complex64> {
    values.mapv(|value| value.conj())
}

/// The share of the truth's variance that an estimate accounts for.
fn explained<T: Into<Complex64> + Copy>(estimate: &Array1<T>, truth: &Array1<T>) -> f64 {
    let [estimate, truth] = [estimate, truth].map(|values| values.mapv(Into::into));
    let dot =
        |one: &Array1<Complex64>, other: &Array1<Complex64>| (conjugate(one) * other).sum().re;
    dot(&estimate, &truth).powi(2) / dot(&estimate, &estimate) / dot(&truth, &truth)
}

/// The masks (0) or bodies (1) of a batch, as fractions with 64 bits, with a row for each ciphertext.
fn words(batch: &Batch, part: usize) -> Array2<u64> {
    let format = batch.format();
    let mut words = Array2::zeros((format.count(), format.params().degree()));
    for (index, mut row) in words.rows_mut().into_iter().enumerate() {
        let read = [Batch::read_mask::<u64>, Batch::read_body::<u64>][part];
        read(batch, Isa::best(), index, 0, row.as_slice_mut().unwrap());
    }
    words
}

/// The integer phases of batch `place` in a run, with a column for each ciphertext.
fn phases(
    key: &SecretKey,
    run: &[Batch],
    place: usize,
    kept: Option<[u32; 2]>,
    blur: Option<&Blur>,
) -> Array2<f64> {
    let format = run[0].format();
    let params = format.params();
    let encoding = Encoding::real(0.5f64.powi(params.log_q() as i32)).unwrap();
    let format = match kept {
        None => Format::seeded(params, encoding, format.count()),
        Some(bits) => Format::stored(params, encoding, format.count(), bits),
    };
    let format = format.unwrap();
    let [first, own] = [0, place].map(|at| {
        let bytes = run[at].to_bytes_unchecked().concat();
        Batch::from_bytes_unchecked(
            format.at_place(at).unwrap(),
            key.fingerprint(),
            params.degree(),
            &bytes,
        )
        .unwrap()
    });
    let mut out = Array2::zeros((params.degree(), format.count()));
    key.decrypt_blurred(&first, &own, blur, out.view_mut(), &Progress::new())
        .unwrap();
    out
}

/// A request of zeros under a plan's CP-MM, and its product.
struct Request {
    plan: Plan,
    params: Params,
    key: SecretKey,
    /// Those of the input, with a column for each of its own.
    errors: Array2<f64>,
    product: EncryptedMatrix,
    kept_bits: [u32; 2],
    /// The plan's width for the error of a fresh zero, if it adds one.
    error_width: Option<f64>,
}

impl Request {
    fn new(job: &Job, weights: &Array2<f64>) -> Self {
        let plan = plan_by(job, "blas, N");
        let body = program_of(&plan).body;
        let params = rlwe::params(&body.parameters).unwrap();
        let op: CpMm = ir::decode(&body.ops[0].settings).unwrap();
        let (_, encoding, _) = rlwe::parts(&body.inputs[0].layout).unwrap();
        let entropy = &mut Entropy::insecure_from_seed(1);
        let progress = &Progress::new();
        let key = SecretKey::generate(params, entropy);
        let zeros = Array2::zeros((params.degree(), weights.nrows()));
        let by_columns = Orientation::ColumnWise;
        let input =
            EncryptedMatrix::encrypt(&key, zeros.view(), by_columns, encoding, entropy, progress)
                .unwrap();
        let prepared = Weights::right(weights.view(), op.settings.unshrunk(params)).unwrap();

        let result = unsanitised_result(&plan);
        let error_width = result.defences.sanitising.map(|sanitising| {
            let Sanitising::Refresh { secrets } = sanitising else {
                panic!("{plan}")
            };
            result
                .readout
                .refreshed(result.noise, secrets)
                .1
                .error_width
        });
        Self {
            errors: phases(&key, input.blocks(), 0, None, None),
            product: cp_mm(&input, &prepared, progress).unwrap(),
            kept_bits: body.results[0].layout.kept_bits().unwrap().into(),
            plan,
            params,
            key,
            error_width,
        }
    }

    /// Reply number `turn`, if it keeps these bits.
    fn reply(&self, turn: u64, kept_bits: [u32; 2]) -> Vec<Batch> {
        let zero = self
            .key
            .zero_key(1, &mut Entropy::insecure_from_seed(2))
            .unwrap();
        let entropy = &mut Entropy::insecure_from_seed(100 + turn);
        let width = self.error_width.unwrap_or(0.0);
        zero.refresh(
            self.product.blocks(),
            width,
            kept_bits,
            entropy,
            &Progress::new(),
        )
        .unwrap()
    }

    /// What the client shows of that reply, under the blur with this `seed`.
    fn shown(&self, turn: u64, seed: u8) -> Array2<f64> {
        let width = self.plan.program().results[0].blur;
        let blur = width.map(|width| Blur::new(width, [seed; 32].into()));
        phases(
            &self.key,
            &self.reply(turn, self.kept_bits),
            0,
            Some(self.kept_bits),
            blur.as_ref(),
        )
    }

    /// What the server knows of that reply: how it rounded the masks, and the shown result less the
    /// roundings of the bodies. Each has a row for each ciphertext.
    fn view(&self, turn: u64, seed: u8) -> [Array2<f64>; 2] {
        let log_q = self.params.log_q();
        let [whole, shrunk] = [[log_q; 2], self.kept_bits].map(|bits| self.reply(turn, bits));
        let [of_masks, of_bodies] = [0, 1].map(|part| {
            let mut moved = words(&shrunk[0], part);
            moved.zip_mut_with(&words(&whole[0], part), |word, &old| {
                *word = word.wrapping_sub(old)
            });
            moved.mapv(|word| (word as i64 >> (64 - log_q)) as f64)
        });
        [of_masks, &self.shown(turn, seed).t() - &of_bodies]
    }

    /// How much of the key least squares finds in residual = rounding · key + noise.
    fn key_explained(&self, views: impl Iterator<Item = [Array2<f64>; 2]>) -> f64 {
        let degree = self.params.degree();
        let spectra = Spectra::new(degree);
        let mut sums = [(); 2].map(|()| Array1::<Complex64>::zeros(degree / 2));
        for [roundings, residuals] in views {
            for (rounding, residual) in roundings.rows().into_iter().zip(residuals.rows()) {
                let [rounding, residual] =
                    [rounding, residual].map(|row| spectra.of(&row.to_owned()));
                sums[0] += &(conjugate(&rounding) * residual);
                sums[1] += &(conjugate(&rounding) * rounding);
            }
        }
        let secret = self
            .key
            .to_bytes()
            .iter()
            .map(|&byte| f64::from(byte as i8))
            .collect();
        explained(&(&sums[0] / &sums[1]), &spectra.of(&secret))
    }
}

/// A job whose eight columns of weights all pick out the first entry of a row.
fn picking(options: fn(Job) -> Job) -> Request {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::real([2048, 4], -1.0..=1.0));
    let job = job
        .plain("w", Operand::real([4, 8], -1.0..=1.0).norm(1.0))
        .tolerance(1e-4);
    let weights = Array2::from_shape_fn((4, 8), |(row, _)| f64::from(row == 0));
    Request::new(&options(job), &weights)
}

#[test]
fn shown_results_give_the_key_away_by_the_roundings_of_masks_unless_they_are_blurred() {
    let of_all_replies = |request: Request| {
        request.key_explained((0..64).map(|turn| request.view(turn, turn as u8)))
    };
    let private = of_all_replies(picking(Job::private_result));
    let default = of_all_replies(picking(|job| job));
    assert!(private > 0.9 && default < 0.08, "{private} and {default}");
}

#[test]
fn two_replies_with_one_blur_would_give_the_key_away() {
    let request = picking(|job| job);
    let [with_one, with_two] = [0, 1].map(|second_seed| {
        let differences = (0..8).map(|pair| {
            let [one, other] = [0, 1]
                .map(|at| request.view(2 * pair + at, 2 * pair as u8 + at as u8 * second_seed));
            [&one[0] - &other[0], &one[1] - &other[1]]
        });
        request.key_explained(differences)
    });
    assert!(
        with_one > 0.5 && with_two < 0.04,
        "{with_one} and {with_two}"
    );
}

#[test]
fn equal_columns_give_an_inputs_errors_away_unless_they_are_blurred() {
    let of_all_replies = |request: Request| {
        let mut sum = Array1::zeros(request.params.degree());
        for turn in 0..64 {
            sum += &request.shown(turn, turn as u8).sum_axis(Axis(1));
        }
        explained(&sum, &request.errors.column(0).to_owned())
    };
    let private = of_all_replies(picking(Job::private_result));
    let default = of_all_replies(picking(|job| job));
    assert!(private > 0.9 && default < 0.55, "{private} and {default}");
}

#[test]
fn the_noise_under_exact_zeros_gives_the_weights_away_unless_it_is_covered() {
    let weights = integers(1, (16, 32), 127).mapv(|weight| weight as f64);
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::integer([2048, 16], -127..=127));
    let job = job.plain("w", Operand::integer([16, 32], -127..=127));
    let [public, default] = [job.clone().public_plain(), job].map(|job| {
        let request = Request::new(&job, &weights);
        // The errors' columns are nearly orthogonal, so this is nearly least squares.
        let guess = request.errors.t().dot(&request.shown(0, 0));
        explained(&guess.flatten().to_owned(), &weights.flatten().to_owned())
    });
    assert!(public > 0.8 && default < 0.03, "{public} and {default}");
}

#[test]
fn blocks_that_share_a_mask_give_its_blinding_away_unless_their_errors_are_wide() {
    let params = Params::new(2048, 50, Security::Bits128).unwrap();
    let degree = params.degree();
    let spectra = Spectra::new(degree);
    let entropy = &mut Entropy::insecure_from_seed(1);
    let key = SecretKey::generate(params, entropy);
    let zero = key.zero_key(2, entropy).unwrap();
    let encoding = Encoding::integer(1).unwrap();
    let whole = [params.log_q(); 2];
    let column = |run: &[Batch], place, kept| {
        spectra.of(&phases(&key, run, place, kept, None).column(0).to_owned())
    };

    // The key's holder knows each secret, and the error of its public key under each.
    let seeded = Format::seeded(params, encoding, 1).unwrap();
    let parts = Vec::from_iter(zero.to_bytes());
    let public = [0, 1].map(|place| {
        let bytes = parts[2 * place..][..2].concat();
        Batch::from_bytes_unchecked(
            seeded.at_place(place).unwrap(),
            key.fingerprint(),
            degree,
            &bytes,
        )
        .unwrap()
    });
    let stored = Format::stored(params, encoding, 1, whole).unwrap();
    // Zero weights give the ciphertext 0.
    let product = [0, 1].map(|place| {
        Batch::zeros(stored.at_place(place).unwrap(), key.fingerprint(), degree).unwrap()
    });
    let mut with_mask_one = product.clone();
    with_mask_one[0]
        .parts_mut()
        .0
        .unwrap()
        .polynomials_mut()
        .next()
        .unwrap()[0] = 1;
    let [e0, e1] = [0, 1].map(|place| column(&public, place, None));
    let [s0, s1] = [0, 1].map(|place| column(&with_mask_one, place, Some(whole)));

    let [ordinary, wide] = [3.24, hint_width(degree as f64, 2)].map(|width| {
        let refreshed = zero.refresh(
            &product,
            width,
            whole,
            &mut Entropy::insecure_from_seed(2),
            &Progress::new(),
        );
        let refreshed = refreshed.unwrap();
        let [hint0, hint1] = [0, 1].map(|place| column(&refreshed, place, Some(whole)));
        // Each hint is e·u + s·v + noise. This is the best linear estimate of u, at each root.
        let guess = Array1::from_shape_fn(degree / 2, |at| {
            let dot = |[a, b]: [&Array1<Complex64>; 2], [c, d]: [&Array1<Complex64>; 2]| {
                a[at].conj() * c[at] + b[at].conj() * d[at]
            };
            let [errors, secrets, hints] = [[&e0, &e1], [&s0, &s1], [&hint0, &hint1]];
            let of_u = dot(errors, errors) + width * width * 1.5;
            let of_v = dot(secrets, secrets) + width * width / 10.5;
            let cross = dot(errors, secrets);
            (of_v * dot(errors, hints) - cross * dot(secrets, hints))
                / (of_u * of_v - cross.norm_sqr())
        });
        let mut blinding = vec![0.0; degree];
        let stream = &mut Keystream::for_noise(&Entropy::insecure_from_seed(2).seed(), 0);
        Sampler::new(degree).trits(stream, 1.0, &mut blinding);
        explained(&guess, &spectra.of(&blinding.into()))
    });
    assert!(ordinary > 0.95 && wide < 0.03, "{ordinary} and {wide}");
}

#[test]
fn a_blur_has_its_width_and_is_new_for_each_reply_but_not_for_each_decryption() {
    let request = picking(|job| job);
    let plan = &request.plan;
    let client = Client::generate(plan).unwrap();
    let weights = Array2::<f64>::zeros((4, 8));
    let server = Server::builder(plan)
        .plain("w", &weights)
        .unwrap()
        .prepare()
        .unwrap();
    let input = client
        .encrypt("x", &Array2::<f64>::zeros((2048, 4)))
        .unwrap();
    let replies = [(); 2].map(|()| server.eval(client.public_keys(), [&input]).unwrap());
    let [one, again, other] =
        [0, 0, 1].map(|at| -> Array2<f64> { client.decrypt(&replies[at]).unwrap() });
    assert_eq!(one, again);
    assert!(explained(&one.flatten().to_owned(), &other.flatten().to_owned()) < 1e-3);

    // Beside the blur, only the rounding of the bodies is of any size.
    let result = &plan.program().results[0];
    let (_, encoding, kept) = rlwe::parts(&result.layout).unwrap();
    let blur = result.blur.unwrap() * 0.5f64.powi(request.params.log_q() as i32);
    let rounding = 0.5f64.powi(kept.body as i32) / 12f64.sqrt();
    let ratio = one.std(0.0) * encoding.scale() / blur.hypot(rounding);
    assert!((0.96..1.04).contains(&ratio), "{ratio}");
}
