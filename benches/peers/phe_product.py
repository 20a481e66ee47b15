"""python-paillier on gmpy2 at 3072 bits: encryption, a plain matrix times that, and decryption."""

from typing import Any

import gmpy2
import numpy as np
import phe

from protocol import Run, largest_error, read_operand, serve, timed

BITS = 3072


def main() -> None:
    print(f"python-paillier {phe.__version__} on gmpy2 {gmpy2.version()}")
    public, secret = phe.generate_paillier_keypair(n_length=BITS)
    a, b = (read_operand().astype(np.int64).astype(object) for _ in range(2))

    def stages() -> Any:
        secret_b = np.vectorize(public.encrypt, otypes=[object])(b)
        return np.vectorize(secret.decrypt, otypes=[object])(a @ secret_b)

    def run(_: str) -> Run:
        c, seconds = timed(stages)
        # It has no binary format, so these are the sizes of the numbers.
        traffic = (b.size + c.size) * BITS // 4
        return Run(seconds, largest_error(c, a @ b), BITS // 8, traffic, security=128)

    serve(run)


main()
