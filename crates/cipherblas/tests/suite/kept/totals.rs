//! Running totals.

use cipherblas::ndarray::{Array1, Axis};
use cipherblas::{Job, Kept, Operand, Scheme, Server};

use super::store::{Store, reloaded};
use crate::harness::{assert_refused, integers, reals, stored};

fn total_of(reading: &Operand, terms: u64) -> Job {
    Job::new("total + x")
        .unwrap()
        .encrypted("total", reading.clone())
        .encrypted("x", reading.clone())
        .terms(terms)
}

#[test]
fn every_scheme_sums_readings_as_they_arrive_and_refuses_one_too_many() {
    let readings = integers(1, (4, 2), 100).mapv(|value| value as f64);
    for scheme in [
        Scheme::Bfv,
        Scheme::Ckks,
        Scheme::Ristretto,
        Scheme::P256,
        Scheme::Paillier,
    ] {
        let store = Store::new(total_of(&Operand::integer([2], -100..=100), 3).scheme(scheme));
        let server = Server::builder(&store.plan).prepare().unwrap();
        let keys = store.client.public_keys();
        let messages = Vec::from_iter(readings.rows().into_iter().map(|row| store.keep(&row)));
        let size = stored(|bytes| messages[0].write_to(bytes)).len();
        assert!(
            size < if scheme == Scheme::Paillier {
                2000
            } else {
                500
            },
            "{scheme}: {size}"
        );

        let mut total = server.keep(keys, &[("x", &messages[0])]).unwrap();
        for (count, message) in (2..).zip(&messages[1..3]) {
            total = reloaded(
                &server
                    .keep(keys, &[("total", &total), ("x", message)])
                    .unwrap(),
            );
            assert_eq!(total.terms(), Some(count));
        }
        assert_refused!(
            server.keep(keys, &[("total", &total), ("x", &messages[3])]),
            Limit,
            "4 terms",
            "--terms"
        );
        let want = readings.slice_axis(Axis(0), (..3).into()).sum_axis(Axis(0));
        let bound = store.ask("x").on("x", &total).check(&want);
        assert!(
            bound < 1e-4 && (bound == 0.0) == (scheme != Scheme::Ckks),
            "{scheme}: {bound}"
        );
    }
}

#[test]
fn a_full_total_keeps_its_tolerance_at_the_end_of_its_range() {
    let terms = 300;
    for (reading, value) in [
        (Operand::integer([3], -9..=9), -9.0),
        (Operand::real([3], -0.7..=0.7), 0.7),
    ] {
        let job = total_of(&reading, terms).least(cipherblas::Goal::Traffic);
        let store = Store::new(if value == 0.7 {
            job.tolerance(1e-3)
        } else {
            job
        });
        let server = Server::builder(&store.plan).prepare().unwrap();
        let stream = stored(|bytes| {
            (0..terms).try_for_each(|_| {
                store
                    .client
                    .keep("x", &Array1::from_elem(3, value))?
                    .write_to(&mut *bytes)
            })
        });
        let total = server
            .keep(
                store.client.public_keys(),
                &[("x", &Kept::read_from(&stream[..]).unwrap())],
            )
            .unwrap();
        let question = store
            .ask("x")
            .on("x", &total)
            .with(|job| job.tolerance(2e-3));
        question.check(&Array1::from_elem(3, value * terms as f64));
    }
}

#[test]
fn a_total_may_have_products_in_each_term_and_totals_can_be_merged() {
    let w = reals(1, (3, 2), 1.0);
    let readings = reals(2, (4, 3), 1.0);
    let job = Job::new("total + x @ w + 1").unwrap();
    let job = job
        .encrypted("total", Operand::real([2], -1.0..=1.0))
        .encrypted("x", Operand::real([3], -1.0..=1.0));
    let store = Store::new(job.plain("w", Operand::like(&w)).terms(10).tolerance(1e-5));
    let server = Server::builder(&store.plan)
        .plain("w", &w)
        .unwrap()
        .prepare()
        .unwrap();
    let keys = store.client.public_keys();
    let messages = Vec::from_iter(readings.rows().into_iter().map(|row| store.keep(&row)));
    let [morning, evening] = [&messages[..1], &messages[1..]].map(|some| {
        server
            .keep(keys, &[("x", &Kept::join(some).unwrap())])
            .unwrap()
    });
    assert_refused!(
        server.keep(keys, &[("total", &morning), ("total", &morning)]),
        Mismatch,
        "twice"
    );
    let total = server
        .keep(keys, &[("total", &morning), ("total", &evening)])
        .unwrap();
    assert_eq!(total.terms(), Some(4));
    let question = store
        .ask("x")
        .on("x", &total)
        .with(|job| job.tolerance(1e-4));
    question.check(&(readings.dot(&w).sum_axis(Axis(0)) + 4.0));
}

#[test]
fn a_stream_ends_cleanly_only_between_two_messages() {
    let store = Store::new(total_of(&Operand::integer([2], 0..=9), 5));
    let stream = stored(|bytes| {
        (0..2).try_for_each(|_| store.keep(&Array1::from_elem(2, 1)).write_to(&mut *bytes))
    });
    let mut rest = &stream[..];
    assert!((0..2).all(|_| Kept::read_next(&mut rest).unwrap().is_some()));
    assert!(Kept::read_next(&mut rest).unwrap().is_none());
    for end in (1..stream.len()).filter(|&end| end != stream.len() / 2) {
        assert_refused!(Kept::read_from(&stream[..end]), Damaged);
    }
}

#[test]
fn only_a_formula_that_adds_to_an_operand_has_terms() {
    for formula in [
        "total * x",
        "2 * total + x",
        "total + total * x",
        "total[::-1] + x[::-1]",
    ] {
        let reading = Operand::integer([2], 0..=9);
        let job = Job::new(formula)
            .unwrap()
            .encrypted("total", reading.clone())
            .plain("x", reading);
        assert_refused!(job.terms(5).plan(), Invalid, "running total");
    }
}
