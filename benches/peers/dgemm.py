"""OpenBLAS dgemm through numpy, into memory that is already mapped."""

import numpy as np
from threadpoolctl import threadpool_info

from protocol import Run, largest_error, read_operand, serve, timed


def main() -> None:
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(f"OpenBLAS {'.'.join(blas['version'].split('.')[:3])} ({blas.get('architecture')})")
    x, w = read_operand(), read_operand()
    y, want = x @ w, (x[:2].astype(np.longdouble) @ w).astype(np.float64)

    def run(_: str) -> Run:
        seconds = timed(lambda: np.matmul(x, w, out=y))[1]
        return Run(seconds, largest_error(y[:2], want), traffic=x.nbytes + y.nbytes)

    serve(run)


main()
