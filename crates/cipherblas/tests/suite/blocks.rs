//! Tall tables go in row blocks, which join only into the result that they came from.

use std::io::Cursor;
use std::ops::Range;

use cipherblas::ndarray::{Array2, ArrayD, ArrayRef, Axis, Dimension, IxDyn, Slice, concatenate};
use cipherblas::{
    BlockReader, Ciphertext, Client, Cut, InputBlocks, Job, Limits, Method, Operand, Parts, Plan,
    Result, Scheme, Server, inspect,
};

use crate::files::forge;
use crate::harness::{Case, assert_refused, integers, stored, times};

const ROWS: usize = 70_000;

struct Sides {
    plan: Plan,
    client: Client,
    server: Server,
}

impl Sides {
    fn new(case: &Case<i64>, job: Job) -> Self {
        let plan = job.plan().unwrap();
        Self {
            client: Client::generate(&plan).unwrap(),
            server: case.server(&plan).unwrap(),
            plan,
        }
    }

    /// The bytes of each block.
    fn encrypt(&self, name: &str, data: &ArrayRef<i64, impl Dimension>) -> Result<Vec<Vec<u8>>> {
        let cut = Cut::new(&self.plan, name, data.shape())?;
        let blocks = cut.blocks().enumerate().map(|(index, rows)| {
            let rows = data.slice_axis(Axis(0), Slice::from(rows));
            let block = self.client.encrypt_block(&cut, index, &rows)?;
            Ok(stored(|to| block.write_to(to)))
        });
        blocks.collect()
    }

    fn open<'a>(&self, files: &[&'a [u8]]) -> Result<Vec<BlockReader<Cursor<&'a [u8]>>>> {
        let open =
            |(at, file)| BlockReader::new(&self.plan, format!("file {at}"), Cursor::new(file));
        files.iter().copied().enumerate().map(open).collect()
    }

    fn eval(&self, files: &[&[u8]], blocks: Range<usize>, version: &[u8]) -> Result<Vec<u8>> {
        let mut reply = Vec::new();
        for block in InputBlocks::share(self.open(files)?, blocks, version)? {
            self.server
                .eval_block(self.client.public_keys(), &block?)?
                .write_to(&mut reply)?;
        }
        Ok(reply)
    }

    fn decrypt(&self, parts: &[&[u8]]) -> Result<ArrayD<i64>> {
        let blocks = Parts::new(self.open(parts)?)?.map(|block| self.client.decrypt(&block?));
        let blocks: Vec<ArrayD<i64>> = blocks.collect::<Result<_>>()?;
        Ok(concatenate(
            Axis(0),
            &Vec::from_iter(blocks.iter().map(|block| block.view())),
        )
        .unwrap())
    }

    /// Runs a job of the declared shapes, checks the stated sizes, and counts its blocks.
    fn check(&self, files: &[&[u8]], want: ArrayD<i64>) -> usize {
        let reply = self.eval(files, 0..usize::MAX, b"").unwrap();
        let sizes = self.plan.sizes();
        assert_eq!(self.decrypt(&[&reply]).unwrap(), want, "{}", self.plan);
        assert_eq!(
            [files.concat().len() as u64, reply.len() as u64],
            [sizes.input, sizes.output]
        );
        inspect(&reply[..], Limits::default())
            .unwrap()
            .blocks
            .unwrap()
    }
}

/// `x @ w` in three or more blocks, with `x` and the answer.
fn tall() -> (Sides, Array2<i64>, ArrayD<i64>) {
    let x = integers(1, (ROWS, 3), 8);
    let w = integers(2, (3, 2), 8);
    let case = Case::new("x @ w", &x).plain("w", &w);
    (
        Sides::new(&case, case.job()),
        x.clone(),
        times(&x, &w).into_dyn(),
    )
}

#[test]
fn a_tall_table_has_the_stated_size_and_the_plain_answer() {
    let (sides, x, want) = tall();
    let file = sides.encrypt("x", &x).unwrap().concat();
    let degree = sides.plan.ring_degree().unwrap();
    assert_eq!(sides.check(&[&file], want), ROWS.div_ceil(16 * degree));
    assert_refused!(
        Ciphertext::read_from(&sides.plan, &file[..]),
        Mismatch,
        "row blocks"
    );
}

