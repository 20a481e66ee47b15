"""OpenFHE's product of two encrypted square matrices, from openfhe-numpy.

The arguments are the bits of the scale and of the first prime, and the scaling technique.
"""

import sys
from importlib.metadata import version
from typing import Any

import openfhe
import openfhe_numpy

from protocol import Run, largest_error, read_operand, saved_bytes, serve, timed

DEPTH = 3


def make_context(slots: int) -> Any:
    parameters = openfhe.CCParamsCKKSRNS()
    parameters.SetSecurityLevel(openfhe.HEStd_128_classic)
    parameters.SetMultiplicativeDepth(DEPTH)
    parameters.SetBatchSize(slots)
    parameters.SetScalingModSize(int(sys.argv[1]))
    parameters.SetFirstModSize(int(sys.argv[2]))
    parameters.SetScalingTechnique(getattr(openfhe, sys.argv[3]))
    context = openfhe.GenCryptoContext(parameters)
    for feature in ("PKE", "KEYSWITCH", "LEVELEDSHE", "ADVANCEDSHE"):
        context.Enable(getattr(openfhe, feature))
    return context


def stored_bytes(array: Any) -> int:
    return saved_bytes(lambda path: openfhe.SerializeToFile(path, array.data, openfhe.BINARY))


def main() -> None:
    print(f"OpenFHE {'.'.join(version('openfhe').split('.')[:3])}, {sys.argv[1]}-bit scale")
    x, y = read_operand(), read_operand()
    context = make_context(x.size)
    pair = context.KeyGen()
    context.EvalMultKeyGen(pair.secretKey)
    openfhe_numpy.gen_square_matmult_key(pair.secretKey, len(x))
    keys = saved_bytes(lambda path: context.SerializeEvalAutomorphismKey(path, openfhe.BINARY))
    keys += saved_bytes(lambda path: context.SerializeEvalMultKey(path, openfhe.BINARY))
    layout = (x.size, openfhe_numpy.ROW_MAJOR, "C", "tile")
    left, right = (
        openfhe_numpy.array(context, matrix, *layout, public_key=pair.publicKey)
        for matrix in (x, y)
    )

    def run(_: str) -> Run:
        product, seconds = timed(lambda: left @ right)
        got = product.decrypt(pair.secretKey, unpack_type="original")
        traffic = sum(map(stored_bytes, (left, right, product)))
        return Run(seconds, largest_error(got, x @ y), keys, traffic, security=128)

    serve(run)


main()
