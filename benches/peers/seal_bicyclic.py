"""The bicyclic paper's baseline on SEAL, with the paper's primes and scale.

`product DEGREE P` runs BMM-I on the two operands, in tiles of P columns. `operations` answers a
request such as `rotate 2` with the time of that operation on two primes, at N = 8192.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from tenseal import sealapi

from protocol import Run, Values, largest_error, read_operand, serve, timed
from seal_ckks import DESCRIPTION, Ckks, stored_bytes

SCALE = 2.0**30


def product(degree: int, p: int) -> Callable[[str], Run]:
    x, y = read_operand(), read_operand()
    (n, m), slots = x.shape, np.arange(degree // 2)
    shifts = [[kept * (t * pow(kept, -1, m) % m) for t in range(1, m)] for kept in (n, p)]
    ckks = Ckks(degree, [50, 30, 60], SCALE, set(shifts[0] + shifts[1]))
    evaluator, tiles = ckks.evaluator, np.hsplit(y, y.shape[1] // p)

    def encrypt(matrix: Values) -> Any:
        return ckks.encrypt(matrix[slots % matrix.shape[0], slots % matrix.shape[1]])

    left, rights = encrypt(x), [encrypt(tile) for tile in tiles]
    a, b, term, total = (sealapi.Ciphertext() for _ in range(4))

    def multiply(right: Any) -> None:
        evaluator.multiply(left, right, total)
        for alpha, beta in zip(*shifts, strict=True):
            evaluator.apply_galois(left, pow(3, alpha, 2 * degree), ckks.rotation, a)
            evaluator.apply_galois(right, pow(3, beta, 2 * degree), ckks.rotation, b)
            evaluator.multiply(a, b, term)
            evaluator.add_inplace(total, term)
        evaluator.relinearize_inplace(total, ckks.relinearisation)
        evaluator.rescale_to_next_inplace(total)

    def run_tile(right: Any, tile: Values) -> tuple[float, float]:
        seconds, first = timed(lambda: multiply(right))[1], slots[: n * p]
        return seconds, largest_error(ckks.decrypt(total)[first], (x @ tile)[first % n, first % p])

    keys, sent = stored_bytes(ckks.rotation, ckks.relinearisation), stored_bytes(left, *rights)

    def run(_: str) -> Run:
        seconds, errors = zip(*map(run_tile, rights, tiles), strict=True)
        traffic = sent + len(tiles) * stored_bytes(total)
        return Run(sum(seconds), max(errors), keys, traffic, ring=ckks.ring)

    return run


def operations() -> Callable[[str], Run]:
    ckks, values = Ckks(8192, [50, 30, 30, 30, 60], SCALE, [1]), np.sin(np.arange(4096))
    evaluator, result, square = ckks.evaluator, sealapi.Ciphertext(), sealapi.Ciphertext()

    def run(request: str) -> Run:
        name, primes = request.split()
        left, right, mask = ckks.encrypt(values), ckks.encrypt(values), ckks.encode(values)
        for _ in range(4 - int(primes)):
            for operand in (left, right, mask):
                evaluator.mod_switch_to_next_inplace(operand)
        if name == "relinearise":
            evaluator.multiply(left, right, square)
        operation = {
            "rotate": lambda: evaluator.rotate_vector(left, 1, ckks.rotation, result),
            "multiply": lambda: evaluator.multiply(left, right, result),
            "mask": lambda: evaluator.multiply_plain(left, mask, result),
            "relinearise": lambda: evaluator.relinearize(square, ckks.relinearisation, result),
        }[name]
        median = float(np.median([timed(operation)[1] for _ in range(21)]))
        want = np.roll(values, -1) if name == "rotate" else values**2
        return Run(median, largest_error(ckks.decrypt(result), want), ring=ckks.ring)

    return run


def main() -> None:
    print(DESCRIPTION)
    serve(product(*map(int, sys.argv[2:])) if sys.argv[1] == "product" else operations())


main()
