//! Networks with a watched range. Each file has a secret key with its plan, a request and its reply. In a small ring, the public
//! keys follow.

use std::fs::{self, File};
use std::path::PathBuf;

use cipherblas::ndarray::{Array2, Ix2, array};
use cipherblas::{Ciphertext, Client, Job, Limits, Operand, Plan, PublicKeys, Server};
use rayon::prelude::*;

use crate::forgery::forged;

const TOLERANCE: f64 = 0.2;

struct Case {
    name: &'static str,
    /// The layers of tanh.
    depth: usize,
    /// Secure keys for a bootstrap would take a gigabyte.
    insecure_ring: Option<(usize, u32)>,
    /// The forged plans that are loaded, and the most that are run.
    forgeries: [usize; 2],
}

const CASES: [Case; 2] = [
    Case {
        name: "network",
        depth: 1,
        insecure_ring: None,
        forgeries: [2000, 24],
    },
    Case {
        name: "bootstraps",
        depth: 30,
        insecure_ring: Some((256, 1000)),
        forgeries: [400, 12],
    },
];

fn operands() -> [Array2<f64>; 2] {
    [
        array![[0.5, -0.5], [0.25, 0.75], [-0.5, 0.0]],
        array![[0.1], [0.9]],
    ]
}

fn reply(plan: &Plan, keys: &PublicKeys, request: &Ciphertext) -> cipherblas::Result<Ciphertext> {
    let [_, w] = operands();
    let server = Server::builder(plan).plain("w", &w)?.prepare()?;
    server.eval(keys, [request])
}

impl Case {
    fn path(&self, version: &str) -> PathBuf {
        [super::FOLDER, version, self.name].iter().collect()
    }

    fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.insecure_ring = self.insecure_ring;
        limits
    }

    fn want(&self) -> Array2<f64> {
        let [x, w] = operands();
        let last = (0..self.depth).fold(x.dot(&w), |h, _| h.mapv(f64::tanh));
        last.dot(&w.t())
    }

    fn write(&self, version: &str) {
        let [x, w] = operands();
        let formula = format!(
            "h = watch(x @ w, -1, 1)\n{}h @ w.T",
            "h = tanh(h)\n".repeat(self.depth)
        );
        let job = Job::within(formula, self.limits()).unwrap();
        let job = job
            .encrypted("x", Operand::real([3, 2], -2.0..=2.0))
            .plain("w", Operand::like(&w));
        let plan = job
            .tolerance(TOLERANCE)
            .public_plain()
            .private_result()
            .plan()
            .unwrap();
        assert_eq!(plan.bootstraps() > 0, self.insecure_ring.is_some());
        let client = Client::generate(&plan).unwrap();
        let request = client.encrypt("x", &x).unwrap();
        let file = File::create(self.path(version)).unwrap();
        client.write_secret_key(&file).unwrap();
        request.write_to(&file).unwrap();
        reply(&plan, client.public_keys(), &request)
            .unwrap()
            .write_to(&file)
            .unwrap();
        if self.insecure_ring.is_some() {
            client.public_keys().write_to(&file).unwrap();
        }
    }

    fn stored_plan(&self, bytes: &[u8]) -> Plan {
        let plan = Plan::read_from_secret_key(bytes, self.limits()).unwrap();
        plan.accept_public_plain().accept_private_result()
    }

    /// Whether each entry that a `plan` gives is within its own bound. It may refuse at any step.
    fn is_right(&self, plan: &Plan) -> cipherblas::Result<bool> {
        let [x, _] = operands();
        let client = Client::generate(plan)?;
        let reply = reply(plan, client.public_keys(), &client.encrypt("x", &x)?)?;
        let errors = client.decrypt::<f64, Ix2>(&reply)? - self.want();
        Ok(errors.iter().all(|error| error.abs() <= plan.error_bound()))
    }

    fn check_forgeries(&self) {
        let honest = self.stored_plan(&fs::read(self.path("v2")).unwrap());
        let file = honest.to_bytes();
        let first: u64 = std::env::var("PROPTEST_RNG_SEED").map_or(0, |seed| seed.parse().unwrap());
        let load = |round: usize| {
            let mut rng = fastrand::Rng::with_seed(first << 32 | round as u64);
            let changes = Vec::from_iter((0..5).map(|_| rng.u8(..)));
            let plan = Plan::read_within(&forged(&file, &changes)[..], self.limits()).ok()?;
            assert!(!format!("{plan:#}").is_empty());
            Some(plan.accept_public_plain().accept_private_result())
        };
        let [rounds, most_runs] = self.forgeries;
        let mut accepted: Vec<Plan> = (0..rounds).into_par_iter().filter_map(load).collect();
        assert!(
            (1..rounds * 9 / 10).contains(&accepted.len()),
            "{}",
            accepted.len()
        );

        // Each run takes new keys, so only some of the plans are run.
        accepted.retain(|plan| {
            plan.fingerprint() != honest.fingerprint() && plan.formula() == honest.formula()
        });
        let runs = accepted.par_iter().take(most_runs);
        let outcomes: Vec<bool> = runs.filter_map(|plan| self.is_right(plan).ok()).collect();
        assert!(
            !outcomes.is_empty() && outcomes.iter().all(|&is_right| is_right),
            "{outcomes:?}"
        );
    }
}

pub fn write_if_missing(version: &str) {
    let missing = CASES.iter().filter(|case| !case.path(version).exists());
    missing.for_each(|case| case.write(version));
}

#[test]
fn stored_networks_evaluate_and_decrypt() {
    for case in CASES {
        let bytes = fs::read(case.path("v2")).unwrap();
        let plan = case.stored_plan(&bytes);
        let mut stream = &bytes[..];
        let client = Client::read_secret_key(&plan, &mut stream).unwrap();
        let [request, stored] =
            [(); 2].map(|()| Ciphertext::read_from(&plan, &mut stream).unwrap());
        let keys = match case.insecure_ring {
            Some(_) => PublicKeys::read_from(&plan, stream).unwrap(),
            None => client.public_keys().clone(),
        };
        for reply in [stored, reply(&plan, &keys, &request).unwrap()] {
            let got: Array2<f64> = client.decrypt(&reply).unwrap();
            assert_eq!(client.verdicts(&reply).unwrap().len(), 3);
            assert!(
                (got - case.want())
                    .iter()
                    .all(|error| error.abs() <= TOLERANCE)
            );
        }
    }
}

#[test]
fn property_forged_networks_give_no_panic_and_no_wrong_answer() {
    CASES.iter().for_each(Case::check_forgeries);
}
