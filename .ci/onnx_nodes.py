"""Runs ONNX's own node tests against the importer.

Usage: onnx_nodes.py PROGRAM, which is the example `clear` of cipherblas-onnx.

Each test of a supported operator must give its first expected result, or be refused as unsupported.
Each such operator that has tests must pass at least one.
"""

import collections
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

TABLE = Path(__file__).parent.parent / "crates/onnx/src/operators/table.rs"
UNSUPPORTED = 3
# ONNX tests these only in uses that are refused: with no input's entries, outside of a GELU, or
# with other padding than zeros around an image. The crate's own tests cover them.
TESTED_ELSEWHERE = {"Constant", "Erf", "Pad", "Shape"}


def as_array(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value)


def is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | onnx.TensorProto)


def write_case(case: TestCase, inputs: list[Any], folder: Path) -> None:
    """Writes a model whose inputs after the first are weights, as those of a trained one are."""
    assert case.model is not None
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    # Further outputs, such as a layer's statistics or a dropout's mask, serve only training.
    del graph.output[1:]
    for declared, value in zip(graph.input[1:], inputs[1:], strict=True):
        graph.initializer.append(onnx.numpy_helper.from_array(value, declared.name))
    if inputs:
        # The importer keeps this name, whatever it would make of the test's own.
        original = graph.input[0].name
        graph.input[0].name = "given"
        for node in graph.node:
            node.input[:] = ["given" if name == original else name for name in node.input]
        if inputs[0].dtype.kind not in "OSU":
            np.save(folder / "given.npy", inputs[0].astype(np.float64))
    onnx.save(model, folder / "model.onnx")


def outcome(program: str, case: TestCase) -> str:
    """Gives "passed" or "refused", and prints the cause of a "failed"."""
    assert case.data_sets is not None
    inputs, outputs = case.data_sets[0]
    if not all(map(is_tensor, [*inputs, *outputs])):
        return "refused"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_case(case, [as_array(value) for value in inputs], folder)
        command = [program, str(folder / "model.onnx"), name]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        # Some tests use infinities, which no weight may hold.
        if run.returncode == UNSUPPORTED or "is not finite" in run.stderr:
            return "refused"
        if run.returncode != 0:
            print(f"{case.name}: {run.stderr}")
            return "failed"
        if not agrees(np.load(folder / "result0.npy"), as_array(outputs[0]), case):
            print(f"{case.name}: the result differs, from\n{run.stdout}")
            return "failed"
    return "passed"


def agrees(got: Any, want: Any, case: TestCase) -> bool:
    # The expected values carry the rounding of their own type, and ours only that of `f64`.
    rounding = 1e-2 if want.dtype.itemsize == 2 else 1e-5
    if got.shape != want.shape:
        return False
    return bool(np.allclose(got, want.astype(np.float64), case.rtol, rounding, equal_nan=True))


def main() -> None:
    supported = set(re.findall(r'^    \("(\w+)",', TABLE.read_text(), re.MULTILINE))
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for case in cases:
        assert case.model is not None
        nodes = case.model.graph.node
        if len(nodes) == 1 and nodes[0].op_type in supported:
            counts[nodes[0].op_type][outcome(sys.argv[1], case)] += 1
    for operator, count in sorted(counts.items()):
        print(f"{operator}: {count['passed']} passed, {count['refused']} refused")
    total = sum(counts.values(), collections.Counter[str]())
    print(f"{total['passed']} passed, {total['refused']} refused, {total['failed']} failed")
    unproven = {name for name, count in counts.items() if not count["passed"]} - TESTED_ELSEWHERE
    if unproven:
        sys.exit(f"No test passes for {', '.join(sorted(unproven))}.")
    if total["failed"] or not total["passed"]:
        sys.exit(1)


if __name__ == "__main__":
    main()
