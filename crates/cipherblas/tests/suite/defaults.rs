//! What a plan protects unless it is told otherwise, and who may tell it.

use cipherblas::ndarray::{Array1, Array2, array};
use cipherblas::{
    BlockReader, Ciphertext, Client, Encryptor, Job, Limits, Operand, Plan, Scheme, Security,
    Server,
};
use cipherblas_ir::Parameters;

use crate::harness::{
    Case, assert_refused, each_kind, equal_bytes, integers, program_of, reals, stored, times,
};

fn layer(rows: usize) -> Job {
    let job = Job::new("x @ w + b")
        .unwrap()
        .encrypted("x", Operand::real([rows, 4], -1.0..=1.0));
    let job = job.plain("w", Operand::real([4, 3], -1.0..=1.0));
    job.plain("b", Operand::real([3], -1.0..=1.0))
        .scheme(Scheme::Ckks)
}

fn reloaded(plan: &Plan) -> Plan {
    Plan::read_from(&stored(|to| plan.write_to(to))[..]).unwrap()
}

fn server(plan: &Plan) -> cipherblas::Result<Server> {
    let builder = Server::builder(plan).plain_owned("w", Array2::ones((4, 3)))?;
    builder.plain_owned("b", Array1::ones(3))?.prepare()
}

#[test]
fn each_opt_out_gives_up_one_protection_in_every_method() {
    let x = reals(1, (5, 21), 2.0);
    let w = reals(2, (21, 7), 0.3);
    let case = Case::new("x @ w", &x).plain("w", &w);
    for [replies, results] in [[true, true], [true, false], [false, true], [false, false]] {
        let mut job = case.job().tolerance(1e-4);
        job = if replies { job } else { job.public_plain() };
        job = if results { job } else { job.private_result() };
        let plans = each_kind(&job);
        assert_eq!(plans.len(), 6);
        for plan in plans {
            assert_eq!(
                [plan.protects_replies(), plan.protects_results()],
                [replies, results]
            );
            case.check(&plan, &times(&x, &w));
        }
    }
}

#[test]
fn a_client_that_has_every_operand_needs_no_sanitising() {
    let job = Job::new("x @ x")
        .unwrap()
        .encrypted("x", Operand::integer([4, 4], 0..=9));
    let sanitises = |plan: &Plan| {
        program_of(plan)
            .body
            .ops
            .iter()
            .any(|op| op.kind == "sanitise")
    };
    for (job, has_senders) in [(job.clone(), false), (job.public_encryption(), true)] {
        let plan = job.plan().unwrap();
        assert!(
            plan.protects_replies() && sanitises(&plan) == has_senders,
            "{plan}"
        );
    }
}

#[test]
fn the_side_that_bears_a_risk_accepts_it() {
    let open = reloaded(&layer(2).public_encryption().public_plain().plan().unwrap());
    let client = Client::generate(&open).unwrap();
    assert_refused!(server(&open), Mismatch, "--public-plain");
    assert_refused!(server(&open.clone().accept_private_result()), Mismatch);
    assert_refused!(
        Encryptor::new(&open, client.public_keys()),
        Mismatch,
        "--public-plain"
    );
    let open = open.accept_public_plain();
    assert!(server(&open).is_ok() && Encryptor::new(&open, client.public_keys()).is_ok());

    let private = reloaded(&layer(2).private_result().plan().unwrap());
    assert!(server(&private).is_ok());
    assert_refused!(Client::generate(&private), Mismatch, "--private-result");
    let client = Client::generate(&private.clone().accept_private_result()).unwrap();
    let key = stored(|to| client.write_secret_key(to));
    let client = Client::read_secret_key(&private, &key[..]).unwrap();
    assert!(client.encrypt("x", &Array2::<f64>::zeros((2, 4))).is_ok());

    assert_refused!(layer(2).public_plain().hide_plain().plan(), Invalid, "both");
    assert_refused!(
        layer(2).private_result().share_result().plan(),
        Invalid,
        "both"
    );
}

