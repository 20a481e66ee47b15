"""Exports a PyTorch module to ONNX."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any

from . import _extras
from ._errors import UnsupportedError


def export(module: Any, inputs: Mapping[str, tuple[int, ...]]) -> bytes:
    """The model of a module in evaluation mode, which takes the `inputs` in their order."""
    torch = _extras.require("torch", "torch")
    _extras.require("onnxscript", "torch")
    # In `float64`, the constants that the exporter folds lose nothing.
    evaluated = copy.deepcopy(module).cpu().double().eval()
    examples = tuple(torch.empty(shape, dtype=torch.float64) for shape in inputs.values())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            program = torch.onnx.export(
                evaluated, examples, input_names=list(inputs), dynamo=True, verbose=False
            )
    except Exception as error:
        raise UnsupportedError(f"PyTorch cannot export the module: {error}") from error
    return bytes(program.model_proto.SerializeToString())
