//! Stored objects load whole, or are refused.

use cipherblas::ndarray::Array2;
use cipherblas::{
    Ciphertext, Client, Error, FileKind, Fingerprint, Limits, Method, Plan, PublicKeys, inspect,
};
use cipherblas_base::container::{Header, Reader, Writer};

use crate::harness::{Case, RLWE_METHODS, assert_refused, equal_bytes, reals, stored, times};

struct Files {
    case: Case<f64>,
    want: Array2<f64>,
    plan: Plan,
    client: Client,
    input: Ciphertext,
}

fn files() -> Files {
    files_under(Method::Blas)
}

fn files_under(method: Method) -> Files {
    let x = reals(1, (3, 2), 1.0);
    let w = reals(2, (2, 2), 1.0);
    let b = reals(3, 2, 1.0);
    let case = Case::new("x @ w + b", &x).plain("w", &w).plain("b", &b);
    let plan = case.job().method(method).tolerance(1e-3).plan().unwrap();
    let client = Client::generate(&plan).unwrap();
    let input = client.encrypt("x", &x).unwrap();
    Files {
        case,
        want: times(&x, &w) + &b,
        plan,
        client,
        input,
    }
}

/// Changes a payload and repairs every checksum, as a forger would.
pub fn forge(file: &[u8], block: usize, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut reader = Reader::new(file).unwrap();
    let (mut header, mut blocks): (Header, _) = (*reader.header(), Vec::new());
    while !reader.is_finished() {
        blocks.push(reader.block(u64::MAX).unwrap());
    }
    change(&mut blocks[block]);
    if header.kind == FileKind::Plan {
        header.plan = Fingerprint::of(&blocks[0]);
    }
    stored(|bytes| {
        let mut writer = Writer::new(bytes, &header)?;
        (0..blocks.len()).try_for_each(|at| writer.block(&[&blocks[at]], at + 1 == blocks.len()))
    })
}

#[test]
fn every_truncation_and_every_flipped_byte_is_refused() {
    let Files {
        plan,
        client,
        input,
        ..
    } = files();
    type Load<'a> = &'a dyn Fn(&[u8]) -> cipherblas::Result<()>;
    let kinds: [(Vec<u8>, Load); 4] = [
        (stored(|to| plan.write_to(to)), &|from| {
            Plan::read_from(from).map(drop)
        }),
        (stored(|to| input.write_to(to)), &|from| {
            Ciphertext::read_from(&plan, from).map(drop)
        }),
        (stored(|to| client.write_secret_key(to)), &|from| {
            Client::read_secret_key(&plan, from).map(drop)
        }),
        (stored(|to| client.public_keys().write_to(to)), &|from| {
            PublicKeys::read_from(&plan, from).map(drop)
        }),
    ];
    for (file, load) in kinds {
        load(&file).unwrap();
        assert_eq!(
            inspect(&file[..], Limits::default()).unwrap().bytes,
            file.len() as u64
        );
        for at in 0..file.len() {
            assert_refused!(load(&file[..at]), Damaged, "truncated");
            let mut flipped = file.clone();
            flipped[at] ^= 1 << (at % 8);
            assert_refused!(load(&flipped), Damaged, "damaged");
            assert_refused!(inspect(&flipped[..], Limits::default()), Damaged);
        }
    }
}

#[test]
fn a_file_of_the_wrong_kind_is_refused() {
    let Files { plan, client, .. } = files();
    let secret = stored(|to| client.write_secret_key(to));
    assert_refused!(
        PublicKeys::read_from(&plan, &secret[..]),
        Mismatch,
        "this is a secret key"
    );
    assert_refused!(
        Plan::read_from(&b"x,y\n1,2\n"[..]),
        Damaged,
        "not a cipherblas file"
    );
}

#[test]
fn objects_can_follow_each_other_in_one_stream() {
    let Files {
        plan,
        client,
        input,
        ..
    } = files();
    let bytes = stored(|to| {
        plan.write_to(&mut *to)?;
        client.public_keys().write_to(&mut *to)?;
        input.write_to(to)
    });
    let mut stream = &bytes[..];
    let loaded = Plan::read_from(&mut stream).unwrap();
    let keys = PublicKeys::read_from(&loaded, &mut stream).unwrap();
    assert_eq!(
        Ciphertext::read_from(&loaded, &mut stream).unwrap().shape(),
        [3, 2]
    );
    assert_eq!(keys.fingerprint(), client.public_keys().fingerprint());
    assert!(stream.is_empty());
}

#[test]
fn a_forged_plan_is_refused_or_keeps_the_promise_that_it_states() {
    for method in [Method::Blas, Method::Diagonal, Method::FewestAdditions] {
        let Files {
            case, want, plan, ..
        } = files_under(method);
        forge_every_byte(&case, &want, &plan);
    }
    let x = reals(1, (4100, 2), 1.0);
    let w = reals(2, (2, 2), 1.0);
    let tall = Case::new("x @ w", &x).plain("w", &w);
    let plan = tall.job().tolerance(1e-3).plan().unwrap();
    assert!(plan.to_string().contains("CP-MM"), "{plan}");
    forge_every_byte(&tall, &times(&x, &w), &plan);

    let x = reals(1, (7, 4), 1.0);
    let gram = Case::new("x.T @ x", &x);
    let plan = gram
        .job()
        .method(Method::Bicyclic)
        .tolerance(1e-3)
        .plan()
        .unwrap();
    forge_every_byte(&gram, &times(&x.t(), &x), &plan);
}

