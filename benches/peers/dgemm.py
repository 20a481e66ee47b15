"""OpenBLAS dgemm through numpy, into memory that is already mapped."""

import time

import numpy as np
from threadpoolctl import threadpool_info

from protocol import read_operand, serve


def main() -> None:
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(
        f"numpy {np.__version__}, {blas['internal_api']} {blas['version']}, "
        f"kernel {blas.get('architecture')}, {blas['num_threads']} thread"
    )
    x, w = read_operand(), read_operand()
    y = x @ w

    def run(_: str) -> float:
        start = time.perf_counter()
        np.matmul(x, w, out=y)
        return time.perf_counter() - start

    serve(run)


main()
