//! Attacks by algebra on masks. Each must work under its opt-out, and fail by default.

use std::sync::Arc;

use cipherblas::ndarray::{Array1, Array2, ArrayD, array};
use cipherblas::{Ciphertext, Client, Job, Method, Operand, Plan, Progress, Server};
use cipherblas_base::container::Reader;
use cipherblas_formula::values::Values;
use cipherblas_ir::{Layout, Scale};
use cipherblas_program::exec::{Prepared, Request};
use cipherblas_program::family::{Public, Value};

use crate::harness::{plan_by, stored, unsanitised};

type Setting = fn(Job) -> Job;

/// Each way to plan a job, and whether it stops the attacks on replies.
const OPTIONS: [(Setting, bool); 3] = [
    (Job::public_plain, false),
    (|job| job, true),
    (Job::hide_plain, true),
];

fn kept_bits(plan: &Plan) -> [u32; 2] {
    plan.program().results[0].layout.kept_bits().unwrap().into()
}

/// The numbers of this width in a bit stream.
fn unpack(bytes: &[u8], width: u32) -> impl Iterator<Item = u128> {
    let width = width as usize;
    let bit = |at: usize| u128::from(bytes[at / 8] >> (at % 8) & 1);
    let number = move |index| (0..width).map(|at| bit(index * width + at) << at).sum();
    (0..bytes.len() * 8 / width).map(number)
}

/// The first mask of a reply, in fractions of the modulus.
fn mask(plan: &Plan, reply: &Value) -> Array1<f64> {
    let [bits, _] = kept_bits(plan);
    let numbers = unpack(reply.blocks().last().unwrap()[0], bits).take(plan.ring_degree().unwrap());
    numbers
        .map(|number| number as f64 / 2f64.powi(bits as i32))
        .collect()
}

fn centred(fraction: f64) -> f64 {
    fraction - fraction.round()
}

/// A client that has sent one row of three values, and so learns one equation from the result.
struct Curious {
    plan: Plan,
    keys: Arc<dyn Public>,
    input: Value,
}

impl Curious {
    fn new(label: &str, option: Setting) -> Self {
        let job = Job::new("x @ w").unwrap();
        let job = job.encrypted("x", Operand::integer([1, 3], -7..=7));
        let job = job.plain("w", Operand::integer([3, 1], -7..=7));
        let job = if label == "bicyclic" {
            job.method(Method::Bicyclic)
        } else {
            job
        };
        let plan = plan_by(&option(job), label);
        let program = plan.program();
        let (secret, _) = plan.family().generate().unwrap();
        let keys = plan
            .family()
            .public_keys(&*secret, &program.keys, &Progress::new())
            .unwrap();
        let row = array![[1.0, 1.0, 1.0]];
        let input = secret
            .encrypt(&program.inputs[0].layout, row.view(), &Progress::new())
            .unwrap();
        Self { plan, keys, input }
    }

    fn mask_under(&self, plan: &Plan, weights: [i64; 3]) -> Array1<f64> {
        let weights = Array2::from_shape_vec((3, 1), weights.into()).unwrap();
        let mut plain = Values::new(plan.source());
        plain
            .set(plan.source().statement.find("w").unwrap(), &weights)
            .unwrap();
        let prepared = Prepared::new(plan.program(), plan.family(), &mut plain, &mut ()).unwrap();
        let request = Request {
            keys: &*self.keys,
            inputs: vec![self.input.clone()],
            shapes: &[vec![1, 1]],
            progress: &Progress::new(),
        };
        mask(
            plan,
            &prepared
                .run(plan.program(), plan.family(), request)
                .unwrap()[0],
        )
    }

    /// Each coefficient of the reply's mask is Σ w·a modulo 1, where the client can compute each a.
    /// In a difference of two whose a are close, nothing wraps, so least squares gives w.
    fn solve(&self, reply: &Array1<f64>) -> [i64; 3] {
        let own = unsanitised(&self.plan);
        let basis = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|unit| self.mask_under(&own, unit));
        let mut normal = Array2::<f64>::zeros((3, 4));
        for (one, other) in (0..2048.min(reply.len())).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let row =
                [&basis[0], &basis[1], &basis[2], reply].map(|of| centred(of[one] - of[other]));
            if row[..3].iter().all(|entry| entry.abs() < 0.5 / 22.0) {
                normal
                    .indexed_iter_mut()
                    .for_each(|((i, j), sum)| *sum += row[i] * row[j]);
            }
        }
        for pivot in 0..3 {
            let row = &normal.row(pivot) / normal[(pivot, pivot)];
            for mut other in normal.rows_mut() {
                let factor = other[pivot];
                other.scaled_add(-factor, &row);
            }
            normal.row_mut(pivot).assign(&row);
        }
        [0, 1, 2].map(|at| normal[(at, 3)].round() as i64)
    }
}

#[test]
fn least_squares_recovers_the_weights_from_one_row_unless_they_are_hidden() {
    let weights = [5, -7, 6];
    for label in ["blas, N", "blas, polynomial"] {
        for (option, hidden) in OPTIONS {
            let curious = Curious::new(label, option);
            let reply = curious.mask_under(&curious.plan, weights);
            assert_eq!(
                curious.solve(&reply) == weights,
                !hidden,
                "{}",
                curious.plan
            );
            // The attack would still work on this plan if the server added nothing.
            let bare = curious.mask_under(&unsanitised(&curious.plan), weights);
            assert_eq!(curious.solve(&bare), weights, "{}", curious.plan);
        }
    }
}

