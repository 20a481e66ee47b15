"""HEU's plain matrix times an encrypted one.

With the argument `elgamal` it times the product alone. With `paillier` it times encryption, the
product and decryption, at 3072 bits.
"""

import os
import sys
import time
from importlib.metadata import version

import numpy as np

from protocol import read_operand, serve


def main() -> None:
    # HEU starts a thread for each core that it sees when it is loaded.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from heu import numpy as hnp
    from heu import phe

    whole = sys.argv[1] == "paillier"
    schema = phe.SchemaType
    kit = hnp.setup(schema.ZPaillier, 3072) if whole else hnp.setup(schema.ElGamal)
    print(f"sf-heu {version('sf-heu')}, {kit.get_schema()}, 1 core")
    a, b = (read_operand().astype(np.int64) for _ in range(2))
    encoder = phe.IntegerEncoderParams(1)
    plain_a, plain_b = kit.array(a, encoder), kit.array(b, encoder)

    def run(_: str) -> float:
        start = time.perf_counter()
        secret_b = kit.encryptor().encrypt(plain_b)
        encrypted = time.perf_counter()
        secret_c = kit.evaluator().matmul(plain_a, secret_b)
        multiplied = time.perf_counter()
        c = kit.decryptor().decrypt(secret_c)
        end = time.perf_counter()
        if not np.array_equal(c.to_numpy(kit.integer_encoder(1)), a @ b):
            raise ValueError("HEU's answer is wrong")
        return end - start if whole else multiplied - encrypted

    serve(run)


main()
