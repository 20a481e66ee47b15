//! Whole programs: the examples, several results, and steps on the client.

use std::io::{Cursor, Read};

use cipherblas::ndarray::{
    Array1, Array2, ArrayD, ArrayRef, Axis, Dimension, Ix2, array, concatenate, s,
};
use serde_json::{Value, json};
use zip::{CompressionMethod, ZipArchive};

use crate::harness::{Folder, npy, npz};

fn with_example(name: &str) -> Folder {
    let folder = Folder::new();
    let path = format!(
        "{}/../../examples/formulas/{name}.formula",
        env!("CARGO_MANIFEST_DIR")
    );
    folder.write("job.formula", std::fs::read(path).unwrap());
    folder
}

fn random(seed: u64, shape: (usize, usize)) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || 2.0 * rng.f64() - 1.0)
}

fn bytes(array: &ArrayRef<f64, impl Dimension>) -> Vec<u8> {
    let shape = String::from_iter(array.shape().iter().map(|len| format!("{len},")));
    npy(
        "<f8",
        false,
        &format!("({shape})"),
        &Vec::from_iter(array.iter().flat_map(|entry| entry.to_le_bytes())),
    )
}

fn archive(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    npz(
        CompressionMethod::Stored,
        &Vec::from_iter(arrays.iter().map(|(name, bytes)| (*name, &bytes[..]))),
    )
}

fn array_of<T: npyz::Deserialize>(bytes: &[u8]) -> ArrayD<T> {
    let file = npyz::NpyFile::new(bytes).unwrap();
    let shape = Vec::from_iter(file.shape().iter().map(|&len| len as usize));
    ArrayD::from_shape_vec(shape, file.into_vec().unwrap()).unwrap()
}

fn member<T: npyz::Deserialize>(folder: &Folder, name: &str) -> ArrayD<T> {
    let mut archive = ZipArchive::new(Cursor::new(folder.read("out.npz"))).unwrap();
    let mut bytes = Vec::new();
    archive
        .by_name(&format!("{name}.npy"))
        .unwrap()
        .read_to_end(&mut bytes)
        .unwrap();
    array_of(&bytes)
}

fn assert_near(got: ArrayD<f64>, want: &ArrayRef<f64, impl Dimension>, bound: &Value) {
    assert_eq!(got.shape(), want.shape());
    let bound = bound.as_f64().unwrap();
    assert!(
        bound < 0.01
            && got
                .iter()
                .zip(want)
                .all(|(got, want)| (got - want).abs() <= bound),
        "{got} within {bound}"
    );
}

fn softmax(scores: Array2<f64>) -> Array2<f64> {
    scores.exp() / scores.exp().sum_axis(Axis(1)).insert_axis(Axis(1))
}

/// The places of a row, from that of its largest entry down.
fn ranking(row: &ArrayRef<f64, cipherblas::ndarray::Ix1>) -> Vec<i64> {
    let mut places = Vec::from_iter(0..row.len() as i64);
    places.sort_by(|&one, &other| row[other as usize].total_cmp(&row[one as usize]));
    places
}

#[test]
fn class_probabilities_come_from_a_scaler_and_a_regression() {
    let folder = with_example("probabilities");
    let mean = array![120.0, 0.1, 35.0, 900.0];
    let scale = array![20.0, 0.02, 8.0, 300.0];
    let standard = random(1, (40, 4));
    let coef = random(2, (3, 4));
    let intercept = array![0.5, 0.0, -0.25];
    folder.write("x.npy", bytes(&(&standard * &scale + &mean)));
    folder.write(
        "model.npz",
        archive(&[
            ("mean", bytes(&mean)),
            ("scale", bytes(&scale)),
            ("coef", bytes(&coef)),
            ("intercept", bytes(&intercept)),
        ]),
    );
    let want = softmax(standard.dot(&coef.t()) + &intercept);
    let check = |report: Value| {
        assert_near(
            member(&folder, "p"),
            &want,
            &report["results"][0]["error_bound"],
        );
        assert_eq!(
            member::<i64>(&folder, "label"),
            want.map_axis(Axis(1), |row| ranking(&row)[0]).into_dyn()
        );
    };
    check(folder.ok("run job.formula -e x=x.npy -p model.npz --tolerance 1e-5 -o out.npz"));

    folder.plan("job.formula -e x=x.npy -p model.npz --tolerance 1e-5");
    folder.ok("encrypt plan x=x.npy --key secret -o x.ct");
    folder.ok("eval plan --public public -e x=x.ct -p model.npz -o y.ct");
    check(folder.ok("decrypt plan y.ct --secret secret -o out.npz"));
}

