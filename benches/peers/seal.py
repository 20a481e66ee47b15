"""SEAL's CKKS, through TenSEAL. The arguments and requests are those of `lattigo/main.go`."""

import json
import sys
from collections.abc import Callable

import numpy as np
import tenseal
from tenseal import sealapi

from protocol import Run, largest_error, read_operand, serve, timed
from seal_ckks import DESCRIPTION, Ckks, stored_bytes


def primitives(degree: int, widths: list[int], scale: float) -> Callable[[str], Run]:
    ckks, values = Ckks(degree, widths, scale, steps=[1]), np.sin(np.arange(degree // 2))
    left, right, result = ckks.encrypt(values), ckks.encrypt(values), sealapi.Ciphertext()
    evaluator, key = ckks.evaluator, ckks.relinearisation

    def transform() -> float:
        evaluator.transform_from_ntt(left, result)
        limbs = 2 * (len(widths) - 1)
        return timed(lambda: evaluator.transform_to_ntt_inplace(result))[1] / limbs

    def rotate() -> float:
        return timed(lambda: evaluator.rotate_vector(left, 1, ckks.rotation, result))[1]

    def multiply() -> float:
        product = timed(lambda: evaluator.multiply(left, right, result))[1]
        return product + timed(lambda: evaluator.relinearize_inplace(result, key))[1]

    operations = {
        "ntt": (transform, values, 0),
        "rotate": (rotate, np.roll(values, -1), stored_bytes(ckks.rotation)),
        "multiply": (multiply, values**2, stored_bytes(key)),
    }

    def run(request: str) -> Run:
        operation, want, keys = operations[request]
        mean = sum(operation() for _ in range(10)) / 10
        return Run(mean, largest_error(ckks.decrypt(result), want), keys, ring=ckks.ring)

    return run


def product(degree: int, widths: list[int], scale: float) -> Callable[[str], Run]:
    x, w = read_operand()[0], read_operand()
    scheme = tenseal.SCHEME_TYPE.CKKS
    context = tenseal.context(scheme, degree, coeff_mod_bit_sizes=widths, n_threads=1)
    context.global_scale = scale
    context.generate_galois_keys()
    secret, weights = tenseal.ckks_vector(context, x), tenseal.plain_tensor(w)
    keys = len(context.serialize(save_public_key=False, save_relin_keys=False))

    def run(_: str) -> Run:
        result, seconds = timed(lambda: secret.mm(weights))
        error = largest_error(np.array(result.decrypt()), x @ w)
        traffic = len(secret.serialize()) + len(result.serialize())
        return Run(seconds, error, keys, traffic, ring=(degree, sum(widths)))

    return run


def main() -> None:
    print(DESCRIPTION)
    log_degree, chain, special = map(json.loads, sys.argv[2:])
    job = product if sys.argv[1] == "product" else primitives
    serve(job(1 << log_degree, chain + special, 2.0 ** chain[-1]))


main()
