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
# The plan puts the layer's rows into a block twice.
COPIES = 2 * BLOCKS


def encrypt_blocks(job: layer.Layer) -> tuple[cb.Client, cb.Ciphertext]:
    """A client, and its request of `BLOCKS` blocks."""
    x = np.tile(job.x, (COPIES, 1))
    client = cb.Client(job.plan(x))
    request = client.encrypt("x", x)
    if not isinstance(request, cb.Ciphertext) or request.blocks != BLOCKS:
        raise SystemExit(f"the table does not have {BLOCKS} blocks; correct COPIES")
    return client, request


def main() -> None:
    """Prints both times and their ratio, and fails if the target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    layer.add_arguments(parser, repeats=3)
    args = parser.parse_args()

    job = layer.load(args.data)
    client, request = encrypt_blocks(job)
    print(f"{request.shape[0]} rows in {request.blocks} blocks")
    plain = {"w": job.w, "b": job.b}
    seconds: dict[int, list[float]] = {1: [], 2: []}
    with (
        Pool(client.plan, plain=plain, workers=1) as one,
        Pool(client.plan, plain=plain, workers=2) as two,
    ):
        # A first evaluation also pays for the pages of Ray's object store.
        for pool in (one, two):
            pool.eval(client.public_keys, x=request)
        for _ in range(args.repeats):
            for pool in (one, two):
                start = time.perf_counter()
                reply = pool.eval(client.public_keys, x=request)
                seconds[pool.workers].append(time.perf_counter() - start)
                # Decrypting takes longer than evaluating, so it checks each pool's last reply.
                if len(seconds[pool.workers]) == args.repeats:
                    job.check(client.decrypt(reply))
                del reply

    for workers, times in seconds.items():
        print(
            f"workers={workers}: median {statistics.median(times):.2f} s, least {min(times):.2f} s"
        )
    speedup = statistics.median(seconds[1]) / statistics.median(seconds[2])
    print(f"Two workers are {speedup:.2f} times as fast as one. The target is at least {TARGET}.")
    raise SystemExit(speedup < TARGET)


if __name__ == "__main__":
    main()
