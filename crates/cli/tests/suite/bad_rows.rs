//! Bounds that survive new data, and rows that break them.

use serde_json::json;

use crate::harness::{Folder, npy};

const NEW: &str = "id,a,b\np,1,2\nq,,3\nr,90,4\ns,5,6\n";

#[test]
fn a_margin_and_limits_from_a_file_admit_later_data() {
    let folder = Folder::new();
    folder.write("x.csv", "a,b\n1,4\n");
    folder.write("new.csv", "a,b\n7,2\n");
    let encrypting = "encrypt plan x=new.csv --key secret -o x.ct";
    folder.plan("x*2 -e x=x.csv");
    folder.refused(encrypting, "row 0, column `a`");
    folder.plan("x*2 -e x=x.csv --margin 1");
    assert_eq!(folder.request("x=new.csv", "", ""), "a,b\n14,4\n");

    for limits in [
        "b,a\n2,8\n",
        ",b,a\nmin,-2,0\nmax,1,8\n",
        "column,limit\nb,2\na,8\n",
    ] {
        folder.write("limits.csv", limits);
        for operand in ["x=x.csv", "x=1x2:0..9:names=a,b"] {
            folder.plan(&format!("x*2 -e {operand} --column-limits x=limits.csv"));
            assert_eq!(folder.request("x=new.csv", "", ""), "a,b\n14,4\n");
            folder.refused(
                "encrypt plan x=x.csv --key secret -o x.ct",
                "limit of 2.0 for column `b`",
            );
        }
    }
    assert_eq!(
        folder.run("x*2 -e x=x.csv --column-limits x=limits.csv --bad-rows clip"),
        "a,b\n2,4\n"
    );
}

#[test]
fn a_skipped_row_is_nan_beside_its_id() {
    let folder = Folder::new();
    folder.write("x.csv", NEW);
    folder.write("limits.csv", "a,b\n8,8\n");
    folder.plan("sum(x,1)+1 -e x=4x2:0..8");
    folder.refused(
        "encrypt plan x=x.csv --key secret -o x.ct",
        "line 3, column 2 (`a`)",
    );
    folder.refused(
        "encrypt plan x=x.csv --key secret -o x.ct --bad-rows clip",
        "line 3",
    );
    let want = "id,result\np,4\nq,NaN\nr,NaN\ns,12\n";
    assert_eq!(
        folder.request("x=x.csv --bad-rows skip", "", "--id x.csv:id"),
        want
    );
    assert_eq!(
        folder.run("sum(x,1)+1 -e x=x.csv --column-limits x=limits.csv --bad-rows skip --id id"),
        want
    );

    let report = folder.ok("decrypt plan y.ct --secret secret -o y.npy");
    assert_eq!(report["bad_rows"], json!({ "x": [1, 2] }));
    let values = npyz::NpyFile::new(&folder.read("y.npy")[..])
        .unwrap()
        .into_vec::<f64>()
        .unwrap();
    assert_eq!(format!("{values:?}"), "[4.0, NaN, NaN, 12.0]");

    folder.write("x.csv", NEW.replace(",,", ",-1,"));
    assert_eq!(
        folder.request("x=x.csv --bad-rows clip", "", ""),
        "4\n4\n13\n12\n"
    );
}

#[test]
fn a_sum_or_a_mean_does_not_count_a_skipped_row() {
    let folder = Folder::new();
    folder.write("x.csv", NEW.replace("90", "NA"));
    for (formula, want) in [
        ("sum(x,0)", [6.0, 8.0]),
        ("mean(x,0)", [3.0, 4.0]),
        ("mean(x*x,0)", [13.0, 20.0]),
    ] {
        folder.plan(&format!("{formula} -e x=4x2:0..8"));
        let separate = folder.request("x=x.csv --bad-rows skip", "", "--no-header");
        for result in [
            separate,
            folder.run(&format!("{formula} -e x=x.csv --bad-rows skip --no-header")),
        ] {
            let got = Vec::from_iter(result.lines().map(|line| line.parse::<f64>().unwrap()));
            assert!(
                (0..2).all(|at| (got[at] - want[at]).abs() < 2e-3),
                "{formula}: {got:?}"
            );
        }
    }
}

#[test]
fn skipping_is_refused_where_it_cannot_work() {
    let folder = Folder::new();
    folder.write("x.csv", NEW);
    folder.refused(
        "run x-y -e x=x.csv -e y=x.csv --bad-rows skip",
        "meet the entries of `y`",
    );
    for (job, key, cause) in [
        ("x-y -e y=4x2:0..8", "secret", "meet the entries of `y`"),
        ("sum(x+1,0)", "secret", "would still count them"),
        ("x*2 --public-encryption", "public", "public keys"),
    ] {
        folder.plan(&format!("{job} -e x=4x2:0..8"));
        folder.refused(
            &format!("encrypt plan x=x.csv --key {key} -o x.ct --bad-rows skip"),
            cause,
        );
    }
}

#[test]
fn skipped_rows_keep_their_places_across_row_blocks() {
    const ROWS: usize = 140_000;
    let folder = Folder::new();
    let is_bad = |row: usize| row % 32_768 < 2 || row == ROWS - 1;
    let value = |row: usize| {
        if is_bad(row) {
            f32::NAN
        } else {
            (row % 7) as f32
        }
    };
    let bytes = Vec::from_iter((0..ROWS).flat_map(|row| value(row).to_le_bytes()));
    folder.write("x.npy", npy("<f4", false, &format!("({ROWS}, 1)"), &bytes));
    folder.write("w.csv", "3\n");
    let want = String::from_iter((0..ROWS).map(|row| format!("{}\n", 3.0 * value(row))));

    let job = "x@w -e x=x.npy -p w=w.csv --exact --bad-rows skip";
    assert!(folder.run(job) == want);
    folder.plan(&format!("x@w -e x={ROWS}x1:0..6 -p w=w.csv"));
    assert!(folder.request("x=x.npy --bad-rows skip", "-p w=w.csv", "") == want);
    assert!(folder.ok("inspect y.ct")["blocks"].as_u64() > Some(1));
}
