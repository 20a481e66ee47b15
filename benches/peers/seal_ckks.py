"""SEAL's CKKS with one set of keys, through TenSEAL's thin binding."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tenseal
from tenseal import sealapi

from protocol import Values, saved_bytes

DESCRIPTION = f"SEAL in TenSEAL {tenseal.__version__}"


def stored_bytes(*objects: Any) -> int:
    return sum(saved_bytes(each.save) for each in objects)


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
        self.ring = (degree, sum(widths))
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
