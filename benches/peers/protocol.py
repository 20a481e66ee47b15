"""A peer's side of the exchange that `src/peer.rs` describes."""

import os
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

# Native libraries log to descriptor 1, which must carry only what the script prints.
sys.stdout = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)


def read_operand() -> NDArray[np.float64]:
    rows, columns = map(int, sys.stdin.buffer.readline().split())
    data = sys.stdin.buffer.read(8 * rows * columns)
    return np.frombuffer(data, np.float64).reshape(rows, columns).copy()


def serve(run: Callable[[str], float]) -> None:
    """Answers each request with what `run` reports."""
    for request in sys.stdin.buffer:
        print(run(request.decode().strip()))
