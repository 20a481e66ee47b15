"""Usage: exchange.py COMMAND COMMAND

Runs one product for each method between two builds of the program, with each as the client in turn.
Both must make the same plan, and the answer must keep its bound against numpy.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Case:
    options: str
    shape: tuple[int, int, int] = (5, 12, 7)
    w_is_secret: bool = False
    formula: str = "x @ w"
    want: Callable[[Matrix, Matrix], Matrix] = np.matmul

    def operands(self) -> tuple[Matrix, Matrix]:
        rows, inner, columns = self.shape
        random = np.random.default_rng(1)
        x = random.uniform(-1, 1, (rows, inner))
        w = random.uniform(-1, 1, (inner, columns))
        return (np.round(100 * x), np.round(100 * w)) if "--exact" in self.options else (x, w)


ADDITIVE = ["schoolbook", "strassen", "cussen", "bos-coster", "table"]
CASES = [
    Case("--method blas --tolerance 0.001", (2048, 40, 24)),
    Case("--method blas --exact", (2048, 64, 24)),
    Case("--method blas --tolerance 0.001"),
    Case("--method blas --tolerance 0.01", w_is_secret=True),
    Case("--method blas --exact --hide-plain"),
    Case("--method diagonal --tolerance 0.001", (1, 64, 64)),
    Case("--method diagonal --exact", (1, 64, 64)),
    Case("--method bicyclic --tolerance 0.01", w_is_secret=True),
    Case("--method bicyclic --exact", w_is_secret=True),
    Case(
        "--method tensor --tolerance 0.01", formula="(x @ w) ** 2", want=lambda x, w: (x @ w) ** 2
    ),
    *(Case(f"--method {method} --scheme ristretto --exact") for method in ADDITIVE),
    Case("--scheme p256 --exact", (2, 3, 2)),
    Case("--scheme paillier --exact", (2, 2, 1)),
]


def run(program: str, arguments: str, folder: Path) -> Any:
    """Gives what a command prints as JSON, or ends this script if it fails."""
    command = shlex.split(f"{program} {arguments} --json --threads 1")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(command)}: {done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def exchange(case: Case, client: str, server: str, folder: Path) -> None:
    x, w = case.operands()
    np.save(folder / "x.npy", x)
    np.save(folder / "w.npy", w)

    side = "-e" if case.w_is_secret else "-p"
    planning = f"plan '{case.formula}' -e x=x.npy {side} w=w.npy --public-bounds {case.options}"
    bound = run(client, f"{planning} -o plan", folder)["error_bound"]
    run(server, f"{planning} -o twin", folder)
    if (folder / "plan").read_bytes() != (folder / "twin").read_bytes():
        sys.exit(f"{case.options}: the plans differ")

    run(client, "keygen plan --secret secret --public public", folder)
    for name in "xw" if case.w_is_secret else "x":
        run(client, f"encrypt plan {name}={name}.npy --key secret -o {name}.ct", folder)
    operand = "w.ct" if case.w_is_secret else "w.npy"
    run(server, f"eval plan --public public -e x=x.ct {side} w={operand} -o y.ct", folder)
    # The server's build decrypts too, so that the secret key crosses as well.
    for program in client, server:
        run(program, "decrypt plan y.ct --secret secret -o y.npy", folder)
        error = np.abs(np.load(folder / "y.npy") - case.want(x, w)).max()
        if not error <= bound:
            sys.exit(f"{case.options}: {program} errs by {error}, past the bound of {bound}")


def main(first: str, second: str) -> None:
    def both_ways(case: Case) -> None:
        for client, server in (first, second), (second, first):
            with tempfile.TemporaryDirectory() as folder:
                exchange(case, client, server, Path(folder))
        print(f"Both ways: {case.formula} at {case.shape}, {case.options}", flush=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(both_ways, reversed(CASES)))


if __name__ == "__main__":
    main(*sys.argv[1:])