#[test]
fn a_version_1_result_decrypts_but_its_key_encrypts_only_with_consent() {
    let file = |name| {
        std::fs::read(format!(
            "{}/tests/golden/v1/polynomial-pair/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let plan = Plan::read_from(&file("plan")[..]).unwrap();
    assert!(plan.protects_replies() && !plan.protects_results());
    let client = Client::read_secret_key(&plan, &file("secret")[..]).unwrap();
    let reply = Ciphertext::read_from(&plan, &file("reply")[..]).unwrap();
    client
        .decrypt::<f64, cipherblas::ndarray::IxDyn>(&reply)
        .unwrap();

    // Storing the key again does not stand for consent.
    let key = stored(|to| client.write_secret_key(to));
    let x = cipherblas::ndarray::ArrayD::<f64>::zeros(plan.operand_shape("x").unwrap());
    let encrypt = |plan: &Plan| Client::read_secret_key(plan, &key[..])?.encrypt("x", &x);
    assert_refused!(encrypt(&plan), Mismatch, "--private-result");
    encrypt(&plan.accept_private_result()).unwrap();
}

#[test]
fn a_blurred_plan_stays_one_bit_below_the_security_table() {
    let plan = crate::harness::plan_by(
        &layer(2048).tolerance(0.01).private_result(),
        "blas, N =  2048",
    );
    let mut program = program_of(&plan);
    let Parameters::PowerOfTwo { log_q, .. } = program.body.parameters else {
        panic!("{plan}")
    };
    // These are the most bits for 256 and 192 bits of security.
    assert_eq!(plan.security() == Security::Bits128, log_q > 36);
    program.source.private_result = false;
    let blurred = Plan::new(&program, Limits::default(), Vec::new());
    assert!(blurred.is_err() || blurred.unwrap().error_bound() > 100.0 * plan.error_bound());

    for bits in [Security::Bits128, Security::Bits192, Security::Bits256] {
        for (.., plan) in layer(2048)
            .tolerance(1e-7)
            .security(bits)
            .alternatives()
            .unwrap()
        {
            let mut table = cipherblas_rlwe::slots::Params::largest(plan.security());
            let (_, most) = table
                .find(|(degree, _)| Some(*degree) == plan.ring_degree())
                .unwrap();
            assert!(
                plan.security() >= bits && plan.log_q().unwrap() < most,
                "{plan}"
            );
        }
    }
}

#[test]
fn a_reply_that_ignores_its_input_still_has_a_fresh_mask() {
    let x = integers(1, 600, 9);
    let b = integers(2, 600, 9);
    let case = Case::new("x - x + b", &x).plain("b", &b);
    for plan in each_kind(&case.job()) {
        case.check_exact(&plan, &b);
        let client = Client::generate(&plan).unwrap();
        let server = case.server(&plan).unwrap();
        let input = client.encrypt("x", &x).unwrap();
        let [one, other] = [(); 2]
            .map(|()| stored(|to| server.eval(client.public_keys(), [&input])?.write_to(to)));
        assert!(equal_bytes(&one, &other) < one.len() / 30, "{plan}");
    }
}

#[test]
fn each_run_of_a_tall_request_has_its_own_secrets() {
    let x = reals(1, (17 * 2048 + 5, 2), 1.0);
    let w = reals(2, (2, 3), 1.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let planned = Case::new("x @ w", &reals(1, (2048, 2), 1.0)).plain("w", &w);
    let job = planned.job().tolerance(1e-4);
    let plan = crate::harness::plan_by(&job, "blas, N =  2048");
    assert!(plan.to_string().contains("64 replies to each request") && plan.sizes().keys < 200);
    case.check(&plan, &times(&x, &w));
}

#[test]
fn fixed_point_is_taken_where_it_is_cheaper() {
    let job = Job::new("x @ y").unwrap().tolerance(0.01);
    let job = ["x", "y"].into_iter().fold(job, |job, name| {
        job.encrypted(name, Operand::integer([64, 64], -1000..=1000))
    });
    assert_eq!(job.plan().unwrap().scheme(), Scheme::Bfv);
    assert_eq!(job.explain().unwrap().matches(": chosen").count(), 1);
    assert_eq!(
        job.scheme(Scheme::Ckks).plan().unwrap().scheme(),
        Scheme::Ckks
    );
}

#[test]
fn a_plan_shows_no_secret_bounds_and_no_small_operand() {
    let job = Job::new("x @ w + b")
        .unwrap()
        .plain("w", Operand::real([40, 1], -1.0..=1.0));
    let sampled = job
        .clone()
        .encrypted("x", Operand::like(&reals(1, (2, 40), 1.0)));
    let sampled = sampled.plain("b", Operand::real([1], -1.0..=1.0));
    assert_refused!(sampled.plan(), Invalid, "`x`", "public_bounds");
    sampled.public_bounds().plan().unwrap();

    let job = job.encrypted("x", Operand::real([2, 40], -4.0..=4.0));
    let plan_for = |job: &Job, bias: f64| {
        job.clone()
            .plain("b", Operand::like(&array![bias]))
            .plan()
            .unwrap()
            .fingerprint()
    };
    let plans = [0.0, 0.37, -0.002, 3.0].map(|bias| plan_for(&job, bias));
    assert!(plans.iter().all(|plan| *plan == plans[0]));
    let public = job.public_plain();
    assert_ne!(plan_for(&public, 0.37), plan_for(&public, 3.0));
}

#[test]
fn column_names_reach_only_the_keys_holder() {
    let plan = Job::new("2 * x")
        .unwrap()
        .encrypted("x", Operand::integer([2, 2], 0..=9))
        .plan()
        .unwrap();
    let client = Client::generate(&plan).unwrap();
    let input = client.encrypt("x", &array![[1, 2], [3, 4]]).unwrap();
    let names = ["diagnosis", "dose"].map(String::from);
    assert_refused!(input.clone().with_columns(&names), Invalid, "seal_columns");

    let file =
        |names: &[String]| stored(|to| client.seal_columns(input.clone(), names)?.write_to(to));
    let request = file(&names);
    assert!(!request.windows(9).any(|bytes| bytes == b"diagnosis"));
    assert_eq!(request.len(), file(&["a", "b"].map(String::from)).len());

    let input = Ciphertext::read_from(&plan, &request[..]).unwrap();
    let reply = stored(|to| {
        Server::builder(&plan)
            .prepare()?
            .eval(client.public_keys(), [&input])?
            .write_to(to)
    });
    let reply = Ciphertext::read_from(&plan, &reply[..]).unwrap();
    assert!(reply.columns().is_empty());
    assert_eq!(
        client.sealed_columns(&reply).unwrap(),
        [("x".into(), names.into())]
    );
}

#[test]
fn a_server_learns_a_requests_rows_first_and_can_cap_them() {
    let plan = layer(2000).plan().unwrap();
    let mut limits = Limits::default();
    limits.rows = 3;
    let capped = Plan::read_within(&stored(|to| plan.write_to(to))[..], limits).unwrap();
    let client = Client::generate(&plan).unwrap();
    let [few, many] = [3, 4].map(|rows| {
        client
            .encrypt("x", &Array2::<f64>::zeros((rows, 4)))
            .unwrap()
    });

    let file = stored(|to| few.write_to(to));
    assert_eq!(BlockReader::new(&capped, "", &file[..]).unwrap().rows(), 3);
    assert_eq!(Ciphertext::read_from(&capped, &file[..]).unwrap().rows(), 3);
    let file = stored(|to| many.write_to(to));
    assert_refused!(
        BlockReader::new(&capped, "", &file[..400]),
        Limit,
        "rows of `x` is 4"
    );
    assert_refused!(Ciphertext::read_from(&capped, &file[..]), Limit, "rows");
    assert_refused!(
        server(&capped).unwrap().eval(client.public_keys(), [&many]),
        Limit,
        "rows"
    );
}

#[test]
fn the_summary_says_what_the_values_themselves_give_away() {
    let summary = |rows| layer(rows).plan().unwrap().to_string();
    assert!(summary(4).contains("the values of one result can determine w, b\n"));
    assert!(summary(1).contains("can determine b, and those of 4 can determine w\n"));

    let entries = || Operand::real([3], -1.0..=1.0);
    let job = Job::new("x + a + b + c + d + e + f")
        .unwrap()
        .encrypted("x", entries());
    let job = "abcdef"
        .chars()
        .fold(job, |job, name| job.plain(&name.to_string(), entries()));
    let summary = job.plan().unwrap().to_string();
    assert!(
        summary.contains("can determine a, b, c, d and 2 more\n"),
        "{summary}"
    );
}
