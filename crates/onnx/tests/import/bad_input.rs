//! Models that must be refused.

use std::fs;

use cipherblas_base::Error;
use cipherblas_formula::language::Formula;
use cipherblas_formula::limits::Limits;
use cipherblas_onnx::Model;
use ndarray::{ArrayD, array};

use crate::build::Attribute::{Int, Ints, Text};
use crate::build::{Fields, Graph, assert_close, tensor};
use crate::networks::small_network;
use crate::pipelines::logistic_regression;

fn table() -> Graph {
    Graph::new("x", &[-1, 2])
}

fn refusal(graph: Graph) -> Error {
    Model::from_bytes(&graph.file("y")).unwrap_err()
}

#[test]
fn all_unsupported_nodes_are_listed_by_name() {
    let graph = table()
        .with("a = Gelu x", &[("approximate", Text("cubic"))])
        .nodes("b = Sin a; c = Relu b; d = com.example.Relu c; unused = Cos x")
        .with("e = Softmax x", &[("axis", Int(0))])
        .with("y = Add d e", &[("broadcast", Int(1))]);
    let Error::Unsupported(message) = refusal(graph) else {
        panic!("it is refused for another cause");
    };
    let want = "these parts of the model are not supported:
  the `Gelu` node `node_a`: its `approximate` of `cubic` is not supported
  the `Sin` node `node_b`: this operator is not supported
  the `Relu` node `node_d`: the operators of `com.example` are not supported
  the `Softmax` node `node_e`: it mixes the rows of a batch
  the `Add` node `node_y`: its attribute `broadcast` is not supported";
    assert_eq!(message, want);
}

#[test]
fn what_a_formula_would_get_wrong_is_unsupported() {
    let image = || Graph::new("x", &[-1, 1, 4, 4]);
    let window = || ("kernel_shape", Ints(&[2, 2]));
    let graphs = [
        table().with("y = Cast x", &[("to", Int(7))]),
        table().with(
            "y = ArgMax x",
            &[("axis", Int(1)), ("select_last_index", Int(1))],
        ),
        table().scalar("on", 1.0).nodes("y = Dropout x on on"),
        table().scalar("third", 0.3).nodes("y = Pow x third"),
        table().nodes("y = Erf x"),
        table().nodes("lens = Shape x; y = Mul x lens"),
        image().with("y = MaxPool x", &[window(), ("dilations", Ints(&[2, 2]))]),
        image().with("largest y = MaxPool x", &[window()]),
        Graph::new("x", &[-1, -1]).nodes("y = Relu x"),
    ];
    for (place, graph) in graphs.into_iter().enumerate() {
        assert!(
            matches!(refusal(graph), Error::Unsupported(_)),
            "case {place}"
        );
    }
}

#[test]
fn broken_graphs_and_weights_are_damaged() {
    let graphs = [
        table()
            .weight("w", &array![1.0, f64::NAN])
            .nodes("y = Add x w"),
        table()
            .weight("w", &array![1.0, f64::INFINITY])
            .nodes("y = Add x w"),
        table()
            .weight("w", &array![1.0, -1.0])
            .nodes("y = BatchNormalization x w w w w"),
        table()
            .weight("w", &array![1.0, 2.0, 3.0])
            .nodes("y = MatMul x w"),
        table()
            .stored(tensor("w", &[2]).bytes(9, [0; 7]))
            .nodes("y = Add x w"),
        table().stored(tensor("w", &[-2])).nodes("y = Add x w"),
        table().nodes("a = Relu y; y = Add a x"),
        table().nodes("y = Relu x; y = Tanh x"),
    ];
    for (place, graph) in graphs.into_iter().enumerate() {
        assert!(matches!(refusal(graph), Error::Damaged(_)), "case {place}");
    }
}

