"""`run`, which plays both sides of a job and checks the answer."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Unpack, cast

from . import _checks
from ._client import Client
from ._encryption import BadRows
from ._encryptor import Encryptor
from ._errors import InvalidError
from ._job import Job
from ._options import Options, RunOptions
from ._plan import Plan
from ._reading import column_places
from ._reference import largest_error
from ._results import Report, unpacked
from ._server import Server
from ._tables import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class RunReport(Report):
    """All that `run` finds out. Its `bad_rows` include those that were clipped."""

    plan: Plan
    """The plan that ran. Its bounds and names come from the secret data, so keep it private."""
    max_error: float
    """The largest error against the plain computation."""
    seconds: dict[str, float]
    """The time of each stage: "keygen", "encrypt", "prepare", "eval" and "decrypt"."""


def run(
    formula: object,
    encrypted: Mapping[str, Any],
    plain: Mapping[str, Any] | None = None,
    *,
    frame: bool = False,
    id: str | None = None,
    **options: Unpack[RunOptions],
) -> Any:
    """Plans, encrypts, evaluates and decrypts in one process, and checks the answer in the clear.

    It gives an array, or a tuple of them for several results. Every operand is a table, and the
    other arguments are those of `plan`, but for `keep`, `terms` and `public_bounds`.

    Args:
        frame: Give pandas objects, with the columns' names and the secret frame's index.
        id: A column of the secret frame that is not encrypted, and that becomes the index. It
            implies `frame`.
    """
    is_frame = _checks.switch("frame", frame) or id is not None
    secret = _checks.by_name("encrypted", encrypted)
    if id is not None:
        secret = _indexed_by(_checks.instance("id", id, str), secret)
    job = _job(formula, secret, plain, options)
    report = _play(job)
    index = _index(job, report.plan) if is_frame else None
    if id is not None and index is None:
        raise InvalidError("the result has no row for each id; leave out `id`")
    return unpacked(report, is_frame, index)


def run_report(
    formula: object,
    encrypted: Mapping[str, Any],
    plain: Mapping[str, Any] | None = None,
    **options: Unpack[RunOptions],
) -> RunReport:
    """Does what `run` does, and gives the plan, the bounds, the true error and the times too."""
    return _play(_job(formula, encrypted, plain, options))


def _job(formula: object, encrypted: object, plain: object, keywords: RunOptions) -> Job:
    options = Options(keywords, RunOptions.__annotations__)
    # This plan goes nowhere, so its bounds and its names tell nobody anything.
    options.for_planner["public_bounds"] = True
    return Job(formula, encrypted, plain, options)


def _tables(job: Job) -> dict[str, Table]:
    tables = {name: own for name, own in job.operands.items() if isinstance(own, Table)}
    for name in job.operands.keys() - tables.keys():
        raise TypeError(f"`run` needs the data of `{name}`; only `plan` takes a declaration")
    return tables


def _play(job: Job) -> RunReport:
    tables = _tables(job)
    plan = job.plan()
    policy = cast(BadRows, job.options.bad_rows)
    threads = job.options.thread_count
    # The check needs the data as it was encrypted, whatever other threads do to the originals.
    values = {name: table.read(plan._limits).copy() for name, table in tables.items()}
    seconds: dict[str, float] = {}

    with _timed(seconds, "keygen"):
        client = Client(plan, threads=threads)
    sender: Client | Encryptor = client
    if "public_encryption" in job.options.for_planner:
        sender = Encryptor(plan, client.public_keys, threads=threads)
    with _timed(seconds, "encrypt"):
        inputs = {name: sender.encrypt(name, values[name], bad_rows=policy) for name in job.secret}
    with _timed(seconds, "prepare"):
        server = Server(plan, plain={name: values[name] for name in plan.plain}, threads=threads)
    with _timed(seconds, "eval"):
        reply = server.eval(client.public_keys, encrypted=inputs)
    with _timed(seconds, "decrypt"):
        report = client.decrypt_report(reply, bad_rows="skip" if policy == "skip" else "refuse")

    bad_rows = {name: own.bad_rows for name, own in inputs.items() if own.bad_rows}
    if policy == "clip":
        values |= {name: plan._native.clip(name, values[name]) for name in bad_rows}
    skipped = bad_rows if policy == "skip" else {}
    return RunReport(
        results=report.results,
        bad_rows={name: list(rows) for name, rows in bad_rows.items()} | report.bad_rows,
        culprits=report.culprits,
        bystanders=report.bystanders,
        plan=plan,
        max_error=largest_error(plan, report, values, skipped, job.options.threads),
        seconds=seconds,
    )


@contextlib.contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = time.perf_counter() - start


def _indexed_by(column: str, secret: Mapping[str, Any]) -> dict[str, Any]:
    """The `secret` operands, of which the first frame has this `column` as its index."""
    for name, data in secret.items():
        table = Table.of(name, data)
        if table.is_frame:
            [place] = column_places(table, [column])
            return {**secret, name: data.set_index(data.columns[place])}
    raise InvalidError("`id` names a column, but no encrypted operand is a frame")


def _index(job: Job, plan: Plan) -> Any:
    """The index of the first secret pandas object that gives each result its rows, if any."""
    tables = [table for table in _tables(job).values() if table.is_pandas]
    row_wise = [table for table in tables if plan._operand(table.name)["is_row_wise"]]
    return row_wise[0].data.index if row_wise else None
