"""The GPT-2 layer that both benchmarks evaluate."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import cipherblas as cb

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Layer:
    """The operands of `x @ w + b`."""

    x: NDArray[np.float64]
    w: NDArray[np.float64]
    b: NDArray[np.float64]

    def plan(self, x: NDArray[np.float64]) -> cb.Plan:
        """The plan for a table `x` of this layer's rows."""
        plain = {"w": self.w, "b": self.b}
        return cb.plan("x @ w + b", {"x": x}, plain, tolerance=TOLERANCE, public_bounds=True)

    def check(self, y: NDArray[np.float64]) -> None:
        """Ends the benchmark if an entry is wrong in `y`, the result for copies of the rows."""
        expected = self.x @ self.w + self.b
        for copy in np.split(y, len(y) // len(expected)):
            error = np.abs(copy - expected).max()
            if not error <= TOLERANCE:
                raise SystemExit(f"an error of {error} passes the tolerance")


def add_arguments(parser: argparse.ArgumentParser, repeats: int) -> None:
    """Adds the options that both benchmarks have."""
    parser.add_argument(
        "--data", type=Path, help="the folder of gpt2_x.npy, gpt2_w.npy and gpt2_b.npy"
    )
    parser.add_argument("--repeats", type=int, default=repeats)


def load(folder: Path | None) -> Layer:
    """The true layer from its `folder`, or else random values of its shape."""
    if folder is not None:
        return Layer(*(np.load(folder / f"gpt2_{name}.npy").astype(np.float64) for name in "xwb"))
    rng = np.random.default_rng(0)
    return Layer(
        rng.normal(0, 0.2, (2048, 768)), rng.normal(0, 0.1, (768, 3072)), rng.normal(0, 0.1, 3072)
    )