#[test]
fn three_hospitals_of_any_size_fit_one_regression() {
    let folder = with_example("regression");
    let beta = array![0.5, -0.25, 0.125];
    folder.plan("job.formula -e a=50x4:-1.0..1.0 -e b=50x4:-1.0..1.0 -e c=50x4:-1.0..1.0 --public-encryption --client-steps --tolerance 1e-4");
    for (name, rows) in [("a", 50), ("b", 17), ("c", 31)] {
        let x = random(rows as u64, (rows, 3));
        folder.write(
            "table.npy",
            bytes(&concatenate![Axis(1), x, x.dot(&beta).insert_axis(Axis(1))]),
        );
        folder.ok(&format!(
            "encrypt plan {name}=table.npy --key public -o {name}.ct"
        ));
    }
    let eval = "eval plan --public public -e a=a.ct -e b=b.ct -e c=c.ct -o y.ct";
    folder.refused(eval, "--client-steps");
    folder.ok(&format!("{eval} --client-steps"));
    let report = folder.ok("decrypt plan y.ct --secret secret -o beta.npy");
    assert_near(
        array_of(&folder.read("beta.npy")),
        &beta,
        &report["error_bound"],
    );
}

#[test]
fn a_cosine_search_gives_its_top_ten() {
    let folder = with_example("search");
    let queries = random(1, (3, 16)) * 40.0;
    let documents = random(2, (60, 16)) * random(3, (60, 1));
    folder.write("q.npy", bytes(&queries));
    folder.write("d.npy", bytes(&documents));
    folder.refused("run job.formula -e q=q.npy -p d=d.npy", "--client-steps");
    let report = folder.ok("run job.formula -e q=q.npy -p d=d.npy --client-steps -o top.npy");
    assert_eq!(report["results"][0]["uncertain_rows"], json!([]));

    let scores = queries.dot(&documents.t()) / documents.pow2().sum_axis(Axis(1)).sqrt();
    let top = array_of::<i64>(&folder.read("top.npy"))
        .into_dimensionality::<Ix2>()
        .unwrap();
    for (got, scores) in top.rows().into_iter().zip(scores.rows()) {
        assert_eq!(got.to_vec(), ranking(&scores)[..10]);
    }
}

#[test]
fn an_attention_head_takes_its_softmax_at_the_client() {
    let folder = with_example("attention");
    let x = random(1, (8, 24));
    let [wq, wk, wv] = [2, 3, 4].map(|seed| random(seed, (24, 16)) / 4.0);
    folder.write("x.npy", bytes(&x));
    folder.write(
        "head.npz",
        archive(&[("wq", bytes(&wq)), ("wk", bytes(&wk)), ("wv", bytes(&wv))]),
    );
    let report = folder
        .ok("run job.formula -e x=x.npy -p head.npz --client-steps --tolerance 0.001 -o out.npy");
    assert!(report["error_bound"].as_f64().unwrap() <= 0.001);
    let want = softmax(x.dot(&wq).dot(&x.dot(&wk).t()) / 4.0).dot(&x.dot(&wv));
    assert_near(
        array_of(&folder.read("out.npy")),
        &want,
        &report["error_bound"],
    );
}

