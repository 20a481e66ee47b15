"""What stands for a formula: its text, its file, or a trained model with its weights."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _checks, _native, _sklearn, _torch
from ._errors import InvalidError, LimitError
from ._limits import Limits
from ._tables import Values


@dataclass(frozen=True, eq=False)
class Program:
    """A formula, with the weights that come with it."""

    formula: str
    inputs: list[str] | None = None
    """The operands that a model's user supplies. A mere formula has no such list."""
    weights: dict[str, Values] = field(default_factory=dict, repr=False)

    def check_given(self, names: Iterable[str]) -> None:
        """Refuses an operand that the model does not have."""
        if self.inputs is None:
            return
        for name in names:
            if name not in self.inputs and name not in self.weights:
                inputs = ", ".join(f"`{own}`" for own in self.inputs)
                raise InvalidError(f"the model has no input `{name}`; it takes {inputs}")


def read_program(
    source: object,
    encrypted: Mapping[str, tuple[int, ...]],
    limits: Limits,
    threads: _native.Threads,
) -> Program:
    """The program for a `source`. The `encrypted` operands are the inputs of an exported model."""
    if isinstance(source, str) and not source.endswith((".onnx", ".formula")):
        return Program(source)
    if isinstance(source, str | os.PathLike):
        path = _checks.path("formula", source)
        if path.suffix == ".formula":
            with path.open("rb") as file:
                return Program(_text(file.read(min(limits.formula, 2**20) + 1), limits))
        model = _native.read_model(path, threads)
    elif _is_instance(source, "torch.nn", "Module"):
        model = _native.read_model(_torch.export(source, encrypted), threads)
    elif _is_instance(source, "sklearn.base", "BaseEstimator"):
        model = _native.read_model(_sklearn.export(source, list(encrypted)), threads)
    else:
        raise TypeError(
            "a formula or a model is text, an ONNX file, a scikit-learn estimator or a PyTorch "
            f"module, not {type(source).__name__}"
        )
    return Program(model["formula"], model["inputs"], dict(model["weights"]))


def feature_names(source: Any) -> list[str]:
    """The columns of the frame that a scikit-learn estimator was fitted on, or none."""
    if not _is_instance(source, "sklearn.base", "BaseEstimator"):
        return []
    return [str(name) for name in getattr(source, "feature_names_in_", [])]


def _text(content: bytes, limits: Limits) -> str:
    if len(content) > limits.formula:
        raise LimitError(f"the formula passes the limit of {limits.formula} bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidError("the formula's file is not UTF-8") from None


def _is_instance(value: object, module: str, name: str) -> bool:
    # Only a program that has imported the module can have such a value.
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
