"""OpenFHE's CKKS bootstrap of all slots at N = 65536, with an ephemeral sparse secret.

The arguments are the levels that are left, the bits of the scale and of the first prime, and the
digits of a key. Its two rows are the real and the imaginary parts.
"""

import sys
from importlib.metadata import version
from typing import Any

import numpy as np
import openfhe

from protocol import Run, largest_error, read_operand, saved_bytes, serve, timed

DEGREE = 65536
# The levels of the two Fourier transforms.
LEVEL_BUDGET = [3, 3]
SECRETS = openfhe.SecretKeyDist.SPARSE_ENCAPSULATED
LEVELS, SCALE_BITS, FIRST_BITS, DIGITS = map(int, sys.argv[1:])


def make_context(depth: int) -> Any:
    parameters = openfhe.CCParamsCKKSRNS()
    parameters.SetSecretKeyDist(SECRETS)
    parameters.SetSecurityLevel(openfhe.HEStd_128_classic)
    parameters.SetRingDim(DEGREE)
    parameters.SetCKKSDataType(openfhe.CKKSDataType.COMPLEX)
    parameters.SetMultiplicativeDepth(depth)
    parameters.SetScalingModSize(SCALE_BITS)
    parameters.SetFirstModSize(FIRST_BITS)
    parameters.SetNumLargeDigits(DIGITS)
    parameters.SetScalingTechnique(openfhe.FLEXIBLEAUTO)
    context = openfhe.GenCryptoContext(parameters)
    for feature in ("PKE", "KEYSWITCH", "LEVELEDSHE", "ADVANCEDSHE", "FHE"):
        context.Enable(getattr(openfhe, feature))
    return context


def main() -> None:
    release = ".".join(version("openfhe").split(".")[:3])
    print(f"OpenFHE {release}, {LEVELS * SCALE_BITS} bits left")
    parts = read_operand()
    depth = LEVELS + openfhe.FHECKKSRNS.GetBootstrapDepth(LEVEL_BUDGET, SECRETS)
    context = make_context(depth)
    slots = parts.shape[1]
    context.EvalBootstrapSetup(LEVEL_BUDGET, [0, 0], slots)
    pair = context.KeyGen()
    context.EvalMultKeyGen(pair.secretKey)
    context.EvalBootstrapKeyGen(pair.secretKey, slots)
    keys = saved_bytes(lambda path: context.SerializeEvalAutomorphismKey(path, openfhe.BINARY))
    keys += saved_bytes(lambda path: context.SerializeEvalMultKey(path, openfhe.BINARY))
    values = (parts[0] + 1j * parts[1]).tolist()
    plain = context.MakeCKKSPackedPlaintext(values, 1, depth - 1, None, slots)

    def run(_: str) -> Run:
        lowest = context.Encrypt(pair.publicKey, plain)
        fresh, seconds = timed(lambda: context.EvalBootstrap(lowest))
        got = np.array(context.Decrypt(fresh, pair.secretKey).GetCKKSPackedValue())
        error = largest_error(np.stack([got.real, got.imag]), parts)
        return Run(seconds, error, keys, security=128)

    serve(run)


main()
