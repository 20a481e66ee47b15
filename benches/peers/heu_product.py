"""HEU's plain matrix times an encrypted one.

With the argument `elgamal` it times the product alone. With `paillier` it times encryption, the
product and decryption, at 3072 bits and with the batch encoder, which packs two values.
"""

import os
import pickle
import sys
from importlib.metadata import version

import numpy as np

from protocol import Run, largest_error, read_operand, serve, timed


def main() -> None:
    # HEU starts a thread for each core that it sees when it is loaded.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from heu import numpy as hnp
    from heu import phe

    paillier, schema = sys.argv[1] == "paillier", phe.SchemaType
    kit = hnp.setup(schema.ZPaillier, 3072) if paillier else hnp.setup(schema.ElGamal)
    print(f"HEU {version('sf-heu')}")
    a, b = read_operand(), read_operand()
    encoder = kit.batch_integer_encoder(1, 32) if paillier else kit.integer_encoder(1)
    plain_a = kit.array(a.astype(np.int64), kit.integer_encoder(1))
    # The batch encoder takes one pair of columns at a time.
    parts = np.hsplit(b.astype(np.int64), b.shape[1] // 2 if paillier else 1)
    plain_b = [kit.array(part, encoder) for part in parts]

    def run(_: str) -> Run:
        encryptor, evaluator, decryptor = kit.encryptor(), kit.evaluator(), kit.decryptor()
        secret_b, encrypt = timed(lambda: [encryptor.encrypt(of) for of in plain_b])
        secret_c, multiply = timed(lambda: [evaluator.matmul(plain_a, of) for of in secret_b])
        c, decrypt = timed(lambda: [decryptor.decrypt(of) for of in secret_c])
        return Run(
            encrypt + multiply + decrypt if paillier else multiply,
            largest_error(np.hstack([of.to_numpy(encoder) for of in c]), a @ b),
            keys=len(pickle.dumps(kit.public_key())),
            traffic=len(pickle.dumps(secret_b)) + len(pickle.dumps(secret_c)),
            security=128,
        )

    serve(run)


main()