#[test]
fn huge_models_are_refused_before_they_are_built() {
    let column = ArrayD::ones(vec![1 << 15, 1]);
    let outer_sum = table()
        .weight("a", &column)
        .weight("b", &column.t())
        .nodes("c = Add a b; y = Add x c");
    let chain = (0..5000).fold(table().nodes("h0 = Relu x"), |graph, link| {
        graph.nodes(&format!("h{} = Relu h{link}", link + 1))
    });
    let graphs = [
        table()
            .stored(tensor("w", &[1 << 40, 1 << 40]))
            .nodes("y = Add x w"),
        outer_sum,
        chain.nodes("y = Relu h5000"),
        Graph((0..1 << 20).fold(Fields::default(), |graph, _| graph.bytes(5, []))),
        Graph::new("x", &[-1, 1 << 40]).nodes("y = Relu x"),
    ];
    for (place, graph) in graphs.into_iter().enumerate() {
        assert!(matches!(refusal(graph), Error::Limit(_)), "case {place}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((1 << 28) + 1).unwrap();
    assert!(matches!(Model::read(file.path()), Err(Error::Limit(_))));
}

#[test]
fn external_data_stays_within_the_folder() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("model");
    fs::create_dir(&folder).unwrap();
    let data = [9f32, 1.5, -2.0].map(f32::to_le_bytes).concat();
    let outside = outer.path().join("outside");
    fs::write(&outside, &data).unwrap();
    fs::write(folder.join("inside"), &data).unwrap();
    let file = |location: &str, offset: &str| {
        let entry = |key, value| Fields::default().bytes(1, key).bytes(2, value);
        let weight = tensor("w", &[2])
            .integer(14, 1)
            .bytes(13, entry("location", location));
        table()
            .stored(weight.bytes(13, entry("offset", offset)))
            .nodes("y = Add x w")
            .file("y")
    };
    let read = |location: &str, offset: &str| {
        fs::write(folder.join("model.onnx"), file(location, offset)).unwrap();
        Model::read(&folder.join("model.onnx"))
    };

    assert_close(
        &read("inside", "4").unwrap().weights()[0].1,
        &array![1.5, -2.0],
    );
    assert!(matches!(read("inside", "8"), Err(Error::Damaged(_))));
    assert!(matches!(
        Model::from_bytes(&file("inside", "4")),
        Err(Error::Invalid(_))
    ));
    let mut escapes = vec!["../outside", outside.to_str().unwrap(), "."];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link")).unwrap();
        escapes.push("link");
    }
    for location in escapes {
        let message = read(location, "4").unwrap_err().to_string();
        assert!(message.contains("within the model's folder"), "{message}");
    }
}

fn samples() -> [Vec<u8>; 2] {
    let pipeline = logistic_regression(("classlabels_ints", Ints(&[3, 5])));
    [small_network().file("y"), pipeline.file("label scores")]
}

#[test]
fn every_truncation_is_refused() {
    for file in samples() {
        for len in 0..file.len() {
            assert!(Model::from_bytes(&file[..len]).is_err(), "{len} bytes");
        }
    }
}

#[test]
fn a_mutated_model_is_refused_or_gives_a_sound_formula() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for original in samples().iter().cycle().take(40_000) {
        let mut file = original.clone();
        for _ in 0..rng.usize(1..4) {
            let place = rng.usize(..file.len());
            file[place] = if rng.bool() { rng.u8(..) } else { rng.u8(..8) };
        }
        let Ok(model) = Model::from_bytes(&file) else {
            continue;
        };
        accepted += 1;
        let mut operands = Vec::from_iter(model.inputs().iter().map(|input| {
            (
                &input.name[..],
                Vec::from_iter(input.shape.iter().map(|len| len.unwrap_or(3))),
            )
        }));
        for (name, weight) in model.weights() {
            assert!(weight.iter().all(|entry| entry.is_finite()));
            operands.push((name, weight.shape().into()));
        }
        let shapes = Vec::from_iter(operands.iter().map(|(name, shape)| (*name, &shape[..])));
        let formula = Formula::parse(model.formula(), Limits::default()).unwrap();
        let fits = formula
            .skeleton(&shapes)
            .is_some_and(|skeleton| skeleton.fits);
        assert!(fits, "{shapes:?} do not suit\n{}", model.formula());
        assert!(
            shapes
                .iter()
                .all(|(name, _)| formula.names().any(|own| own == *name))
        );
    }
    assert!(accepted > 1000, "only {accepted} models were accepted");
}
