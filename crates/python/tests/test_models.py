import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import cipherblas as cb
from jobs import assert_within


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.normal([50, 0, 3], [10, 1, 0.1], (60, 3)), columns=["a", "b", "c"])


def save_onnx(path, w):
    helper = onnx.helper
    x = helper.make_tensor_value_info("x", onnx.TensorProto.DOUBLE, ["rows", w.shape[0]])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.DOUBLE, ["rows", w.shape[1]])
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "layer", [x], [y], [onnx.numpy_helper.from_array(w, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def test_an_onnx_file_stands_for_a_formula_and_its_weights(layer, tmp_path):
    path = tmp_path / "model.onnx"
    save_onnx(path, layer.w)
    assert_within(cb.run(str(path), {"x": layer.x}, tolerance=1e-4), layer.x @ layer.w, 1e-4)
    y = cb.run(path, {"x": layer.x}, {"w": -layer.w}, tolerance=1e-4)
    assert_within(y, layer.x @ -layer.w, 1e-4)
    with pytest.raises(cb.InvalidError, match="it takes `x`"):
        cb.run(path, {"images": layer.x})
    with pytest.raises(cb.MismatchError, match="another structure"):
        cb.Server(layer.plan, path)
    path.write_bytes(b"no model")
    with pytest.raises(cb.DamagedError):
        cb.run(path, {"x": layer.x})


@pytest.mark.parametrize("thresholds", [[5], [4.5, 5.5]])
def test_a_classifier_gives_its_labels_and_probabilities(thresholds, table):
    labels = 3 + 4 * np.digitize(table["a"] / 10 + table["b"], thresholds)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(table, labels)
    shuffled = table[["c", "a", "b"]].assign(note="text")
    classes, probabilities = cb.run(model, {"X": shuffled}, tolerance=1e-6)
    assert np.array_equal(classes, model.predict(table))
    assert_within(probabilities, model.predict_proba(table), 1e-6)


def test_a_classifier_with_text_labels_and_no_probabilities_gives_places_and_scores(table):
    labels = np.array(["low", "middle", "high"])[np.digitize(table["b"], [-0.5, 0.5])]
    model = RidgeClassifier().fit(table, labels)
    places, scores = cb.run(model, {"X": table}, tolerance=1e-6)
    assert np.array_equal(model.classes_[places], model.predict(table))
    assert_within(scores, model.decision_function(table), 1e-6)


def test_a_pipeline_keeps_its_precision_and_its_names_between_two_sides(table):
    table["a"] += 1e5
    model = make_pipeline(StandardScaler(), PCA(2), Ridge()).fit(table, table["a"] - table["b"])
    plan = cb.plan(model, {"x": cb.real((60, 3), -2e5, 2e5)}, tolerance=1e-4)
    client = cb.Client(plan)
    request = client.encrypt("x", table.iloc[:, ::-1])
    y = client.decrypt(cb.Server(plan, model).eval(client.public_keys, x=request))
    assert_within(y[:, 0], model.predict(table), 1e-4)


def test_an_unfitted_or_unsupported_estimator_is_refused(table):
    with pytest.raises(cb.InvalidError, match="fitted"):
        cb.run(Ridge(), {"x": table})
    with pytest.raises(cb.UnsupportedError):
        cb.run(DecisionTreeRegressor().fit(table, table["a"]), {"x": table})


def test_a_network_refuses_a_row_that_leaves_its_range(rng):
    sample = rng.uniform(-1, 1, (64, 3))
    plain = {"w": rng.uniform(-1, 1, (3, 4)), "v": rng.uniform(-1, 1, (4, 2))}
    made = cb.plan(
        "tanh(x @ w) @ v",
        {"x": cb.real((8, 3), -50, 50)},
        plain,
        sample={"x": sample},
        measured_tolerance=0.1,
        public_bounds=True,
    )
    plan = cb.Plan.from_bytes(made.to_bytes())
    with pytest.raises(cb.Error, match="measured_tolerance=0.1"):
        cb.Client(plan)
    client = cb.Client(plan, measured_tolerance=0.1)
    server = cb.Server(plan, **plain)
    x = sample[:8].copy()
    y = client.decrypt(server.eval(client.public_keys, x=client.encrypt("x", x)))
    assert_within(y, np.tanh(x @ plain["w"]) @ plain["v"], 0.2)

    x[5] = 8 * np.sign(plain["w"][:, 0])
    reply = server.eval(client.public_keys, x=client.encrypt("x", x))
    with pytest.raises(cb.OutOfBoundsError):
        client.decrypt(reply)
    with pytest.warns(cb.BadRowsWarning):
        report = client.decrypt_report(reply, bad_rows="skip")
    assert list(report.culprits.values()) == [[5]]
    assert np.isnan(report.results[0].values[5]).all()
