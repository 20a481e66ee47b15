"""Exports a scikit-learn estimator or pipeline to ONNX."""

from typing import Any

from . import _extras
from ._errors import InvalidError, UnsupportedError

# These operators hold their coefficients as `float32`. Without them, the exporter writes products
# and sums that keep the estimator's own precision.
_ROUNDING_OPERATORS = {"LinearClassifier", "LinearRegressor", "Scaler"}


def export(estimator: Any, inputs: list[str]) -> bytes:
    """The model of a fitted estimator, whose input has the one name in `inputs`."""
    skl2onnx = _extras.require("skl2onnx", "sklearn")
    if len(inputs) != 1:
        raise InvalidError("a scikit-learn estimator takes one encrypted table")
    if not hasattr(estimator, "n_features_in_"):
        raise InvalidError("the estimator has not been fitted; call its `fit` first")
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    has_only_scores = hasattr(last, "classes_") and not hasattr(last, "predict_proba")
    table = skl2onnx.common.data_types.DoubleTensorType([None, estimator.n_features_in_])
    try:
        model = skl2onnx.convert_sklearn(
            estimator,
            initial_types=[(inputs[0], table)],
            options={id(last): {"raw_scores": True}} if has_only_scores else None,
            black_op=_ROUNDING_OPERATORS,
        )
    except Exception as error:
        raise UnsupportedError(f"skl2onnx cannot export the estimator: {error}") from error
    _keep_labels_whole(model.graph)
    if hasattr(last, "coef_") and hasattr(last, "predict_proba"):
        _classify_by_probability(model.graph, len(last.classes_))
    return bytes(model.SerializeToString())


def _keep_labels_whole(graph: Any) -> None:
    """Removes the detour of integer labels through floats, which a formula cannot round back."""
    lookups = [node for node in graph.node if node.op_type == "ArrayFeatureExtractor"]
    labels = {node.output[0] for node in lookups if node.input[0].startswith("classes")}
    for node in graph.node:
        if node.op_type == "Cast" and node.input[0] in labels:
            _pass_through(node)


def _classify_by_probability(graph: Any, classes: int) -> None:
    """Makes a linear classifier take its class from its probabilities, and not from its scores.

    The two have their largest entry at the same place. The client then needs to see no more than
    the results, so the plan needs no `client_steps`.
    """
    makers = {node.output[0]: node for node in graph.node}
    table = makers[graph.output[1].name]
    choices = [node for node in graph.node if node.op_type == "ArgMax"]
    if table.op_type != "ZipMap" or len(choices) != 1:
        return
    last_step = makers[table.input[0]]
    # The sigmoids of -z and z already add up to 1.
    is_normalising = last_step.op_type == "Div" and makers[last_step.input[0]].op_type == "Sigmoid"
    if classes == 2 and is_normalising:
        _pass_through(last_step)
    [choice] = choices
    choice.input[0] = table.input[0]

    # Every node must come after those that it reads.
    later = set(choice.output)
    for node in graph.node:
        if later.intersection(node.input):
            later.update(node.output)
    graph.node.sort(key=lambda node: node.output[0] in later)


def _pass_through(node: Any) -> None:
    """Makes a node give its first input as it is."""
    node.op_type = "Identity"
    del node.input[1:]
    del node.attribute[:]
