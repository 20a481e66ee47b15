//! Under CKKS, a reply's slots show its entries and nothing else, and a blur is as wide as it must be.

use std::any::Any;

use cipherblas::ndarray::{Array1, ArrayD};
use cipherblas::{Job, Method, Operand, Plan, Progress, Scheme};
use cipherblas_formula::values::{Values, admit};
use cipherblas_ir::KeptBits;
use cipherblas_program::exec::{Prepared, Request};
use cipherblas_program::family::slots::SlotMatrix;
use cipherblas_program::family::{Blurring, Public, Secret, Value, downcast};
use cipherblas_rlwe::defence::{COVER_GAIN, KEY_VALUES};
use cipherblas_rlwe::slots::SecretKey;
use rayon::prelude::*;

use crate::harness::{plan_by, reals, reshrunk, unsanitised, unsanitised_result};

type Shapes = &'static [(&'static str, &'static [usize])];

/// A formula, its operands, the start of its method's label, and its relative tolerance. The first
/// operand is encrypted. No length fills its slots.
const CASES: [(&str, Shapes, &str, f64); 8] = [
    (
        "x @ w + b",
        &[("x", &[3, 20]), ("w", &[20, 11]), ("b", &[11])],
        "diagonal",
        1e-5,
    ),
    (
        "x @ w + b",
        &[("x", &[3, 20]), ("w", &[20, 11]), ("b", &[3, 11])],
        "diagonal",
        1e-4,
    ),
    (
        "x @ w + b",
        &[("x", &[3, 20]), ("w", &[20, 11]), ("b", &[11])],
        "bicyclic",
        1e-4,
    ),
    (
        "x * w + b",
        &[("x", &[5, 11]), ("w", &[11]), ("b", &[11])],
        "tensor",
        1e-5,
    ),
    (
        "(x @ w + b) ** 2 @ v + 1",
        &[("x", &[5, 6]), ("w", &[6, 3]), ("b", &[3]), ("v", &[3, 7])],
        "tensor",
        1e-5,
    ),
    (
        "sum(x * w, 0) + b",
        &[("x", &[5, 11]), ("w", &[5, 11]), ("b", &[1])],
        "tensor",
        1e-5,
    ),
    // The border of a convolution is covered at a wide tolerance, and masked at a narrow one.
    (
        "conv2d(x, w)",
        &[("x", &[13, 13]), ("w", &[3, 3])],
        "tensor",
        1e-4,
    ),
    (
        "conv2d(x, w)",
        &[("x", &[13, 13]), ("w", &[3, 3])],
        "tensor",
        1e-8,
    ),
];

/// A client's keys and its request, which it can also evaluate under plans and weights of its own.
struct Session {
    plan: Plan,
    operands: Vec<ArrayD<f64>>,
    secret: Box<dyn Secret>,
    keys: std::sync::Arc<dyn Public>,
    input: Value,
}

impl Session {
    fn new(
        (formula, shapes, label, tolerance): (&str, Shapes, &str, f64),
        options: fn(Job) -> Job,
    ) -> Self {
        let mut job = Job::new(formula)
            .unwrap()
            .scheme(Scheme::Ckks)
            .relative_tolerance(tolerance);
        for (at, (name, shape)) in shapes.iter().enumerate() {
            let declare = if at == 0 { Job::encrypted } else { Job::plain };
            job = declare(job, name, Operand::real(*shape, -1.0..=1.0));
        }
        if label == "bicyclic" {
            job = job.method(Method::Bicyclic);
        }
        let plan = plan_by(&options(job), label);
        let operands = Vec::from_iter(
            (1..)
                .zip(shapes)
                .map(|(seed, (_, shape))| reals(seed, *shape, 1.0)),
        );
        let (secret, _) = plan.family().generate().unwrap();
        let keys = plan
            .family()
            .public_keys(&*secret, &plan.program().keys, &Progress::new())
            .unwrap();
        let own = &plan.program().inputs[0];
        let matrix = own
            .map
            .matrix(admit(plan.source(), 0, &operands[0]).unwrap());
        let input = secret
            .encrypt(&own.layout, matrix.view(), &Progress::new())
            .unwrap();
        drop(matrix);
        Self {
            plan,
            operands,
            secret,
            keys,
            input,
        }
    }

    fn reply(&self, plan: &Plan) -> Value {
        let mut plain = Values::new(plan.source());
        for (index, operand) in self.operands.iter().enumerate().skip(1) {
            plain.set(index, operand).unwrap();
        }
        let prepared = Prepared::new(plan.program(), plan.family(), &mut plain, &mut ()).unwrap();
        let request = Request {
            keys: &*self.keys,
            inputs: vec![self.input.clone()],
            shapes: &[plan.source().targets[0].shape.clone()],
            progress: &Progress::new(),
        };
        prepared
            .run(plan.program(), plan.family(), request)
            .unwrap()
            .swap_remove(0)
    }

