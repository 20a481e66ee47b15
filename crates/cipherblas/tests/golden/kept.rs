//! Kept files of every form and scheme, with stored plans that have every op on them.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use cipherblas::ndarray::{Array2, ArrayD, Axis, IxDyn, array};
use cipherblas::{
    Ciphertext, Client, Goal, Job, Kept, Operand, Plan, Result, Scheme, Server, Share,
};
use rayon::prelude::*;

use crate::forgery::{forged, limits};
use crate::writer::convolve;

type Want = fn(Array2<f64>) -> ArrayD<f64>;

/// How the kept file comes from the table.
#[derive(Clone, Copy)]
enum Making {
    /// It is stored with this depth.
    Table(u32),
    /// Its first two rows are summed, and the third is stored as a message.
    Total,
    /// The share of its only block in `sum(x, 0)`.
    PartialSum,
}

struct Case {
    name: &'static str,
    scheme: Scheme,
    making: Making,
    /// Each is stored as a plan too.
    questions: &'static [(&'static str, Want)],
}

const SUM: (&str, Want) = ("sum(x, 0)", |x| x.sum_axis(Axis(0)).into_dyn());
const AS_A_SUM: &[(&str, Want)] = &[("x", SUM.1)];

const fn total(name: &'static str, scheme: Scheme) -> Case {
    Case {
        name,
        scheme,
        making: Making::Total,
        questions: AS_A_SUM,
    }
}

const CASES: [Case; 9] = [
    Case {
        name: "ckks-table",
        scheme: Scheme::Ckks,
        making: Making::Table(2),
        questions: &[
            ("x", |x| x.into_dyn()),
            ("x.T @ x", |x| x.t().dot(&x).into_dyn()),
            ("x - sum(x, 0)", |x| (&x - x.sum_axis(Axis(0))).into_dyn()),
            ("conv2d(x, [[1, 1]], padding=1)", |x| {
                convolve(&x, &array![[1.0, 1.0]], 1, 1).into_dyn()
            }),
        ],
    },
    Case {
        name: "bfv-table",
        scheme: Scheme::Bfv,
        making: Making::Table(0),
        questions: &[SUM],
    },
    Case {
        name: "ristretto-table",
        scheme: Scheme::Ristretto,
        making: Making::Table(0),
        questions: &[SUM],
    },
    Case {
        name: "partial-sum",
        scheme: Scheme::Ckks,
        making: Making::PartialSum,
        questions: AS_A_SUM,
    },
    Case {
        questions: &[
            ("x", SUM.1),
            ("sum(x)", |x| ArrayD::from_elem(vec![], x.sum())),
        ],
        ..total("ckks-total", Scheme::Ckks)
    },
    total("bfv-total", Scheme::Bfv),
    total("ristretto-total", Scheme::Ristretto),
    total("p256-total", Scheme::P256),
    total("paillier-total", Scheme::Paillier),
];

fn table() -> Array2<f64> {
    array![[3.0, -1.0], [-4.0, 2.0], [1.0, 4.0]]
}

fn question(formula: &str, kept: &Kept) -> Result<Plan> {
    Job::new(formula)?
        .encrypted("x", Operand::kept(kept)?)
        .tolerance(0.1)
        .plan()
}

impl Case {
    fn path(&self, version: &str, file: &str) -> PathBuf {
        [super::FOLDER, version, "kept", self.name, file]
            .iter()
            .collect()
    }

    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.path("v2", file)).unwrap()
    }

    fn storing(&self) -> Result<Plan> {
        let entries = |shape: &[usize]| Operand::integer(shape, -4..=4);
        let job = match self.making {
            Making::Table(depth) => Job::new("x")?.encrypted("x", entries(&[3, 2])).keep(depth),
            Making::PartialSum => Job::new("x")?.encrypted("x", entries(&[3, 2])).keep(0),
            Making::Total => Job::new("total + x")?
                .encrypted("total", entries(&[2]))
                .encrypted("x", entries(&[2]))
                .terms(3),
        };
        // The least precision gives the smallest files.
        let job = if self.scheme == Scheme::Ckks {
            job.tolerance(1e-6).least(Goal::Traffic)
        } else {
            job
        };
        job.scheme(self.scheme).plan()
    }

    fn write(&self, version: &str) -> Result<()> {
        let create = |name: &str| File::create(self.path(version, name));
        fs::create_dir_all(self.path(version, ""))?;
        let plan = self.storing()?;
        let client = Client::generate(&plan)?;
        client.write_secret_key(create("secret")?)?;
        match self.making {
            Making::Table(_) => client.keep("x", &table())?.write_to(create("x")?)?,
            Making::Total => {
                let messages = table()
                    .rows()
                    .into_iter()
                    .map(|row| client.keep("x", &row))
                    .collect::<Result<Vec<_>>>()?;
                let server = Server::builder(&plan).prepare()?;
                server.keep_to(
                    client.public_keys(),
                    &[("x", &Kept::join(&messages[..2])?)],
                    create("x")?,
                )?;
                messages[2].write_to(create("message")?)?;
            }
            Making::PartialSum => {
                let kept = client.keep("x", &table())?;
                let summing = question(SUM.0, &kept)?;
                let share = Share {
                    blocks: 0..1,
                    version: &[],
                };
                Server::builder(&summing).prepare()?.sum_blocks_to(
                    client.reuse(&summing)?.public_keys(),
                    &[("x", &kept)],
                    &share,
                    create("x")?,
                )?;
            }
        }
        let kept = self.finished(version, &fs::read(self.path(version, "x"))?)?;
        for (number, (formula, _)) in self.questions.iter().enumerate() {
            question(formula, &kept)?.write_to(create(&format!("plan-{number}"))?)?;
        }
        Ok(())
    }

    /// The kept data in a `file`. A total gets its last message first.
    fn finished(&self, version: &str, file: &[u8]) -> Result<Kept> {
        let kept = Kept::read_from(file)?;
        if !matches!(self.making, Making::Total) {
            return Ok(kept);
        }
        let secret = fs::read(self.path(version, "secret"))?;
        let plan = Plan::read_from_secret_key(&secret[..], limits())?;
        let client = Client::read_secret_key(&plan, &secret[..])?;
        let message = Kept::open(self.path(version, "message"))?;
        Server::builder(&plan)
            .prepare()?
            .keep(client.public_keys(), &[("total", &kept), ("x", &message)])
    }

    /// The client of a `plan`, and its reply.
    fn ask(&self, version: &str, plan: &Plan, kept: &Kept) -> Result<(Client, Ciphertext)> {
        let client = Client::reuse_secret_key(plan, File::open(self.path(version, "secret"))?)?;
        let mut replies = Server::builder(plan)
            .prepare()?
            .answer(client.public_keys(), &[("x", kept)])?;
        Ok((client, replies.remove(0)))
    }

    fn answer(&self, plan: &Plan, kept: &Kept) -> Result<ArrayD<f64>> {
        let (client, reply) = self.ask("v2", plan, kept)?;
        client.decrypt::<f64, IxDyn>(&reply)
    }

    /// Stores the reply to each stored plan.
    fn write_replies(&self, version: &str) -> Result<()> {
        let kept = self.finished(version, &fs::read(self.path(version, "x"))?)?;
        for number in 0..self.questions.len() {
            let plan = Plan::read_from(File::open(self.path(version, &format!("plan-{number}")))?)?;
            let (_, reply) = self.ask(version, &plan, &kept)?;
            reply.write_to(File::create(
                self.path(version, &format!("reply-{number}")),
            )?)?;
        }
        Ok(())
    }
}