#[test]
fn each_result_goes_to_its_file_and_uncertain_rows_are_marked() {
    let folder = Folder::new();
    folder.write(
        "x.csv",
        "id,a,b\nann,1.0,0.5\nbob,0.5,0.5\ncy,,1\ndee,0.0,0.5\n",
    );
    folder.write("w.npy", bytes(&array![0.3, -0.3]));
    let run =
        "run p=sigmoid(x@w);c=p>0.5;p,c -e x=x.csv -p w=w.npy --bad-rows skip --tolerance 0.001";
    folder.refused(&format!("{run} -o out.csv"), "-o p=out.csv");
    folder.refused(&format!("{run} -o q=out.csv"), "no result `q`");
    folder.refused(&format!("{run} -o p=out.csv -o c=out.csv"), "given twice");

    let report = folder.ok(&format!("{run} -o p=p.npy -o c=c.csv -o out.npz --id id"));
    assert_eq!(
        report["results"][1],
        json!({ "name": "c", "error_bound": 0.0, "uncertain_rows": [1] })
    );
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("`c` is uncertain in row 1")
    );
    let classes = folder.text("c.csv");
    assert!(
        classes.starts_with("id,result\nann,1\nbob,") && classes.ends_with("\ncy,NaN\ndee,0\n"),
        "{classes}"
    );
    assert_eq!(
        member::<bool>(&folder, "c_uncertain"),
        array![false, true, false, false].into_dyn()
    );
    assert_eq!(
        array_of::<f64>(&folder.read("p.npy")).mapv(f64::is_nan),
        array![false, false, true, false].into_dyn()
    );
}

#[test]
fn a_tall_table_of_any_size_needs_no_range() {
    let folder = Folder::new();
    let sizes =
        Array1::from_shape_fn(70_000, |row| 10f64.powi(row as i32 % 7 - 3)).insert_axis(Axis(1));
    let x = random(1, (70_000, 3)) * &sizes;
    folder.write("x.npy", bytes(&x));
    folder.plan(
        "y=x@w+b;s=y[:,0]>0;y,s -e x=70000x3 --any-size x -p w=w.csv -p b=b.csv --tolerance 1e-6",
    );
    assert!(folder.ok("encrypt plan x=x.npy --key secret -o x.ct")["blocks"].as_u64() > Some(1));
    folder.ok("eval plan --public public -e x=x.ct -p w=w.csv -p b=b.csv -o y.ct");
    let report = folder.ok("decrypt plan y.ct --secret secret -o out.npz");

    let want = x.dot(&array![[0.1, 0.2], [-0.3, 0.4], [0.5, -0.6]]) + array![1.0, -1.0];
    assert_near(member(&folder, "y"), &want, &report["error_bound"]);
    assert_near(
        member::<f64>(&folder, "y")
            .slice(s![..;7, ..])
            .to_owned()
            .into_dyn(),
        &want.slice(s![..;7, ..]),
        &json!(1.1e-6),
    );
    assert_eq!(member::<bool>(&folder, "s").shape(), [70_000]);
}

#[test]
fn several_replies_share_one_file() {
    let folder = Folder::new();
    folder.plan("sum(x,0),x.T@x -e x=9x3:-2.0..2.0");
    folder.ok("encrypt plan x=x.csv --key secret -o x.ct");
    folder.ok("eval plan --public public -e x=x.ct -o y.ct");
    let replies = folder.read("y.ct");
    assert_eq!(folder.ok("inspect y.ct")["file_bytes"], replies.len());
    let report = folder.ok("decrypt plan y.ct --secret secret -o out.npz");
    assert_near(
        member(&folder, "arr_0"),
        &array![2.0, -1.0, -0.5],
        &report["error_bound"],
    );
    assert_eq!(member::<f64>(&folder, "arr_1").shape(), [3, 3]);

    folder.write("y.ct", &replies[..replies.len() / 2]);
    folder.refused("decrypt plan y.ct --secret secret -o out.npz", "truncated");
}

#[test]
fn a_formula_file_may_come_from_windows() {
    let folder = Folder::new();
    let text = "\u{feff}h = x @ w\r\nh + b\r\n";
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        folder.write("job.formula", bytes);
        let report = folder.ok("run job.formula -e x=x.csv -p w=w.csv -p b=b.csv -o y.csv");
        folder.assert_answer("y.csv", &report["error_bound"]);
    }
    folder.refused(
        "run lost.formula -e x=x.csv",
        "cannot read the formula in lost.formula",
    );
}