    /// Both parts of every slot in a reply under `plan`.
    fn slots(&self, plan: &Plan) -> Array1<f64> {
        let key: &SecretKey = (&*self.secret as &dyn Any).downcast_ref().unwrap();
        let reply = self.reply(plan);
        let matrix: &SlotMatrix = downcast(&reply);
        let ciphertexts =
            (0..matrix.count(0)).map(|own| matrix.block(key.engine(), [0, 0, own]).unwrap());
        ciphertexts
            .flat_map(|own| key.decrypt_unchecked(&own).unwrap().coordinates())
            .collect()
    }

    fn entries(&self, plan: &Plan, reply: &Value, blur: Option<Blurring>) -> ArrayD<f64> {
        let layout = &plan.program().results[0].layout;
        let numbers = self
            .secret
            .decrypt(layout, reply, blur, &Progress::new())
            .unwrap();
        let cipherblas_formula::element::Numbers::Approximate(values) = numbers else {
            panic!("{plan}")
        };
        values
    }
}

#[test]
fn a_guess_at_the_weights_predicts_the_other_slots_unless_they_are_covered() {
    CASES.into_par_iter().for_each(|case| {
        let session = Session::new(case, Job::private_result);
        let plan = &session.plan;
        let entries = plan.source().targets[0].shape.iter().product::<usize>();
        let bare = unsanitised(plan);
        let guess = session.slots(&bare);
        let predicted = |slots: Array1<f64>| {
            (slots - &guess)
                .iter()
                .filter(|gap| gap.abs() <= 4.0 * plan.error_bound())
                .count()
        };
        assert_eq!(predicted(session.slots(&bare)), guess.len(), "{plan}");

        // A covered slot comes that near by chance, about once in a thousand at most.
        let covered = session.slots(plan);
        let found = predicted(covered.clone());
        assert!(
            (entries..entries + 20 + guess.len() / 500).contains(&found),
            "{found}\n{plan:#}"
        );
        let result = unsanitised_result(plan);
        let width = result.readout.refreshed(result.noise, 1).1.cover_width;
        let variance = (covered - &guess).pow2().sum() / (guess.len() - entries) as f64;
        assert!(
            (0.93..1.07).contains(&(variance.sqrt() / width)),
            "{plan:#}"
        );
    });
}

#[test]
fn no_slot_holds_more_than_its_cover_is_made_for() {
    CASES.into_par_iter().for_each(|case| {
        let session = Session::new(case, |job| job);
        let result = unsanitised_result(&session.plan);
        let hidden = result.readout.refreshed(result.noise, 1).1.cover_width / COVER_GAIN;
        let bare = reshrunk(&unsanitised(&session.plan), KeptBits::MOST);
        let known = session.entries(&bare, &session.reply(&bare), None);
        for slot in session.slots(&bare) {
            let nearest = known
                .iter()
                .fold(slot.abs(), |least, entry| least.min((slot - entry).abs()));
            assert!(
                nearest <= hidden,
                "{slot} is {nearest} from all that is shown\n{:#}",
                session.plan
            );
        }
    });
}

#[test]
fn a_blur_is_as_wide_as_its_budget_needs_for_the_error_that_depends_on_the_key() {
    let others: [(&str, Shapes, &str, f64); 2] = [
        (
            "x @ w",
            &[("x", &[9, 40]), ("w", &[40, 30])],
            "blas, polynomial",
            1e-5,
        ),
        (
            "x @ w",
            &[("x", &[20, 4, 5]), ("w", &[20, 5, 3])],
            "blas, batch",
            1e-4,
        ),
    ];
    CASES.into_par_iter().chain(others).for_each(|case| {
        let session = Session::new(case, |job| job);
        let plan = &session.plan;
        let result = &plan.program().results[0];
        let reply = session.reply(plan);
        let clear = session.entries(plan, &reply, None);
        let squares = (0..40).map(|seed| {
            let blur = Blurring {
                width: result.blur.unwrap(),
                seed: [seed; 32].into(),
            };
            (session.entries(plan, &reply, Some(blur)) - &clear)
                .pow2()
                .mean()
                .unwrap()
        });
        let measured = (squares.sum::<f64>() / 40.0).sqrt();

        let matrix = unsanitised_result(plan);
        let refreshed = matrix.readout.refreshed(matrix.noise, 1).0;
        let kept_bits = result.layout.kept_bits().unwrap().into();
        let keyed = matrix.readout.shrunk(refreshed, kept_bits).unwrap().keyed;
        // In slots, a deviation is that of both parts together.
        let parts = if case.2.starts_with("blas") {
            1.0
        } else {
            2f64.sqrt()
        };
        let needed = 4.0 * (KEY_VALUES / plan.ring_degree().unwrap() as f64).sqrt() * keyed / parts;
        assert!(
            (0.85..1.15).contains(&(measured / needed)),
            "{measured} against {needed}\n{plan:#}"
        );
    });
}
