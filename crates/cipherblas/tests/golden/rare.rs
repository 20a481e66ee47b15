//! Ops and layouts that no other stored case has. Each file has a plan. Unless the keys would take megabytes, a secret
//! key, a request and its reply follow.

use std::fs::{self, File};
use std::path::PathBuf;

use cipherblas::ndarray::Array2;
use cipherblas::{Ciphertext, Client, Job, Method, Operand, Plan, Result, Server};
use rayon::prelude::*;

struct Case {
    name: &'static str,
    formula: &'static str,
    /// Those of `x`, which is encrypted, and of `w`.
    shapes: [(usize, usize); 2],
    /// Entries are up to 9 times this.
    unit: f64,
    options: fn(Job) -> Job,
    has_messages: bool,
    want: fn(&Array2<f64>, &Array2<f64>) -> Array2<f64>,
}

const CASES: [Case; 4] = [
    Case {
        name: "shifts",
        formula: "x @ x @ x @ x @ w",
        shapes: [(40, 40), (40, 1)],
        unit: 0.01,
        options: |job| job.tolerance(1e-3).method(Method::Tensor),
        has_messages: false,
        want: |x, w| x.dot(x).dot(x).dot(x).dot(w),
    },
    Case {
        name: "two-moduli",
        formula: "x * w",
        shapes: [(1, 2), (1, 2)],
        unit: 1e7,
        options: |job| job.exact().method(Method::Tensor),
        has_messages: true,
        want: |x, w| x * w,
    },
    Case {
        name: "stagger",
        formula: "(x @ w) ** 2",
        shapes: [(1, 64), (64, 64)],
        unit: 0.01,
        options: |job| job.tolerance(0.01).method(Method::Network),
        has_messages: true,
        want: |x, w| x.dot(w).pow2(),
    },
    Case {
        name: "no-zero-keys",
        formula: "x @ w",
        shapes: [(2000, 2), (2, 1)],
        unit: 0.1,
        options: |job| job.tolerance(0.01).public_plain(),
        has_messages: true,
        want: |x, w| x.dot(w),
    },
];

impl Case {
    fn path(&self, version: &str) -> PathBuf {
        [super::FOLDER, version, "rare", self.name].iter().collect()
    }

    fn operands(&self) -> [Array2<f64>; 2] {
        let entry = |(row, column)| self.unit * (((7 * row + 11 * column) % 19) as f64 - 9.0);
        self.shapes.map(|shape| Array2::from_shape_fn(shape, entry))
    }

    fn reply(&self, client: &Client, request: &Ciphertext) -> Result<Ciphertext> {
        let [_, w] = self.operands();
        let server = Server::builder(client.plan()).plain("w", &w)?.prepare()?;
        server.eval(client.public_keys(), [request])
    }

    fn write(&self, version: &str) -> Result<()> {
        let [x, w] = self.operands();
        let job = Job::new(self.formula)?
            .encrypted("x", Operand::like(&x))
            .plain("w", Operand::like(&w));
        let plan = (self.options)(job.public_bounds()).plan()?;
        fs::create_dir_all(self.path(version).parent().unwrap())?;
        let file = File::create(self.path(version))?;
        plan.write_to(&file)?;
        if self.has_messages {
            let client = Client::generate(&plan)?;
            let request = client.encrypt("x", &x)?;
            client.write_secret_key(&file)?;
            request.write_to(&file)?;
            self.reply(&client, &request)?.write_to(&file)?;
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let [x, w] = self.operands();
        let file = File::open(self.path("v2"))?;
        let plan = Plan::read_from(&file)?.accept_public_plain();
        let client = if self.has_messages {
            Client::read_secret_key(&plan, &file)?
        } else {
            Client::generate(&plan)?
        };
        let mut replies = vec![self.reply(&client, &client.encrypt("x", &x)?)?];
        if self.has_messages {
            replies.push(self.reply(&client, &Ciphertext::read_from(&plan, &file)?)?);
            replies.push(Ciphertext::read_from(&plan, &file)?);
        }
        for reply in replies {
            let got: Array2<f64> = client.decrypt(&reply)?;
            let errors = got - (self.want)(&x, &w);
            assert!(
                errors.iter().all(|error| error.abs() <= plan.error_bound()),
                "{plan}"
            );
        }
        Ok(())
    }
}

pub fn write_if_missing(version: &str) {
    for case in CASES.iter().filter(|case| !case.path(version).exists()) {
        case.write(version).expect(case.name);
    }
}

#[test]
fn stored_files_with_rare_ops_and_layouts_give_their_results() {
    CASES
        .par_iter()
        .for_each(|case| case.check().expect(case.name));
}
