"""Usage: upgrade.py RELEASED CURRENT

The released program stores a plan, keys, a request and its reply for each method. The current one
must decrypt that reply, answer that request, and encrypt under that key, all within the old bound.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from exchange import CASES, Case, run


def upgrade(case: Case, released: str, current: str, folder: Path) -> None:
    x, w = case.operands()
    np.save(folder / "x.npy", x)
    np.save(folder / "w.npy", w)
    side = "-e" if case.w_is_secret else "-p"
    planning = f"plan '{case.formula}' -e x=x.npy {side} w=w.npy {case.options} -o plan"
    bound = run(released, planning, folder)["error_bound"]
    run(released, "keygen plan --secret secret --public public", folder)

    def encrypt(program: str, consent: str = "") -> None:
        for name in "xw" if case.w_is_secret else "x":
            arguments = f"encrypt plan {name}={name}.npy --key secret -o {name}.ct {consent}"
            run(program, arguments, folder)

    def evaluate(program: str, consent: str = "") -> None:
        operand = "w.ct" if case.w_is_secret else "w.npy"
        arguments = f"eval plan --public public -e x=x.ct {side} w={operand} -o y.ct {consent}"
        run(program, arguments, folder)

    def check(what: str) -> None:
        run(current, "decrypt plan y.ct --secret secret -o y.npy", folder)
        error = np.abs(np.load(folder / "y.npy") - case.want(x, w)).max()
        if not error <= bound:
            sys.exit(f"{case.options}: {what} errs by {error}, past the bound of {bound}")

    encrypt(released)
    evaluate(released)
    check("the stored reply")
    # These are the options that the changelog gives for a stored plan.
    evaluate(current, "--public-plain")
    check("the reply to the stored request")
    encrypt(current, "--private-result")
    evaluate(current, "--public-plain")
    check("the reply to a new request")


def main(released: str, current: str) -> None:
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            upgrade(case, released, current, Path(folder))
        print(f"Upgraded: {case.formula} at {case.shape}, {case.options}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
