//! The additive schemes, through the planner.

use cipherblas::ndarray::{Array2, Ix2, array};
use cipherblas::{Ciphertext, Client, Job, Method, Operand, PublicKeys, Scheme, Security};

use crate::files::forge;
use crate::harness::{Case, assert_refused, integers, reals, stored, times};

const SCHEMES: [Scheme; 3] = [Scheme::Ristretto, Scheme::P256, Scheme::Paillier];

#[test]
fn every_method_is_exact_under_every_scheme() {
    let x = integers(1, (5, 4), 127);
    let w = integers(2, (4, 3), 127);
    let b = integers(3, 3, 9999);
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    for scheme in SCHEMES {
        for method in [
            Method::Schoolbook,
            Method::Strassen,
            Method::Cussen,
            Method::BosCoster,
            Method::Table,
        ] {
            let plan = case.job().scheme(scheme).method(method).plan().unwrap();
            assert!(
                plan.scheme() == scheme && plan.ring_degree().is_none() && plan.log_q().is_none()
            );
            assert_eq!(
                [plan.method(), case.server(&plan).unwrap().method()],
                [method; 2]
            );
            case.check_exact(&plan, &(times(&x, &w) + &b));
        }
    }
}

#[test]
fn with_no_method_named_the_server_picks_by_its_weights() {
    for (shape, method) in [
        ((64, 64), Method::Table),
        ((200, 2), Method::BosCoster),
        ((4, 999), Method::Cussen),
    ] {
        let case =
            Case::new("x @ w", &integers(1, (1, shape.0), 9)).plain("w", &integers(2, shape, 127));
        let plan = case.job().scheme(Scheme::Ristretto).plan().unwrap();
        assert_eq!(
            [plan.method(), case.server(&plan).unwrap().method()],
            [Method::FewestAdditions, method]
        );
    }
}

#[test]
fn additive_schemes_compete_only_on_request() {
    let case = Case::new("x @ w", &array![[1, 2]]).plain("w", &array![[3], [4]]);
    let candidates = |job: Job| job.explain().unwrap();
    assert!(!candidates(case.job()).contains("ristretto"));
    assert!(
        ["blas", "ristretto", "paillier"]
            .iter()
            .all(|name| candidates(case.job().any_scheme()).contains(name))
    );
    assert_eq!(
        case.job().method(Method::Cussen).plan().unwrap().scheme(),
        Scheme::Ristretto
    );

    let under = |scheme| case.job().scheme(scheme);
    assert_refused!(
        under(Scheme::Bfv).method(Method::Table).plan(),
        Unsupported,
        "table",
        "bfv"
    );
    assert_refused!(
        under(Scheme::P256).method(Method::Blas).plan(),
        Unsupported,
        "blas",
        "p256"
    );
    assert_refused!(
        under(Scheme::Paillier).security(Security::Bits192).plan(),
        Unsupported,
        "128-bit"
    );
}

#[test]
fn an_endless_search_is_refused_with_a_scheme_that_works() {
    let case =
        Case::new("x @ w", &array![[2_000_000_000i64]]).plain("w", &array![[-2_000_000_000]]);
    for scheme in [Scheme::Ristretto, Scheme::P256] {
        assert_refused!(
            case.job().scheme(scheme).plan(),
            Limit,
            "4.6e18",
            "paillier"
        );
    }
    case.check_exact(
        &case.job().scheme(Scheme::Paillier).plan().unwrap(),
        &array![[-4_000_000_000_000_000_000]],
    );

    let sixteen_bits = |rows| {
        let job = Job::new("x @ w")
            .unwrap()
            .encrypted("x", Operand::integer([rows, 512], -32768..=32767));
        job.plain("w", Operand::integer([512, 512], -32768..=32767))
            .scheme(Scheme::Ristretto)
            .plan()
    };
    sixteen_bits(1).unwrap();
    assert_refused!(sixteen_bits(512), Limit, "paillier");

    let huge = Case::new("x @ w", &array![[1i64 << 40]]).plain("w", &array![[1 << 40]]);
    assert_refused!(huge.job().scheme(Scheme::Paillier).plan(), Limit, "64-bit");
}

