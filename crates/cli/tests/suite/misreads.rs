//! A table that could be read in two ways is refused, and the refusal's remedy gives the right value.

use crate::harness::{Folder, npy};

/// The entries that `run` gives for a job.
fn result(folder: &Folder, job: &str) -> Vec<f64> {
    folder.ok(&format!("run {job} --no-header -o result.csv"));
    folder.csv("result.csv").concat()
}

#[test]
fn decimal_marks_give_the_right_sums() {
    let folder = Folder::new();
    for (table, option, sum) in [
        ("price\n1,5\n2,25\n3,75\n", "--decimal comma", 7.5),
        ("amount\n1,200\n3,400\n", "--decimal point", 4600.0),
        (
            "Betrag\n1.200\n3.400\n950\n",
            "--decimal point --decimal x=comma",
            5550.0,
        ),
    ] {
        folder.write("x.csv", table);
        folder.refused("run sum(x) -e x=x.csv -o result.csv", "x.csv: line 2");
        let got = result(&folder, &format!("sum(x) -e x=x.csv {option}"));
        assert!((got[0] - sum).abs() < 1e-3, "{table:?}: {got:?}");
    }
}

#[test]
fn a_header_row_for_all_tables_takes_no_row_from_one_that_has_no_header() {
    let folder = Folder::new();
    folder.write("x.csv", "0,1,2\n5,6,7\n8,9,3\n");
    folder.write("y.csv", "1,1,1\n2,2,2\n");
    folder.refused("run x*1 -e x=x.csv", "--header-row x=1");
    assert_eq!(result(&folder, "x*1 -e x=x.csv --header-row 1").len(), 6);
    assert_eq!(result(&folder, "x*1 -e x=x.csv --header-row none").len(), 9);

    let job = "x-y -e x=x.csv -p y=y.csv";
    folder.refused(
        &format!("run {job} --header-row 1"),
        "y.csv: line 1 is a row of numbers",
    );
    folder.refused(
        &format!("run {job} --header-row z=1"),
        "`z`, which is not an operand",
    );
    assert_eq!(
        result(&folder, &format!("{job} --header-row x=1")),
        [4., 5., 6., 6., 7., 1.]
    );
    for option in ["--header-row 0", "--header-row x=", "--decimal dot"] {
        assert_eq!(
            folder.call(&format!("run {job} {option}")).status.code(),
            Some(2)
        );
    }
}

#[test]
fn every_command_that_reads_tables_takes_the_options() {
    let folder = Folder::new();
    folder.write("x.csv", "0;1\n1.000;2\n3;4\n");
    folder.write("w.csv", "weight\n2.000\n1\n");
    let options = "--header-row x=1 --decimal comma --vector w";
    folder.ok(&format!("plan x@w -e x=x.csv -p w=w.csv -o plan {options}"));
    folder.ok("keygen plan --secret secret --public public");
    folder.ok(&format!(
        "encrypt plan x=x.csv --key secret -o x.ct {options}"
    ));
    folder.ok(&format!(
        "eval plan --public public -e x=x.ct -p w=w.csv -o y.ct {options}"
    ));
    let report = folder.ok("decrypt plan y.ct --secret secret -o y.csv");
    assert_eq!(report["shape"], serde_json::json!([2]));
    assert_eq!(folder.read("y.csv"), b"2000002\n6004\n");
}

/// A folder in which `x @ w` is `y`, and each vector is there as a column, a row and an array.
fn regression() -> Folder {
    let folder = Folder::new();
    folder.write("x.csv", "1,2\n3,4\n5,7\n");
    for (name, values) in [("w", &[2, 1][..]), ("y", &[4, 10, 17])] {
        let cells = Vec::from_iter(values.iter().map(u8::to_string));
        let len = values.len();
        folder.write(&format!("{name}.csv"), cells.join("\n"));
        folder.write(&format!("{name}_row.csv"), cells.join(","));
        folder.write(
            &format!("{name}.npy"),
            npy("|u1", false, &format!("({len},)"), values),
        );
        let column = npy("|u1", false, &format!("({len}, 1)"), values);
        folder.write(&format!("{name}_column.npy"), column);
    }
    folder
}

#[test]
fn a_row_or_column_that_stands_for_a_vector_is_never_broadcast() {
    let folder = regression();
    for (job, remedy) in [
        ("sum((x@w-y)**2) -p w=w.npy -p y=y.csv", "--vector y"),
        ("sum((x@w-y)**2) -p w=w.csv -p y=y.npy", "--vector w"),
        (
            "sum((x@w.T-y)**2) -p w=w_row.csv -p y=y_row.csv",
            "--vector w",
        ),
        ("sum((x@w-x@v)**2) -p w=w.csv -p v=w.npy", "--vector w"),
        (
            "sum((x@w+x@v-2*y)**2) -p w=w.csv -p v=w.csv -p y=y.npy",
            "--vector w --vector v",
        ),
        ("sum((x@w-y)**2) -p w=w_row.csv -p y=y.npy", "--vector w"),
    ] {
        let job = format!("{job} -e x=x.csv");
        folder.refused(&format!("run {job}"), &format!("pass {remedy}"));
        assert_eq!(result(&folder, &format!("{job} {remedy}")), [0.0], "{job}");
    }
    let plan = "plan mean((x@w-y)**2) -e x=3x2:0..9 -p w=2:0..9 -p y=y.csv -o plan";
    folder.refused(plan, "pass --vector y");
    folder.refused(&format!("{plan} --vector x"), "`x` has the shape [3, 2]");
}

#[test]
fn a_row_or_column_needs_no_option_where_its_meaning_is_clear() {
    let folder = regression();
    for (job, want) in [
        ("x@w -p w=w.csv", &[4., 10., 17.][..]),
        ("sum((x@w-y)**2) -p w=w.csv -p y=y.csv", &[0.]),
        ("sum((x@w-y)**2) -p w=w_column.npy -p y=y.csv", &[0.]),
        ("sum(x@w.T-y,1) -p w=w_row.csv -p y=y.csv", &[0., 0., 0.]),
        (
            "x*y+w -p w=w_row.csv -p y=y.csv",
            &[6., 9., 32., 41., 87., 120.],
        ),
    ] {
        assert_eq!(result(&folder, &format!("{job} -e x=x.csv")), want, "{job}");
    }
}

#[test]
fn two_orders_that_only_the_client_sees_are_refused_by_it() {
    let folder = Folder::new();
    folder.write("x.csv", "age,weight\n30,70\n");
    folder.write("w.csv", "Weight,Age\n1,0\n");
    folder.plan("x*w -e x=1x2:0..99 -p w=1x2:0..1");
    assert_eq!(
        folder.request("x=x.csv", "-p w=w.csv", "--by-position"),
        "30,0\n"
    );
    folder.refused(
        "decrypt plan y.ct --secret secret -o y.csv --no-header",
        "column 1 is `age` in one and `Weight` in the other",
    );
}
