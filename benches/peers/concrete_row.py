"""Concrete ML's product of encrypted rows with a plain matrix of small integers."""

import json
from importlib.metadata import version

import concrete_ml_extensions as fhe
import numpy as np

from protocol import Run, largest_error, read_operand, serve, timed

# Enough for a sum of 768 products of 7-bit integers, with its sign.
RESULT_BITS = 24


def main() -> None:
    print(f"Concrete ML extensions {version('concrete-ml-extensions')}")
    x, w = read_operand(), read_operand()
    rows, weights = (operand.astype(np.int64).astype(np.uint64) for operand in (x, w))
    settings = json.loads(fhe.default_params())
    settings["bits_reserved_for_computation"] = RESULT_BITS
    parameters = fhe.MatmulCryptoParameters.deserialize(json.dumps(settings))
    secret, packing = fhe.create_private_key(parameters)
    last_columns = w.shape[1] % settings["polynomial_size"]

    def run(_: str) -> Run:
        request = fhe.encrypt_matrix(secret, parameters, rows)
        reply, seconds = timed(lambda: fhe.matrix_multiplication(request, weights, packing))
        got = fhe.decrypt_matrix(reply, secret, parameters, last_columns).astype(np.int64)
        return Run(
            seconds,
            largest_error(got.astype(np.float64), x @ w),
            keys=len(packing.serialize()),
            traffic=len(request.serialize()) + len(reply.serialize()),
            security=128,
        )

    serve(run)


main()
