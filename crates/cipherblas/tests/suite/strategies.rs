//! The strategies that dependent crates test their own formulas with.

use cipherblas::{Job, Operand, strategy};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

#[test]
fn data_keeps_every_kind_of_bound_and_reaches_its_edge() {
    let x = Operand::real([6, 4], -2.0..=3.0).norm(2.5);
    let w = Operand::real([4, 3], -1.0..=1.0).spectral_norm(1.0);
    let job = Job::new("(x @ w + b) / s")
        .unwrap()
        .encrypted("x", x)
        .plain("w", w);
    let job = job
        .plain("b", Operand::integer([3], -9..=9))
        .plain("s", Operand::real([3], 2.0..=4.0));
    let plan = job.tolerance(1e-3).plan().unwrap();
    let operands = strategy::operands(&plan);
    let mut runner = TestRunner::deterministic();
    let mut longest = 0f64;
    for _ in 0..40 {
        let data = operands.new_tree(&mut runner).unwrap().current();
        let x = data["x"].view().into_shape_with_order((6, 4)).unwrap();
        longest = x
            .rows()
            .into_iter()
            .map(|row| row.dot(&row).sqrt())
            .fold(longest, f64::max);
        assert!(x.iter().all(|entry| (-2.0..=3.0).contains(entry)));
        assert!(data["w"].pow2().sum() <= 3.001);
        assert!(
            data["b"]
                .iter()
                .all(|entry| entry.fract() == 0.0 && entry.abs() <= 9.0)
        );
        assert!(data["s"].iter().all(|entry| (2.0..=4.0).contains(entry)));
    }
    assert!((2.49..=2.5001).contains(&longest), "{longest}");
    assert!(strategy::operand(&plan, "y").is_err());
}
