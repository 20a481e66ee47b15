"""SEAL's CKKS, through TenSEAL. The arguments and requests are those of `lattigo/main.go`."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
import tenseal
from numpy.typing import NDArray
from tenseal import sealapi

from protocol import read_operand, serve

TOLERANCE = 1e-3


def verify(got: list[float], want: NDArray[np.float64]) -> None:
    if not np.allclose(got, want, rtol=0, atol=TOLERANCE):
        raise ValueError("SEAL's answer is wrong")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def primitives(degree: int, widths: list[int], scale: float) -> Callable[[str], float]:
    parameters = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.CKKS)
    parameters.set_poly_modulus_degree(degree)
    parameters.set_coeff_modulus(sealapi.CoeffModulus.Create(degree, widths))
    context = sealapi.SEALContext(parameters, True, sealapi.SEC_LEVEL_TYPE.TC128)
    generator, encoder = sealapi.KeyGenerator(context), sealapi.CKKSEncoder(context)
    rotation, relinearisation = sealapi.GaloisKeys(), sealapi.RelinKeys()
    # SEAL's rotation by one slot is X -> X^3.
    generator.create_galois_keys([3], rotation)
    generator.create_relin_keys(relinearisation)

    values, plain = np.sin(np.arange(degree // 2)), sealapi.Plaintext()
    encoder.encode(values.tolist(), scale, plain)
    left, right, result = (sealapi.Ciphertext() for _ in range(3))
    for ciphertext in (left, right):
        sealapi.Encryptor(context, generator.secret_key()).encrypt_symmetric(plain, ciphertext)
    evaluator = sealapi.Evaluator(context)

    def transform() -> float:
        evaluator.transform_from_ntt(left, result)
        limbs = 2 * (len(widths) - 1)
        return seconds(lambda: evaluator.transform_to_ntt_inplace(result)) / limbs

    def rotate() -> float:
        return seconds(lambda: evaluator.rotate_vector(left, 1, rotation, result))

    def multiply() -> float:
        product = seconds(lambda: evaluator.multiply(left, right, result))
        return product + seconds(lambda: evaluator.relinearize_inplace(result, relinearisation))

    operations = {
        "ntt": (transform, values),
        "rotate": (rotate, np.roll(values, -1)),
        "multiply": (multiply, values**2),
    }

    def run(request: str) -> float:
        operation, want = operations[request]
        mean = sum(operation() for _ in range(10)) / 10
        sealapi.Decryptor(context, generator.secret_key()).decrypt(result, plain)
        verify(encoder.decode_double(plain), want)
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
        verify(result.decrypt(), x @ w)
        return elapsed

    return run


def main() -> None:
    print(f"SEAL in TenSEAL {tenseal.__version__}")
    log_degree, chain, special = map(json.loads, sys.argv[2:])
    job = product if sys.argv[1] == "product" else primitives
    serve(job(1 << log_degree, chain + special, 2.0 ** chain[-1]))


main()