pub fn write_if_missing(version: &str) {
    for case in CASES.iter().filter(|case| !case.path(version, "").exists()) {
        case.write(version).expect(case.name);
    }
    for case in CASES
        .iter()
        .filter(|case| !case.path(version, "reply-0").exists())
    {
        case.write_replies(version).expect(case.name);
    }
}

#[test]
fn stored_kept_files_answer_stored_plans_and_new_ones() {
    CASES.par_iter().for_each(|case| {
        let kept = case.finished("v2", &case.read("x")).unwrap();
        for (number, (formula, want)) in case.questions.iter().enumerate() {
            let stored = Plan::read_from(&case.read(&format!("plan-{number}"))[..]).unwrap();
            let reply = case.read(&format!("reply-{number}"));
            let reply = Ciphertext::read_from(&stored, &reply[..]).unwrap();
            let client = Client::reuse_secret_key(&stored, &case.read("secret")[..]).unwrap();
            let new = question(formula, &kept).unwrap();
            let answers = [
                (&stored, client.decrypt::<f64, IxDyn>(&reply)),
                (&stored, case.answer(&stored, &kept)),
                (&new, case.answer(&new, &kept)),
            ];
            for (plan, got) in answers {
                let got = got.unwrap();
                let want = want(table());
                assert_eq!(got.shape(), want.shape(), "{plan}");
                assert!(
                    (got - want)
                        .iter()
                        .all(|error| error.abs() <= plan.error_bound()),
                    "{plan}"
                );
            }
        }
    });
}

/// A forged file is its maker's claim, so it may yield junk. A forged plan must keep its promise.
#[test]
fn property_forged_kept_files_and_their_plans_give_no_panic_and_no_wrong_answer() {
    let seed: u64 = std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap());
    let quick = Vec::from_iter(CASES.iter().filter(|case| case.scheme != Scheme::Paillier));
    let is_accepted = |&round: &u64| {
        let mut rng = fastrand::Rng::with_seed(seed << 32 | round);
        let case = quick[rng.usize(..quick.len())];
        let number = rng.usize(..case.questions.len());
        let (formula, want) = case.questions[number];
        let program = [(); 5].map(|()| rng.u8(..));
        let plan_file = case.read(&format!("plan-{number}"));
        let forge_data = || {
            let kept = case.finished("v2", &forged(&case.read("x"), &program))?;
            assert!(kept.to_string().contains("claim"));
            case.answer(&question(case.questions[0].0, &kept)?, &kept)
                .map(drop)
        };
        let forge_plan = || {
            let mut roomy = limits();
            roomy.file_bytes <<= 4;
            let plan = Plan::read_within(&forged(&plan_file, &program)[..], roomy)?;
            let got = case.answer(&plan, &case.finished("v2", &case.read("x"))?)?;
            let is_right = (got - want(table()))
                .iter()
                .all(|error| error.abs() <= plan.error_bound());
            assert!(is_right || plan.formula() != formula, "{plan}");
            Ok(())
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if round % 4 == 0 {
                forge_data()
            } else {
                forge_plan()
            }
        }));
        outcome
            .unwrap_or_else(|_| panic!("{}, round {round}", case.name))
            .is_ok()
    };
    let accepted = (0..3000).into_par_iter().filter(is_accepted).count();
    assert!((50..2000).contains(&accepted), "{accepted}");
}