fn forge_every_byte(case: &Case<f64>, want: &Array2<f64>, plan: &Plan) {
    let file = stored(|to| plan.write_to(to));
    let payload = Reader::new(&file[..]).unwrap().block(u64::MAX).unwrap();
    // The schedule follows the statement, whose last fields are the tolerance and six bytes.
    let tolerance = payload
        .windows(8)
        .position(|bytes| bytes == 1e-3f64.to_le_bytes());
    let schedule = tolerance.unwrap() + 14;
    let mut refused = 0;
    let mut accepted = 0;
    for at in 0..payload.len() {
        for step in [1, 0x40, 0xff] {
            let forged = forge(&file, 0, |payload| {
                payload[at] = payload[at].wrapping_add(step)
            });
            match Plan::read_from(&forged[..]) {
                Ok(forged) if at >= schedule => {
                    accepted += 1;
                    case.check(&forged, want);
                }
                Ok(_) => {}
                Err(error) => {
                    refused += 1;
                    assert!(
                        matches!(error, Error::Damaged(_) | Error::Limit(_)),
                        "{error:?}"
                    );
                }
            }
        }
    }
    assert!(
        accepted > 0 && refused > 100,
        "{accepted} accepted, {refused} refused"
    );
}

#[test]
fn a_forged_ciphertext_cannot_change_its_size() {
    let Files { plan, input, .. } = files();
    let file = stored(|to| input.write_to(to));
    let load = |forged: Vec<u8>| Ciphertext::read_from(&plan, &forged[..]);
    assert_refused!(
        load(forge(&file, 1, |block| block.push(0))),
        Damaged,
        "malformed"
    );
    assert_refused!(
        load(forge(&file, 1, |block| block.truncate(9))),
        Damaged,
        "malformed"
    );
    // The description is the name, then the rank, the rows and the columns, then a flag, and no
    // column names or place.
    let described = |rows: &[u8], columns| {
        let description = [&[1, 1, b'x', 2], rows, &[columns, 1, 0, 0]].concat();
        load(forge(&file, 0, |block| *block = description))
    };
    for (rows, columns) in [(100, 2), (3, 5), (0, 2)] {
        assert_refused!(described(&[rows], columns), Damaged);
    }
    assert_refused!(described(&[255, 255, 255, 255, 127], 2), Limit);
    load(forge(&file, 0, |block| {
        *block = vec![1, 1, b'x', 2, 3, 2, 1, 0, 0]
    }))
    .unwrap();
}

#[test]
fn encrypting_twice_gives_unrelated_bytes() {
    RLWE_METHODS
        .map(files_under)
        .iter()
        .for_each(|files| encrypt_twice(&files.client));
}

fn encrypt_twice(client: &Client) {
    let zeros = Array2::<f64>::zeros((500, 2));
    let [one, other] = [(); 2].map(|()| stored(|to| client.encrypt("x", &zeros)?.write_to(to)));
    let equal = equal_bytes(&one, &other);
    assert!(
        equal < one.len() / 50,
        "{equal} of {} bytes are equal",
        one.len()
    );
}

#[test]
fn a_later_version_is_told_from_damage() {
    let mut file = stored(|to| files().plan.write_to(to));
    file[8] = 3;
    assert_refused!(
        Plan::read_from(&file[..]),
        Damaged,
        "claims format version 3"
    );
    let checksum = Fingerprint::of(&file[..107]);
    file[107..139].copy_from_slice(checksum.as_bytes());
    assert_refused!(Plan::read_from(&file[..]), Version, "upgrade");
}

#[test]
fn a_plan_cannot_claim_a_privacy_that_its_steps_do_not_give() {
    let file = stored(|to| files().plan.write_to(to));
    // The flags for hiding and for sharing follow the tolerance and two other flags.
    for flag in [10, 11] {
        let forged = forge(&file, 0, |payload| {
            let tolerance = payload
                .windows(8)
                .position(|bytes| bytes == 1e-3f64.to_le_bytes());
            payload[tolerance.unwrap() + flag] = 1;
        });
        assert_refused!(Plan::read_from(&forged[..]), Damaged);
    }
}

#[test]
fn a_saved_secret_key_is_private_and_replaces_nothing() {
    let Files { plan, client, .. } = files();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("secret.key");
    client.save_secret_key(&path).unwrap();
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777,
        0o600
    );

    assert!(matches!(
        Client::generate(&plan).unwrap().save_secret_key(&path),
        Err(Error::Io(_))
    ));
    let loaded = Client::read_secret_key(&plan, std::fs::File::open(&path).unwrap()).unwrap();
    assert_eq!(
        loaded.public_keys().fingerprint(),
        client.public_keys().fingerprint()
    );
}
