"""SEAL's CKKS, through TenSEAL. The arguments and requests are those of `lattigo/main.go`."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
import tenseal
from tenseal import sealapi

from protocol import read_operand, serve
from seal_ckks import DESCRIPTION, Ckks, seconds, verify

TOLERANCE = 1e-3


def primitives(degree: int, widths: list[int], scale: float) -> Callable[[str], float]:
    ckks, values = Ckks(degree, widths, scale, steps=[1]), np.sin(np.arange(degree // 2))
    left, right, result = ckks.encrypt(values), ckks.encrypt(values), sealapi.Ciphertext()
    evaluator = ckks.evaluator

    def transform() -> float:
        evaluator.transform_from_ntt(left, result)
        limbs = 2 * (len(widths) - 1)
        return seconds(lambda: evaluator.transform_to_ntt_inplace(result)) / limbs

    def rotate() -> float:
        return seconds(lambda: evaluator.rotate_vector(left, 1, ckks.rotation, result))

    def multiply() -> float:
        product = seconds(lambda: evaluator.multiply(left, right, result))
        return product + seconds(
            lambda: evaluator.relinearize_inplace(result, ckks.relinearisation)
        )

    operations = {
        "ntt": (transform, values),
        "rotate": (rotate, np.roll(values, -1)),
        "multiply": (multiply, values**2),
    }

    def run(request: str) -> float:
        operation, want = operations[request]
        mean = sum(operation() for _ in range(10)) / 10
        verify(ckks.decrypt(result), want, TOLERANCE)
        return mean

    return run


def product(degree: int, widths: list[int], scale: float) -> Callable[[str], float]:
    x, w = read_operand()[0], read_operand()
    scheme = tenseal.SCHEME_TYPE.CKKS
    context = tenseal.context(scheme, degree, coeff_mod_bit_sizes=widths, n_threads=1)
    context.global_scale = scale
    context.generate_galois_keys()
    secret, weights = tenseal.ckks_vector(context, x), tenseal.plain_tensor(w)

    def run(_: str) -> float:
        start = time.perf_counter()
        result = secret.mm(weights)
        elapsed = time.perf_counter() - start
        verify(np.array(result.decrypt()), x @ w, TOLERANCE)
        return elapsed

    return run


def main() -> None:
    print(DESCRIPTION)
    log_degree, chain, special = map(json.loads, sys.argv[2:])
    job = product if sys.argv[1] == "product" else primitives
    serve(job(1 << log_degree, chain + special, 2.0 ** chain[-1]))


main()
