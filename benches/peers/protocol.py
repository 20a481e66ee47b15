"""A peer's side of the exchange that `src/peer.rs` describes."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
T = TypeVar("T")

# Native libraries log to descriptor 1, which must carry only what the script prints.
sys.stdout = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)


@dataclass
class Run:
    """Sizes are in bytes. A lattice scheme gives its `ring`, as N and the bits of its moduli."""

    seconds: float
    error: float
    keys: int = 0
    traffic: int = 0
    security: int | None = None
    ring: tuple[int, int] | None = None


def read_operand() -> Values:
    rows, columns = map(int, sys.stdin.buffer.readline().split())
    operand = np.empty((rows, columns))
    for row in operand:
        row[:] = np.frombuffer(sys.stdin.buffer.read(row.nbytes), np.float64)
    return operand


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def largest_error(got: Values, want: Values) -> float:
    return float(np.abs(got - want).max())


def saved_bytes(save: Callable[[str], object]) -> int:
    """The size of the file that `save` writes."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "object")
        save(str(path))
        return path.stat().st_size


def serve(run: Callable[[str], Run]) -> None:
    """Answers each request with what `run` reports."""
    print("ready")
    for request in sys.stdin.buffer:
        print(json.dumps(asdict(run(request.decode().strip()))))
