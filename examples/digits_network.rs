//! A two-layer network with a square activation classifies encrypted digits.
//!
//! The server trains it on 400 digits in the clear, and a client has the other 197 classified. The
//! data has its credit in `data/README.md`.

mod tables;

use cipherblas::ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use cipherblas::{Client, Expr, Job, Operand, Server};

const PIXELS: usize = 64;
const HIDDEN: usize = 24;
const CLASSES: usize = 10;
/// Dividing by the brightest pixel puts the inputs between 0 and 1.
const BRIGHTEST: f64 = 16.0;

const TRAINING_DIGITS: usize = 400;
const TRAINING_STEPS: usize = 400;
const LEARNING_RATE: f64 = 0.2;
/// The weights start in a range of this width. At zero, a square would give them no gradient.
const INITIAL_RANGE: f64 = 0.2;

struct Network {
    w1: Array2<f64>,
    b1: Array1<f64>,
    w2: Array2<f64>,
    b2: Array1<f64>,
}

impl Network {
    fn hidden(&self, pixels: ArrayView2<f64>) -> Array2<f64> {
        pixels.dot(&self.w1) / BRIGHTEST + &self.b1
    }

    fn scores(&self, pixels: ArrayView2<f64>) -> Array2<f64> {
        self.hidden(pixels).pow2().dot(&self.w2) + &self.b2
    }

    /// Gradient descent on the cross-entropy.
    fn train(pixels: ArrayView2<f64>, labels: ArrayView1<f64>) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random =
            |shape| Array2::from_shape_simple_fn(shape, || INITIAL_RANGE * (rng.f64() - 0.5));
        let w1 = random((PIXELS, HIDDEN));
        let w2 = random((HIDDEN, CLASSES));
        let mut network = Self {
            w1,
            b1: Array1::zeros(HIDDEN),
            w2,
            b2: Array1::zeros(CLASSES),
        };
        for _ in 0..TRAINING_STEPS {
            let hidden = network.hidden(pixels);
            let odds = network.scores(pixels).exp();
            let mut step = &odds / &odds.sum_axis(Axis(1)).insert_axis(Axis(1));
            labels
                .indexed_iter()
                .for_each(|(row, &label)| step[[row, label as usize]] -= 1.0);
            step *= -LEARNING_RATE / labels.len() as f64;
            let inner_step = step.dot(&network.w2.t()) * &hidden * 2.0;
            network.w2 += &hidden.pow2().t().dot(&step);
            network.b2 += &step.sum_axis(Axis(0));
            network.w1 += &(pixels.t().dot(&inner_step) / BRIGHTEST);
            network.b1 += &inner_step.sum_axis(Axis(0));
        }
        network
    }
}

fn best(scores: &Array2<f64>) -> Array1<f64> {
    scores.map_axis(Axis(1), |row| {
        (0..CLASSES)
            .max_by(|&one, &other| row[one].total_cmp(&row[other]))
            .unwrap_or(0) as f64
    })
}

fn main() -> anyhow::Result<()> {
    let pixels = tables::parse(include_str!("../crates/cli/data/digits_x.csv"), false)?;
    let labels = tables::parse(include_str!("../crates/cli/data/digits_labels.csv"), false)?;
    let network = Network::train(
        pixels.slice(s![..TRAINING_DIGITS, ..]),
        labels.slice(s![..TRAINING_DIGITS, 0]),
    );
    let unseen = pixels.slice(s![TRAINING_DIGITS.., ..]);
    let answers = labels.slice(s![TRAINING_DIGITS.., 0]);

    let [x, w1, b1, w2, b2] = ["x", "w1", "b1", "w2", "b2"].map(Expr::new);
    let plan = Job::new((x.dot(&w1) / BRIGHTEST + b1).pow(2).dot(&w2) + b2)?
        .encrypted("x", Operand::integer(unseen.shape(), 0..=16))
        .plain("w1", Operand::like(&network.w1))
        .plain("b1", Operand::like(&network.b1))
        .plain("w2", Operand::like(&network.w2))
        .plain("b2", Operand::like(&network.b2))
        .tolerance(0.001)
        .plan()?;
    println!("{plan}");
    let server = Server::builder(&plan)
        .plain("w1", &network.w1)?
        .plain("b1", &network.b1)?
        .plain("w2", &network.w2)?
        .plain("b2", &network.b2)?
        .prepare()?;

    let client = Client::generate(&plan)?;
    let reply = server.eval(client.public_keys(), [&client.encrypt("x", &unseen)?])?;
    let scores: Array2<f64> = client.decrypt(&reply)?;

    let right = best(&scores)
        .iter()
        .zip(answers)
        .filter(|(got, want)| got == want)
        .count();
    println!(
        "{right} of {} encrypted digits are classified rightly.",
        answers.len()
    );
    let in_the_clear = network.scores(unseen);
    assert!(
        (&scores - &in_the_clear)
            .iter()
            .all(|error| error.abs() <= plan.error_bound())
    );
    assert_eq!(best(&scores), best(&in_the_clear));
    Ok(())
}

#[test]
fn the_digits_are_classified_as_in_the_clear() -> anyhow::Result<()> {
    main()
}
