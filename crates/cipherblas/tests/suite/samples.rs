//! Bounds that are read from data.

use cipherblas::ndarray::{Array1, Axis};
use cipherblas::{Job, Measurement, Operand, Plan};

use crate::harness::{assert_refused, reals};

fn gram(operand: Operand) -> cipherblas::Result<Plan> {
    Job::new("x.T @ x")?
        .public_bounds()
        .encrypted("x", operand)
        .plan()
}

#[test]
fn blocks_of_rows_give_the_plan_of_the_whole_table() {
    let mut x = reals(1, (100, 3), 1.0) * Array1::from(vec![1e-3, 1.0, 1e3]);
    let in_blocks = |x: &cipherblas::ndarray::Array2<f64>| {
        let mut blocks = x.axis_chunks_iter(Axis(0), 30);
        let mut measurement = Measurement::new(&blocks.next().unwrap());
        blocks.for_each(|rows| measurement.add(&rows).unwrap());
        assert_refused!(measurement.add(&x.t()), Invalid, "cannot follow");
        gram(measurement.finish())
    };
    assert_eq!(
        in_blocks(&x).unwrap().fingerprint(),
        gram(Operand::like(&x)).unwrap().fingerprint()
    );
    x[[95, 1]] = f64::NAN;
    assert_refused!(in_blocks(&x), OutOfBounds, "row 95, column 1");
}

#[test]
fn a_margin_gives_the_bounds_of_larger_data() {
    let x = reals(1, (100, 3), 1.0) * Array1::from(vec![1e-3, 1.0, 1e3]);
    let bounds = |operand| gram(operand).unwrap().operand_bounds("x").unwrap();
    let widened = bounds(Operand::like(&x).margin(3.0));
    assert_eq!(widened, bounds(Operand::like(&(&x * 4.0))));
    assert_eq!(widened.range(), -4096.0..=4096.0);
    assert_eq!(widened.column_limits().unwrap()[1], 4.0);
    for margin in [-0.5, f64::NAN] {
        assert_refused!(gram(Operand::like(&x).margin(margin)), Invalid, "margin");
    }
}
