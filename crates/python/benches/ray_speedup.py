"""Times a local Ray with two workers against one, on 20 row blocks of the GPT-2 layer.

Each worker has one thread. The time is that of `Pool.eval`, from a ciphertext in memory to the
reply in memory, after the workers have prepared.
"""

import argparse
import statistics
import time

import numpy as np

import cipherblas as cb
import layer
from cipherblas.ray import Pool

TARGET = 1.6
BLOCKS = 20


def encrypt_blocks(job: layer.Layer) -> tuple[cb.Client, cb.Ciphertext, int]:
    """A client, its request of `BLOCKS` blocks, and how often that repeats the layer's rows."""
    plan = job.plan(np.tile(job.x, (BLOCKS, 1)))
    client = cb.Client(plan)
    repeats = BLOCKS
    while True:
        request = client.encrypt("x", np.tile(job.x, (repeats, 1)))
        assert isinstance(request, cb.Ciphertext)
        if request.blocks >= BLOCKS:
            return client, request, repeats
        # The rows of a block are a power of two, as the layer's are.
        repeats *= 2


def main() -> None:
    """Prints both times and their ratio, and fails if the target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    layer.add_arguments(parser, repeats=3)
    args = parser.parse_args()

    job = layer.load(args.data)
    client, request, repeats = encrypt_blocks(job)
    print(f"{request.shape[0]} rows in {request.blocks} blocks")
    plain = {"w": job.w, "b": job.b}
    seconds: dict[int, list[float]] = {1: [], 2: []}
    with (
        Pool(client.plan, plain=plain, workers=1) as one,
        Pool(client.plan, plain=plain, workers=2) as two,
    ):
        for _ in range(args.repeats):
            for pool in (one, two):
                start = time.perf_counter()
                reply = pool.eval(client.public_keys, x=request)
                seconds[pool.workers].append(time.perf_counter() - start)
                job.check(job.x, client.decrypt(reply).reshape(repeats, len(job.x), -1))

    for workers, times in seconds.items():
        print(
            f"workers={workers}: median {statistics.median(times):.2f} s, least {min(times):.2f} s"
        )
    speedup = statistics.median(seconds[1]) / statistics.median(seconds[2])
    print(f"Two workers are {speedup:.2f} times as fast as one. The target is at least {TARGET}.")
    raise SystemExit(speedup < TARGET)


if __name__ == "__main__":
    main()
