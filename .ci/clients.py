"""Usage: clients.py PROGRAM CLIENT

Serves one plan for each method with the native PROGRAM. CLIENT is a command for another platform
that takes the arguments of `cipherblas ask`. Each answer must keep its bound against numpy.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from exchange import CASES, Case

NETWORK = Case(
    "--method network --tolerance 0.05",
    formula="(x @ w) ** 2",
    want=lambda x, w: (x @ w) ** 2,
)


def run(command: str, folder: Path) -> str:
    done = subprocess.run(
        shlex.split(command), cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{command}: {done.stdout}{done.stderr}")
    return done.stdout


def listening_url(server: "subprocess.Popen[str]") -> str:
    for line in server.stderr or []:
        if line.startswith("Listening on "):
            return line.split()[-1]
        if line.startswith("error"):
            sys.exit(line)
    sys.exit("the service did not start")


def ask(case: Case, program: str, client: str, folder: Path) -> None:
    x, w = case.operands()
    np.savetxt(folder / "x.csv", x, delimiter=",")
    np.savetxt(folder / "w.csv", w, delimiter=",")
    np.save(folder / "x.npy", x)
    np.save(folder / "w.npy", w)
    side = "-e" if case.w_is_secret else "-p"
    planning = f"plan '{case.formula}' -e x=x.npy {side} w=w.npy --public-bounds {case.options}"
    bound = json.loads(run(f"{program} {planning} -o job.plan --json", folder))["error_bound"]

    plain = [] if case.w_is_secret else ["-p", "w=w.npy"]
    serving = [program, "serve", "job.plan", "--listen", "127.0.0.1:0", *plain]
    with subprocess.Popen(
        serving, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            secret = "-e x=x.csv -e w=w.csv" if case.w_is_secret else "-e x=x.csv"
            url = listening_url(server)
            run(f"{client} {url} --name job --tolerance 0.1 {secret} -o y.csv", folder)
        finally:
            server.terminate()
    got = np.loadtxt(folder / "y.csv", delimiter=",").reshape(len(x), -1)
    error = np.abs(got - case.want(x, w)).max()
    if not error <= bound:
        sys.exit(f"{case.options}: the client errs by {error}, past the bound of {bound}")


def main(program: str, client: str) -> None:
    for case in [*CASES, NETWORK]:
        with tempfile.TemporaryDirectory() as folder:
            ask(case, program, client, Path(folder))
        print(f"Asked: {case.formula} at {case.shape}, {case.options}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