#[test]
fn one_row_more_than_a_block_makes_a_second() {
    let (sides, x, want) = tall();
    let full = Cut::new(&sides.plan, "x", x.shape())
        .unwrap()
        .blocks()
        .next()
        .unwrap()
        .len();
    for (rows, count) in [(1, 1), (full, 1), (full + 1, 2)] {
        let first = Slice::from(..rows);
        let blocks = sides.encrypt("x", &x.slice_axis(Axis(0), first)).unwrap();
        assert_eq!(blocks.len(), count);
        assert_eq!(
            Ciphertext::read_from(&sides.plan, &blocks[0][..]).is_ok(),
            count == 1
        );
        let reply = sides.eval(&[&blocks.concat()], 0..2, b"").unwrap();
        assert_eq!(
            sides.decrypt(&[&reply]).unwrap(),
            want.slice_axis(Axis(0), first)
        );
    }
}

#[test]
fn other_methods_and_stacks_are_cut_too() {
    let x = integers(3, (ROWS, 2), 3);
    let w = integers(4, (2, 1), 3);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let sides = Sides::new(&case, case.job().method(Method::Diagonal));
    let file = sides.encrypt("x", &x).unwrap().concat();
    assert!(
        sides.check(&[&file], times(&x, &w).into_dyn()) > 1,
        "{}",
        sides.plan
    );

    let stack = x.to_shape((ROWS / 7, 7, 2)).unwrap();
    let case = Case::new("x @ w", &stack).plain("w", &w);
    let sides = Sides::new(&case, case.job());
    let want = times(&x, &w)
        .into_shape_with_order(IxDyn(&[ROWS / 7, 7, 1]))
        .unwrap();
    assert!(sides.check(&[&sides.encrypt("x", &stack).unwrap().concat()], want) > 1);

    let x = integers(5, (4100, 2), 3);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let sides = Sides::new(&case, case.job().scheme(Scheme::Ristretto));
    let file = sides.encrypt("x", &x).unwrap().concat();
    assert_eq!(sides.check(&[&file], times(&x, &w).into_dyn()), 2);
}

#[test]
fn an_operand_that_is_not_row_wise_goes_with_every_block() {
    let x = integers(6, (2 * ROWS, 2), 3);
    let w = integers(7, (2, 2), 3);
    let case = Case::new("x @ w", &x).encrypted("w", &w);
    let sides = Sides::new(&case, case.job());
    let file = sides.encrypt("x", &x).unwrap().concat();
    let [weights, again] = [(); 2].map(|()| sides.encrypt("w", &w).unwrap().concat());
    assert!(
        sides.check(&[&weights, &file], times(&x, &w).into_dyn()) > 1,
        "{}",
        sides.plan
    );

    let head = sides.eval(&[&file, &weights], 0..1, b"").unwrap();
    let tail = sides.eval(&[&again, &file], 1..99, b"").unwrap();
    assert_refused!(
        sides.decrypt(&[&head, &tail]),
        Mismatch,
        "not parts of one result"
    );

    let gram = Job::new("x.T @ x")
        .unwrap()
        .encrypted("x", Operand::like(&x))
        .public_bounds()
        .plan()
        .unwrap();
    assert_eq!(Cut::new(&gram, "x", x.shape()).unwrap().blocks().len(), 1);
}

#[test]
fn parts_join_only_if_they_hold_each_block_of_one_result_once() {
    let (sides, x, want) = tall();
    let [file, other] = [(); 2].map(|()| sides.encrypt("x", &x).unwrap().concat());
    let part = |blocks| sides.eval(&[&file], blocks, b"v1").unwrap();
    let a = part(0..1);
    let b = part(1..2);
    let c = part(2..99);
    assert_eq!(sides.decrypt(&[&c, &a, &b]).unwrap(), want);
    assert_eq!(inspect(&b[..], Limits::default()).unwrap().part, Some(1..2));

    assert_refused!(sides.decrypt(&[&b, &c]), Mismatch, "0..1", "missing");
    assert_refused!(sides.decrypt(&[&c, &a]), Mismatch, "1..2", "missing");
    assert_refused!(sides.decrypt(&[&a, &b]), Mismatch, "blocks 2..", "missing");
    assert_refused!(
        sides.decrypt(&[&a, &b, &c, &b]),
        Mismatch,
        "repeated, in file 1 and file 3"
    );
    assert_refused!(
        sides.decrypt(&[&part(0..2), &b, &c]),
        Mismatch,
        "file 0 and file 1 overlap"
    );
    for foreign in [
        sides.eval(&[&other], 1..2, b"v1"),
        sides.eval(&[&file], 1..2, b"v2"),
    ] {
        let parts = [&a[..], &c, &foreign.unwrap()];
        assert_refused!(
            sides.decrypt(&parts),
            Mismatch,
            "file 0 and file 2 are not parts"
        );
    }
    assert_refused!(sides.decrypt(&[&file]), Mismatch, "not a result");
    assert_refused!(sides.decrypt(&[]), Invalid);
    assert_refused!(sides.eval(&[&file], 50..60, b""), Invalid, "which are 0..");
}