#[test]
fn results_at_the_corners_of_their_range_are_exact_in_every_block() {
    // Rows alternate in sign, so that neighbouring slots are as far apart as they can be.
    let x = Array2::from_shape_fn((200, 4), |(row, _)| if row % 2 == 0 { 128 } else { -128 });
    let w = Array2::from_elem((4, 1), -128);
    let b = array![-1i64 << 16];
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    for scheme in SCHEMES {
        let plan = case.job().scheme(scheme).plan().unwrap();
        case.check_exact(&plan, &(times(&x, &w) + &b));
        let fewer = x.slice(cipherblas::ndarray::s![..3, ..]);
        Case::new("", &fewer)
            .plain("w", &w)
            .plain("b", &b)
            .check_exact(&plan, &(times(&fewer, &w) + &b));
    }
}

#[test]
fn reals_take_fixed_point() {
    let x = reals(1, (4, 9), 3.0);
    let w = reals(2, (9, 3), 1e-3);
    let b = reals(3, 3, 0.1);
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    let want = times(&x, &w) + &b;
    case.check(&case.job().scheme(Scheme::Paillier).plan().unwrap(), &want);
    case.check(
        &case
            .job()
            .scheme(Scheme::Ristretto)
            .tolerance(1e-5)
            .plan()
            .unwrap(),
        &want,
    );
    assert_refused!(
        case.job().scheme(Scheme::Ristretto).tolerance(1e-9).plan(),
        Limit,
        "paillier"
    );
    let Err(cipherblas::Error::Tolerance { best, .. }) =
        case.job().scheme(Scheme::Paillier).tolerance(1e-15).plan()
    else {
        panic!("64 bits cannot hold this");
    };
    case.check(
        &case
            .job()
            .scheme(Scheme::Paillier)
            .tolerance(best)
            .plan()
            .unwrap(),
        &want,
    );
}

#[test]
fn zero_weights_give_fresh_ciphertexts_and_invalid_ones_do_not_load() {
    let x = array![[-70, 8]];
    let case = Case::new("x @ w", &x).plain("w", &Array2::zeros((2, 1)));
    for scheme in SCHEMES {
        let plan = case.job().scheme(scheme).plan().unwrap();
        let client = Client::generate(&plan).unwrap();
        let server = case.server(&plan).unwrap();
        let input = client.encrypt("x", &x).unwrap();
        let replies = [(); 2].map(|()| server.eval(client.public_keys(), [&input]).unwrap());
        assert_eq!(
            client.decrypt::<i64, Ix2>(&replies[0]).unwrap(),
            array![[0]]
        );
        // The last 32 bytes are a checksum.
        let [one, other] = replies.map(|reply| stored(|to| reply.write_to(to)));
        assert!(
            one.iter()
                .zip(&other)
                .rev()
                .skip(32)
                .take(64)
                .filter(|(a, b)| a == b)
                .count()
                < 12
        );

        let load = |file: Vec<u8>| Ciphertext::read_from(&plan, &file[..]);
        assert_refused!(
            load(forge(&one, 2, |block| block.fill(0xff))),
            Damaged,
            "invalid point or residue"
        );
        assert_refused!(
            load(forge(&one, 2, |block| block.truncate(32))),
            Damaged,
            "too short"
        );
        assert_refused!(load(forge(&one, 1, |key| key[9] ^= 1)), Damaged, "key");
        let keys = forge(&stored(|to| client.public_keys().write_to(to)), 0, |key| {
            key.fill(0)
        });
        assert_refused!(
            PublicKeys::read_from(&plan, &keys[..]),
            Damaged,
            "public key"
        );
    }
}
