"""Times Python's `eval` on the GPT-2 layer against the program's, which is plain Rust.

Both take the same files and threads, in turns. The program evaluates once in a new process, so each
Python evaluation gets a new process too.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import cipherblas as cb
import layer

TARGET = 1.05


def in_python(folder: Path, threads: int) -> float:
    """The seconds of `Server.eval`, from a ciphertext in memory to the reply in memory."""
    plan = cb.Plan.load(folder / "job.plan")
    keys = cb.PublicKeys.load(plan, folder / "public.key")
    plain = {name: np.load(folder / f"{name}.npy") for name in plan.plain}
    server = cb.Server(plan, plain=plain, threads=threads)
    request = cb.Ciphertext.load(plan, folder / "x.ct")
    start = time.perf_counter()
    reply = server.eval(keys, x=request)
    seconds = time.perf_counter() - start
    reply.save(folder / "python.ct", force=True)
    return seconds


def in_rust(program: Path, folder: Path, threads: int) -> float:
    """The seconds that the program reports for the same work."""
    arguments = (
        "eval job.plan --public public.key -e x=x.ct -p w=w.npy -p b=b.npy -o rust.ct --json"
    )
    command = [str(program), *arguments.split(), f"--threads={threads}"]
    report = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return float(json.loads(report)["seconds"]["eval"])


def main() -> None:
    """Prints both times and their ratio, and fails if the target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a release build of the program")
    parser.add_argument("--threads", type=int, default=1)
    layer.add_arguments(parser, repeats=21)
    args = parser.parse_args()

    job = layer.load(args.data)
    plan = job.plan(job.x)
    client = cb.Client(plan)
    seconds: dict[str, list[float]] = {"python": [], "rust": []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plan.save(folder / "job.plan")
        client.public_keys.save(folder / "public.key")
        client.encrypt("x", job.x, output=folder / "x.ct")
        np.save(folder / "w.npy", job.w)
        np.save(folder / "b.npy", job.b)
        for _ in range(args.repeats):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds["python"].append(process.submit(in_python, folder, args.threads).result())
            seconds["rust"].append(in_rust(args.program.absolute(), folder, args.threads))
            for side in seconds:
                job.check(client.decrypt(cb.Ciphertext.load(plan, folder / f"{side}.ct")))

    for side, times in seconds.items():
        print(f"{side}: median {statistics.median(times):.4f} s, least {min(times):.4f} s")
    ratio = statistics.median(seconds["python"]) / statistics.median(seconds["rust"])
    print(f"Python takes {ratio:.3f} times as long as Rust. The target is at most {TARGET}.")
    raise SystemExit(ratio > TARGET)


if __name__ == "__main__":
    main()