#[test]
fn a_file_with_blocks_lost_moved_or_mixed_is_refused() {
    let (sides, x, _) = tall();
    let [blocks, others] = [(); 2].map(|()| sides.encrypt("x", &x).unwrap());
    let whole = blocks.concat();
    let rest = blocks[2..].concat();
    for (file, cause) in [
        (blocks[..2].concat(), "truncated"),
        (whole[..whole.len() - 1].to_vec(), "truncated"),
        (blocks[1..].concat(), "row block 0 is missing"),
        ([&blocks[0][..], &rest].concat(), "row block 1 is missing"),
        (
            [&blocks[0][..], &others[1], &rest].concat(),
            "row block 1 is of another table",
        ),
    ] {
        let read =
            |mut readers: Vec<BlockReader<_>>| readers[0].try_for_each(|block| block.map(drop));
        assert_refused!(
            sides.open(&[&file]).and_then(read),
            Damaged,
            "file 0",
            cause
        );
        assert_refused!(sides.eval(&[&file], 0..1, b""), Damaged, cause);
        assert_refused!(inspect(&file[..], Limits::default()), Damaged, cause);
    }
    assert_refused!(
        sides.eval(&[&[&whole[..], &[0]].concat()], 0..1, b""),
        Damaged,
        "more bytes"
    );
}

#[test]
fn no_change_to_a_place_is_accepted() {
    let (sides, x, _) = tall();
    let blocks = sides.encrypt("x", &x).unwrap();
    let rest = blocks[1..].concat();
    let mut len = 0;
    forge(&blocks[0], 0, |description| len = description.len());
    for (at, step) in (0..len).flat_map(|at| [(at, 1), (at, 0x80), (at, 0xff)]) {
        let first = forge(&blocks[0], 0, |bytes| {
            bytes[at] = bytes[at].wrapping_add(step)
        });
        assert_refused!(
            sides.eval(&[&[&first[..], &rest].concat()], 0..1, b""),
            Damaged
        );
    }
}

#[test]
fn a_refusal_names_the_row_in_the_whole_table() {
    let w = integers(2, (3, 2), 8);
    let job = Job::new("x @ w").unwrap().plain("w", Operand::like(&w));
    let job = job.encrypted("x", Operand::integer([ROWS, 3], -8..=8).row_norm(9.0));
    let mut x = Array2::zeros((ROWS, 3));
    let sides = Sides::new(&Case::new("x @ w", &x).plain("w", &w), job);
    x.row_mut(69_000).fill(8);
    assert_refused!(sides.encrypt("x", &x), OutOfBounds, "row 69000 (counting");
    x[[68_000, 2]] = 9;
    assert_refused!(sides.encrypt("x", &x), OutOfBounds, "row 68000, column 2");

    let cut = Cut::new(&sides.plan, "x", x.shape()).unwrap();
    assert_refused!(
        sides.client.encrypt_block(&cut, 0, &x),
        Invalid,
        "row block 0",
        "70000x3"
    );
    assert_refused!(
        sides.client.encrypt_block(&cut, 99, &x),
        Invalid,
        "no block 99"
    );
    assert_refused!(Cut::new(&sides.plan, "x", &[ROWS, 4]), Invalid, "70000x4");
    assert_refused!(Cut::new(&sides.plan, "w", &[3, 2]), Invalid, "plain");
}

#[test]
fn column_names_are_stored_if_they_fit() {
    let (sides, ..) = tall();
    let input = sides.client.encrypt("x", &integers(1, (2, 3), 8)).unwrap();
    let names = ["a", "b,\n", "é"].map(String::from);
    let seal = |names: &[String]| sides.client.seal_columns(input.clone(), names);
    let file = stored(|to| seal(&names)?.write_to(to));
    let loaded = Ciphertext::read_from(&sides.plan, &file[..]).unwrap();
    assert_eq!(sides.client.sealed_columns(&loaded).unwrap()[0].1, names);
    assert!(
        inspect(&file[..], Limits::default())
            .unwrap()
            .columns
            .is_empty()
    );
    assert_refused!(seal(&names[..2]), Invalid, "2 names");
    assert_refused!(seal(&names.map(|name| name.repeat(1 << 18))), Limit);
}