/// Weights in slots are reduced modulo p, so they are not linear in the mask. The client tries
/// those that fit its result instead.
#[test]
fn a_reply_on_slots_confirms_a_guess_unless_the_weights_are_hidden() {
    for label in ["diagonal", "bicyclic", "tensor"] {
        for (option, hidden) in OPTIONS {
            let curious = Curious::new(label, option);
            let reply = curious.mask_under(&curious.plan, [5, -7, 6]);
            let own = unsanitised(&curious.plan);
            let confirmed = [[6, -7, 5], [5, -7, 6], [4, 0, 0]].map(|guess| {
                let distances = (curious.mask_under(&own, guess) - &reply)
                    .mapv(centred)
                    .abs();
                // Unrelated masks are a quarter apart.
                distances.mean().unwrap() < 0.2
            });
            assert_eq!(confirmed, [false, !hidden, false], "{}", curious.plan);
        }
    }
}

/// The product modulo 256 and X^N + 1.
fn times(left: &[u8], right: &[u8]) -> Vec<u8> {
    let mut wide = vec![0u8; 2 * left.len()];
    for (at, &factor) in left.iter().enumerate() {
        let terms = wide[at..].iter_mut().zip(right);
        terms.for_each(|(sum, &other)| *sum = sum.wrapping_add(factor.wrapping_mul(other)));
    }
    let (low, high) = wide.split_at(left.len());
    low.iter()
        .zip(high)
        .map(|(low, high)| low.wrapping_sub(*high))
        .collect()
}

/// Li and Micciancio's attack: a decrypted column is b + a·s, which is N linear equations in s.
/// They are solved modulo 4, where a^2N is 1 for a mask of odd weight.
fn solve_for_the_key(plan: &Plan, reply: &Ciphertext, result: &ArrayD<f64>) -> Vec<u8> {
    let degree = plan.ring_degree().unwrap();
    let [mask_bits, body_bits] = kept_bits(plan);
    let Layout::Coefficients { scale, .. } = plan.program().results[0].layout else {
        unreachable!()
    };
    let scale = match scale {
        Scale::Real(scale) => scale,
        Scale::Integer { bits } => {
            0.5f64.powi(bits as i32) / plan.source().targets[0].unit.unwrap()
        }
    };
    let file = stored(|to| reply.write_to(to));
    let mut reader = Reader::new(&file[..]).unwrap();
    let [_description, block] = [(); 2].map(|()| reader.block(u64::MAX).unwrap());
    let (masks, bodies) = block.split_at(result.shape()[1] * degree * mask_bits as usize / 8);
    let masks = Vec::from_iter(unpack(masks, mask_bits).map(|number| number as u8));
    let is_unit = |mask: &[u8]| mask.iter().fold(0, |parity, of| parity ^ of) & 1 == 1;
    let (column, mask) = masks
        .chunks(degree)
        .enumerate()
        .find(|(_, of)| is_unit(of))
        .unwrap();
    let bodies = unpack(bodies, body_bits).skip(column * degree).take(degree);
    let mut key = Vec::from_iter(bodies.enumerate().map(|(row, body)| {
        let phase = (result[[row, column]] * scale * 2f64.powi(mask_bits as i32)).round() as i128;
        (phase - (body << (mask_bits - body_bits)) as i128) as u8
    }));
    let mut power = mask.to_vec();
    for _ in 0..=degree.ilog2() {
        (key, power) = (times(&key, &power), times(&power, &power));
    }
    key.into_iter().map(|residue| residue % 4).collect()
}

#[test]
fn a_decrypted_result_gives_the_key_away_only_if_it_is_declared_private() {
    let mut rng = fastrand::Rng::with_seed(1);
    let [x, w] =
        [(4096, 2), (2, 40)].map(|shape| Array2::from_shape_simple_fn(shape, || rng.f64()));
    let job = Job::new("x @ w + y @ w").unwrap().public_bounds();
    let job = job
        .encrypted("x", Operand::like(&x))
        .encrypted("y", Operand::like(&x));
    let job = job.plain("w", Operand::like(&w)).tolerance(1e-3);
    // With two inputs, no request has secrets of its own, so only the blur protects the key.
    let options: [(Setting, bool); 3] = [
        (Job::private_result, false),
        (|job| job, true),
        (Job::share_result, true),
    ];
    for (option, shared) in options {
        let plan = plan_by(&option(job.clone().public_plain()), "blas, N");
        let client = Client::generate(&plan).unwrap();
        let mut file = Vec::new();
        client.write_secret_key(&mut file).unwrap();
        let mut reader = Reader::new(&file[..]).unwrap();
        let [_plan, secret] = [(); 2].map(|()| reader.block(u64::MAX).unwrap());

        let server = Server::builder(&plan)
            .plain("w", &w)
            .unwrap()
            .prepare()
            .unwrap();
        let reply = server
            .eval(
                client.public_keys(),
                &["x", "y"].map(|name| client.encrypt(name, &x).unwrap()),
            )
            .unwrap();
        let guess = solve_for_the_key(&plan, &reply, &client.decrypt(&reply).unwrap());
        let right = guess
            .iter()
            .zip(&secret)
            .filter(|&(&guess, &of)| guess == of % 4)
            .count();
        assert!(
            if shared {
                right < guess.len() / 2
            } else {
                right == guess.len()
            },
            "{right}\n{plan}"
        );
    }
}
