"""SEAL's CKKS with one set of keys, through TenSEAL's thin binding."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tenseal
from numpy.typing import NDArray
from tenseal import sealapi

DESCRIPTION = f"SEAL in TenSEAL {tenseal.__version__}"

Values = NDArray[np.float64]


def verify(got: Values, want: Values, tolerance: float) -> None:
    if not np.allclose(got, want, rtol=0, atol=tolerance):
        raise ValueError("SEAL's answer is wrong")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Ckks:
    """The last width is the special prime's. Each of the `steps` has a key of its own."""

    def __init__(self, degree: int, widths: list[int], scale: float, steps: Iterable[int]) -> None:
        parameters = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.CKKS)
        parameters.set_poly_modulus_degree(degree)
        parameters.set_coeff_modulus(sealapi.CoeffModulus.Create(degree, widths))
        context = sealapi.SEALContext(parameters, True, sealapi.SEC_LEVEL_TYPE.TC128)
        generator = sealapi.KeyGenerator(context)
        self.rotation, self.relinearisation = sealapi.GaloisKeys(), sealapi.RelinKeys()
        # SEAL's rotation by one slot is X -> X^3.
        generator.create_galois_keys([pow(3, by, 2 * degree) for by in steps], self.rotation)
        generator.create_relin_keys(self.relinearisation)
        self.scale, self.evaluator = scale, sealapi.Evaluator(context)
        self._encoder = sealapi.CKKSEncoder(context)
        self._encryptor = sealapi.Encryptor(context, generator.secret_key())
        self._decryptor = sealapi.Decryptor(context, generator.secret_key())

    def encode(self, values: Values) -> Any:
        plain = sealapi.Plaintext()
        self._encoder.encode(values.tolist(), self.scale, plain)
        return plain

    def encrypt(self, values: Values) -> Any:
        ciphertext = sealapi.Ciphertext()
        self._encryptor.encrypt_symmetric(self.encode(values), ciphertext)
        return ciphertext

    def decrypt(self, ciphertext: Any) -> Values:
        plain = sealapi.Plaintext()
        self._decryptor.decrypt(ciphertext, plain)
        return np.array(self._encoder.decode_double(plain))
