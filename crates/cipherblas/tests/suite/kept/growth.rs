//! Tables in several parts, and processes that share their blocks.

use std::fs::File;
use std::ops::Range;

use cipherblas::ndarray::{Array2, Axis, Ix2, concatenate, s};
use cipherblas::{BadRows, BlockReader, Encryptor, Kept, Parts, Share};

use super::questions::{covariance, mean};
use super::store::{Session, Store, storing};
use crate::harness::{assert_refused, largest_error, reals, stored, times};

/// A table in three parts, whose middle one has two blocks.
fn in_parts(keep: impl Fn(Array2<f64>) -> Kept) -> (Array2<f64>, [Kept; 3]) {
    let x = reals(1, (4300, 2), 0.5) + 0.3;
    let parts =
        [s![..1, ..], s![1..4200, ..], s![4200.., ..]].map(|rows| keep(x.slice(rows).to_owned()));
    (x, parts)
}

fn share(blocks: Range<usize>) -> Share<'static> {
    Share {
        blocks,
        version: b"",
    }
}

fn partial_sum(session: &Session, blocks: Range<usize>) -> Kept {
    let bytes = stored(|bytes| {
        session
            .server
            .sum_blocks_to(&session.keys, &session.operands(), &share(blocks), bytes)
    });
    Kept::read_from(&bytes[..]).unwrap()
}

#[test]
fn parts_from_several_senders_make_one_table() {
    let store = Store::new(storing(&[100, 2], 1).public_encryption());
    let sender = Encryptor::new(&store.plan, store.client.public_keys()).unwrap();
    let (x, parts) = in_parts(|rows| sender.keep("x", &rows).unwrap());
    let all = Kept::join(&parts).unwrap();
    assert_eq!(
        (all.parts(), all.blocks(), all.shape().unwrap()),
        (3, 4, vec![4300, 2])
    );
    assert!(
        store
            .ask("cov(x, rowvar=False)")
            .on("x", &all)
            .check(&covariance(&x))
            < 1e-3
    );

    // A plan that keeps rows apart takes any parts, and one that sums them is for its own.
    let w = reals(2, (2, 2), 1.0);
    let scoring = store
        .ask("x @ w + 1")
        .on("x", &parts[2])
        .plain("w", &w)
        .start()
        .unwrap();
    let named = parts.each_ref().map(|part| ("x", part));
    scoring.check(&named, &(times(&x, &w) + 1.0));
    let averaging = store.ask("mean(x, 0)").on("x", &parts[2]).start().unwrap();
    assert_refused!(averaging.answers(&named), Mismatch, "4300x2", "plan again");
    assert_refused!(scoring.answers(&[named[0], named[0]]), Mismatch, "twice");
}

#[test]
fn a_file_is_read_block_by_block_and_its_damage_is_named() {
    let store = Store::new(storing(&[100, 2], 0));
    let (x, parts) = in_parts(|rows| store.keep(&rows));
    let file = tempfile::NamedTempFile::new().unwrap();
    parts.iter().for_each(|part| part.write_to(&file).unwrap());
    let kept = Kept::open(file.path()).unwrap();
    let session = store.ask("mean(x, 0)").on("x", &kept).start().unwrap();
    session.check(&session.operands(), &mean(&x));

    let mut bytes = std::fs::read(file.path()).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(file.path(), &bytes).unwrap();
    assert_refused!(
        session.answers(&session.operands()),
        Damaged,
        file.path().to_str().unwrap()
    );
    File::options()
        .write(true)
        .open(file.path())
        .unwrap()
        .set_len(bytes.len() as u64 - 1)
        .unwrap();
    assert_refused!(Kept::open(file.path()), Damaged, "truncated");
}

#[test]
fn processes_sum_their_own_blocks() {
    let store = Store::new(storing(&[100, 2], 1));
    let (x, parts) = in_parts(|rows| store.keep(&rows));
    let all = Kept::join(&parts).unwrap();
    let session = store
        .ask("cov(x, rowvar=False)")
        .on("x", &all)
        .start()
        .unwrap();
    let [first, second, overlapping] =
        [0..2, 2..9, 1..4].map(|blocks| partial_sum(&session, blocks));
    assert!(first.is_partial_sum());
    session.check(&[("x", &second), ("x", &first)], &covariance(&x));
    assert_refused!(session.answers(&[("x", &first)]), Mismatch, "2..4");
    assert_refused!(
        session.answers(&[("x", &first), ("x", &overlapping)]),
        Mismatch,
        "overlap"
    );

    // The formula `x` makes a reply of one process's share.
    let session = store.ask("sum(x, 0)").on("x", &all).start().unwrap();
    store
        .ask("x")
        .on("x", &partial_sum(&session, 3..4))
        .check(&x.slice(s![4200.., ..]).sum_axis(Axis(0)));

    let twice = store.ask("x - mean(x, 0)").on("x", &all).start().unwrap();
    assert_refused!(
        twice
            .server
            .sum_blocks_to(&twice.keys, &twice.operands(), &share(0..1), Vec::new()),
        Unsupported,
        "once"
    );
}

#[test]
fn processes_answer_for_their_own_rows() {
    let store = Store::new(storing(&[100, 2], 0));
    let (x, parts) = in_parts(|rows| store.keep(&rows));
    let session = store
        .ask("2 * x")
        .on("x", &Kept::join(&parts).unwrap())
        .start()
        .unwrap();
    let files = [2..4, 0..2].map(|blocks| {
        stored(|bytes| {
            let share = share(blocks);
            session.server.answer_blocks(
                &session.keys,
                &session.operands(),
                Some(&share),
                |replies| replies[0].write_to(&mut *bytes),
            )
        })
    });
    let readers = files
        .iter()
        .map(|file| BlockReader::new(&session.plan, "part", &file[..]).unwrap());
    let blocks = Vec::from_iter(
        Parts::new(readers)
            .unwrap()
            .map(|block| session.client.decrypt::<f64, Ix2>(&block.unwrap()).unwrap()),
    );
    let got = concatenate(
        Axis(0),
        &Vec::from_iter(blocks.iter().map(|block| block.view())),
    )
    .unwrap();
    largest_error(&session.plan, &got, &(x * 2.0));
}

#[test]
fn skipped_rows_are_left_out_and_cannot_be_paired_with_others() {
    let mut x = reals(1, (6, 2), 1.0);
    x[[1, 0]] = f64::NAN;
    x[[5, 1]] = 7.0;
    let store = Store::new(storing(x.shape(), 1));
    assert_refused!(store.client.keep("x", &x), OutOfBounds);
    let kept = store
        .client
        .with_bad_rows(BadRows::Skip)
        .keep("x", &x)
        .unwrap();
    store
        .ask("mean(x, 0)")
        .on("x", &kept)
        .check(&mean(&x.select(Axis(0), &[0, 2, 3, 4])));
    assert_refused!(
        store
            .ask("y @ x")
            .on("x", &kept)
            .fresh("y", &reals(2, 4, 1.0))
            .start(),
        Unsupported,
        "out of place"
    );
}
