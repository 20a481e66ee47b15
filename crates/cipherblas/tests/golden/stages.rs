//! Plans with steps on the client. Loading one places its steps again, so these files pin that rule, and the records
//! that come back with a reply.

use std::fs::{self, File};
use std::path::PathBuf;

use cipherblas::ndarray::{Array2, ArrayD, Axis, array, s};
use cipherblas::{Ciphertext, Client, Job, Limits, Operand, Plan, Server};

struct Case {
    name: &'static str,
    formula: &'static str,
    want: fn(Array2<f64>, Array2<f64>) -> ArrayD<f64>,
}

const CASES: [Case; 6] = [
    Case {
        name: "softmax",
        formula: "softmax(x @ w)",
        want: |x, w| {
            (x.dot(&w).exp() / x.dot(&w).exp().sum_axis(Axis(1)).insert_axis(Axis(1))).into_dyn()
        },
    },
    Case {
        name: "maps",
        formula: "(x[:, ::-1] @ w).flatten()",
        want: |x, w| {
            x.slice(s![.., ..;-1])
                .dot(&w)
                .flatten()
                .to_owned()
                .into_dyn()
        },
    },
    Case {
        name: "forms",
        formula: "x @ w + tanh(x) @ abs(w)",
        want: |x, w| (x.dot(&w) + x.mapv(f64::tanh).dot(&w.abs())).into_dyn(),
    },
    Case {
        name: "any-size",
        formula: "x @ w + 1",
        want: |x, w| (x.dot(&w) + 1.0).into_dyn(),
    },
    Case {
        name: "short",
        formula: "sum(x + 1, 0) @ w",
        want: |x, w| (x + 1.0).sum_axis(Axis(0)).dot(&w).into_dyn(),
    },
    Case {
        name: "replies",
        formula: "(x @ w) / (x + 3)",
        want: |x, w| (x.dot(&w) / (x + 3.0)).into_dyn(),
    },
];

fn operands() -> [Array2<f64>; 2] {
    [
        array![[0.5, -1.0], [0.25, 0.75], [-0.5, 0.0]],
        array![[0.1, -0.7], [0.9, 0.4]],
    ]
}

fn path(version: &str, case: &Case) -> PathBuf {
    [super::FOLDER, version, "stages", case.name]
        .iter()
        .collect()
}

/// Each file has a secret key, with its plan, and then the replies.
pub fn write_if_missing(version: &str) {
    let [x, w] = operands();
    for case in CASES.iter().filter(|case| !path(version, case).exists()) {
        let rows = if case.name == "short" { 8 } else { 3 };
        let secret = if case.name == "any-size" {
            Operand::any_size([rows, 2])
        } else {
            Operand::real([rows, 2], -1.0..=1.0)
        };
        let job = Job::new(case.formula)
            .unwrap()
            .encrypted("x", secret)
            .plain("w", Operand::like(&w));
        let plan = job.tolerance(0.01).plan().unwrap();
        let client = Client::generate(&plan).unwrap();
        let server = Server::builder(&plan)
            .plain("w", &w)
            .unwrap()
            .prepare()
            .unwrap();
        let replies = server
            .eval_all(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
            .unwrap();

        fs::create_dir_all(path(version, case).parent().unwrap()).unwrap();
        let file = File::create(path(version, case)).unwrap();
        client.write_secret_key(&file).unwrap();
        replies
            .iter()
            .for_each(|reply| reply.write_to(&file).unwrap());
    }
}

#[test]
fn stored_plans_with_steps_on_the_client_decrypt() {
    for case in &CASES {
        let bytes = fs::read(path("v2", case)).unwrap();
        let plan = Plan::read_from_secret_key(&bytes[..], Limits::default()).unwrap();
        let mut stream = &bytes[..];
        let client = Client::read_secret_key(&plan, &mut stream).unwrap();
        let replies = Vec::from_iter(
            (0..plan.replies()).map(|_| Ciphertext::read_from(&plan, &mut stream).unwrap()),
        );
        let answer = client.decrypt_all(&replies).unwrap().remove(0);

        let bound = answer.error_bound();
        let [x, w] = operands();
        let errors = answer
            .into_array::<f64, cipherblas::ndarray::IxDyn>()
            .unwrap()
            - (case.want)(x, w);
        assert!(
            bound < 0.02 && errors.iter().all(|error| error.abs() <= bound),
            "{}",
            case.name
        );
    }
}
