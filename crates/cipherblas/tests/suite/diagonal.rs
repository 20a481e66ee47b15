//! What is particular to the diagonal method. The other modules run it too.

use cipherblas::ndarray::{Array2, array};
use cipherblas::{Ciphertext, Client, Job, Method, Operand, PublicKeys, Server};

use crate::files::forge;
use crate::harness::{Case, assert_refused, integers, reals, stored, times};

#[test]
fn one_row_of_a_large_layer_takes_small_keys() {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::real([1, 768], -2.0..=2.0).norm(8.0));
    let job = job.plain("w", Operand::real([768, 3072], -8.0..=8.0).norm(16.0));
    let plan = job.method(Method::Diagonal).tolerance(1e-3).plan().unwrap();
    assert!(plan.sizes().keys < 10_000_000, "{plan}");
}

#[test]
fn outputs_on_both_sides_of_the_slot_count_are_right() {
    let x = reals(1, (1, 800), 1.0);
    for columns in [1247, 1249, 2047, 2049, 4097] {
        let w = reals(2, (800, columns), 1.0);
        let case = Case::new("x @ w", &x).plain("w", &w);
        case.check(
            &case.job().method(Method::Diagonal).plan().unwrap(),
            &times(&x, &w),
        );
    }
}

#[test]
fn a_vector_longer_than_a_ciphertext_is_exact() {
    let x = integers(1, (1, 6000), 127);
    let w = integers(2, (6000, 70), 127);
    let case = Case::new("x @ w", &x).plain("w", &w);
    case.check_exact(
        &case.job().method(Method::Diagonal).plan().unwrap(),
        &times(&x, &w),
    );
}

#[test]
fn integers_at_the_same_corner_are_exact() {
    for (inner, limit) in [(1, (1 << 24) - 1), (4096, 1), (4096, 1 << 17)] {
        for (x, w) in [(limit, limit), (-limit, limit)] {
            let xs = Array2::from_elem((3, inner), x);
            let ws = Array2::from_elem((inner, 40), w);
            let job = Job::new("x @ w")
                .unwrap()
                .method(Method::Diagonal)
                .public_encryption();
            let job = job.encrypted("x", Operand::integer([3, inner], -limit..=limit));
            let plan = job
                .plain("w", Operand::integer([inner, 40], -limit..=limit))
                .plan()
                .unwrap();
            let want = Array2::from_elem((3, 40), x * w * inner as i64);
            Case::new("", &xs).plain("w", &ws).check_exact(&plan, &want);
        }
    }
}

#[test]
fn any_number_of_vectors_works() {
    let w = integers(2, (9, 5), 99);
    let job = Job::new("x @ w - 7")
        .unwrap()
        .encrypted("x", Operand::integer([4, 9], -99..=99));
    let plan = job
        .plain("w", Operand::like(&w))
        .method(Method::Diagonal)
        .plan()
        .unwrap();
    for rows in [1, 3, 4, 5, 19] {
        let x = integers(1, (rows, 9), 99);
        Case::new("", &x)
            .plain("w", &w)
            .check_exact(&plan, &(times(&x, &w) - 7));
    }
}

#[test]
fn a_diagonal_matrix_needs_no_rotation_keys() {
    let x = array![[1, -2, 3, -4, 5]];
    let w = Array2::from_diag(&array![2, 3, 5, 7, 11]);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let plan = case.job().method(Method::Diagonal).plan().unwrap();
    assert!(
        plan.program().keys == [cipherblas_ir::Key::Encryption]
            && plan.to_string().contains("diagonals in use: 1"),
        "{plan}"
    );
    case.check_exact(&plan, &array![[2, -6, 15, -28, 55]]);

    let mut fuller = w.clone();
    fuller[[3, 1]] = 1;
    assert_refused!(
        Server::builder(&plan).plain("w", &fuller),
        OutOfBounds,
        "row 3, column 1",
        "diagonal"
    );
    // Unless the method is named, a plan does not reveal which diagonals are empty.
    Server::builder(&case.job().plan().unwrap())
        .plain("w", &fuller)
        .map(drop)
        .unwrap();
}

#[test]
fn a_band_needs_few_keys() {
    let x = reals(1, (1, 1000), 1.0);
    let mut w = reals(2, (1000, 1000), 1.0);
    let dense = Case::new("x @ w", &x)
        .plain("w", &w)
        .job()
        .method(Method::Diagonal)
        .plan()
        .unwrap();
    w.indexed_iter_mut()
        .filter(|((row, column), _)| row.abs_diff(*column) > 1)
        .for_each(|(_, entry)| *entry = 0.0);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let plan = case.job().method(Method::Diagonal).plan().unwrap();
    assert!(
        plan.sizes().keys * 8 < dense.sizes().keys,
        "{plan}\n{dense}"
    );
    case.check(&plan, &times(&x, &w));
}

#[test]
fn what_the_method_cannot_do_is_refused_with_a_remedy() {
    let job = |inner: usize, outputs: usize, limit: i64| {
        let job = Job::new("x @ w")
            .unwrap()
            .encrypted("x", Operand::integer([1, inner], 0..=limit));
        job.plain("w", Operand::integer([inner, outputs], 0..=limit))
            .method(Method::Diagonal)
    };
    assert_refused!(job(2, 2, 1 << 25).plan(), Limit, "2^49", "use blas");
    assert_refused!(
        job(1 << 16, 1 << 16, 1).plan(),
        Limit,
        "prepared weights",
        "use blas"
    );
    assert_refused!(
        job(2, 2, 1).scheme(cipherblas::Scheme::Paillier).plan(),
        Unsupported
    );
}

#[test]
fn forged_residues_and_sizes_are_refused() {
    let x = reals(1, (1, 512), 1.0);
    let plan = Case::new("x @ w", &x)
        .plain("w", &reals(2, (512, 512), 1.0))
        .job()
        .method(Method::Diagonal)
        .plan()
        .unwrap();
    let client = Client::generate(&plan).unwrap();
    let keys = stored(|to| client.public_keys().write_to(to));
    let input = stored(|to| client.encrypt("x", &x)?.write_to(to));
    let changes: [fn(&mut Vec<u8>); 3] = [
        |block| block[32..48].fill(0xff),
        |block| block.truncate(9),
        |block| block.push(0),
    ];
    for change in changes {
        assert_refused!(
            PublicKeys::read_from(&plan, &forge(&keys, 0, change)[..]),
            Damaged,
            "malformed"
        );
        assert_refused!(
            Ciphertext::read_from(&plan, &forge(&input, 1, change)[..]),
            Damaged,
            "malformed"
        );
    }
}
