"""`plan`, which chooses the cryptography for a job."""

from collections.abc import Mapping
from typing import Any, Unpack

from ._errors import InvalidError
from ._job import Job
from ._options import Options, PlanOptions
from ._plan import Plan
from ._tables import Table


def plan(
    formula: object,
    encrypted: Mapping[str, Any],
    plain: Mapping[str, Any] | None = None,
    **options: Unpack[PlanOptions],
) -> Plan:
    """Chooses the cheapest plan that meets the accuracy. A plan is public.

    Args:
        formula: Text in numpy's notation, such as "x @ w + b", or a `.formula` file. A model may
            stand for it and its weights: an `.onnx` file, a fitted scikit-learn estimator or
            pipeline, or a PyTorch module.
        encrypted: For each secret operand, a declaration such as `real(shape, low, high)`, or
            `Kept` data. A table is taken only with `public_bounds`.
        plain: For each of the server's operands, a table or a declaration. Only a table's coarse
            bounds and its names go into the plan.
        tolerance: The largest error in any entry. Without it, integers are exact, and reals are
            as precise as is sensible.
        exact: Ask for an exact integer result.
        relative_tolerance: The tolerance as a share of the largest possible result.
        measured_tolerance: The largest error on the sample. It is no promise, and costs far less.
        sample: Typical public rows by operand, from which a network's ranges are taken.
        security: The least bits of security: 128, 192 or 256.
        least: What to spend the least of, "time" or "traffic". The default weighs both.
        requests: How many requests share one preparing of the plain operands. The default is 100.
        max_keys: The largest size of the public keys, such as "500kB".
        max_memory: The most memory that the server may need.
        scheme: Leave the planner only this scheme. With "any", the additive ones compete too.
        method: Leave the planner only this algorithm.
        public_encryption: Let anyone with the public keys encrypt.
        public_bounds: Let a secret table or a sample give bounds and names, and so publish them.
        public_plain: Let a reply reveal the other parties' operands, which is cheaper.
        private_result: Declare that no result is shown or encrypted again, which is cheaper.
        client_steps: Let the client see the arguments of last steps that lose information.
        hide_plain: Make replies exact, so that not even their errors depend on plain operands.
        share_result: Leave no noise in a decrypted result.
        keep: Keep the inputs and results at the server, with room for this many multiplications.
            With "unlimited", later plans may have any depth and activations.
        terms: Let a formula such as "total + x" add to its own result this many times.
        any_size: The name of a secret table whose rows may have any size.
        margin: Widen the bounds that are read from data by this share.
        column_limits: By operand, a table with the largest magnitude of each column.
        bad_rows: With "skip" or "clip", a secret row with a missing value gives no bounds.
        columns: Read only these columns of the frames that have them, or give them by operand.
        drop: Leave these columns out of the frames that have them, or give them by operand.
        by_position: Ignore all names, and put none into the plan.
        vector: The operands whose single row or column is a vector.
        explain: List the candidates, and why each lost, on standard error.
        limits: The `Limits` for the job and for the plan's files.
        threads: The threads to use. The default is one for each core.

    Raises:
        InvalidError: If the formula does not fit its operands.
        ToleranceError: If the tolerance cannot be met. It has the best that can.
        UnsupportedError: If no method computes the formula.
    """
    job = Job(formula, encrypted, plain, Options(options, PlanOptions.__annotations__))
    if "public_bounds" not in job.options.for_planner:
        _check_no_secret_is_read(job)
    return job.plan()


def _check_no_secret_is_read(job: Job) -> None:
    for name in job.secret:
        table = job.operands[name]
        if isinstance(table, Table) and (name != job.options.any_size or table.columns):
            raise InvalidError(
                f"a plan is public, so bounds and names that are read from the secret `{name}` "
                "would tell everyone about it. Declare ones that suit any data from its source, as "
                f"in cipherblas.real({table.shape}, low, high), or pass public_bounds=True"
            )
