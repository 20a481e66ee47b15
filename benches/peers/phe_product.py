"""python-paillier on gmpy2 at 3072 bits: encryption, a plain matrix times that, and decryption."""

import time

import gmpy2
import numpy as np
import phe

from protocol import read_operand, serve


def main() -> None:
    print(f"phe {phe.__version__}, gmpy2 {gmpy2.version()}, 1 thread")
    public, secret = phe.generate_paillier_keypair(n_length=3072)
    a, b = (read_operand().astype(np.int64) for _ in range(2))

    def run(_: str) -> float:
        start = time.perf_counter()
        secret_b = np.vectorize(public.encrypt, otypes=[object])(b.astype(object))
        c = np.vectorize(secret.decrypt, otypes=[object])(a.astype(object) @ secret_b)
        seconds = time.perf_counter() - start
        if not np.array_equal(c, a @ b):
            raise ValueError("python-paillier's answer is wrong")
        return seconds

    serve(run)


main()
