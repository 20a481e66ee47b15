"""Gathers a server's plain operands, in the order of their plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _headers, _native
from ._errors import InvalidError, MismatchError
from ._models import read_program
from ._plan import Plan
from ._reading import Reading
from ._tables import Table, Values


@dataclass(frozen=True, eq=False, repr=False)
class Weights:
    """The plain operands as numbers, with the column names that a result may take from them."""

    values: dict[str, Values]
    headers: list[_headers.Header]


def gather(
    plan: Plan, model: object, given: Mapping[str, Any], reading: Reading, threads: _native.Threads
) -> Weights:
    """The `given` operands, and those weights of a `model` that are not among them."""
    for name in given:
        if plan._operand(name)["is_encrypted"]:
            raise InvalidError(f"`{name}` is encrypted in this plan, so `eval` takes it")
    tables = [plan._fit(table) for table in reading.tables(given).values()]
    _check_unplanned_order(plan, tables, threads)
    values = {table.name: table.read(plan._limits) for table in tables}
    headers = [(table.name, plan._unplanned_names(table)) for table in tables]
    if model is not None:
        program = read_program(model, plan.encrypted, plan._limits, threads)
        if program.formula != plan.formula:
            raise MismatchError("the plan was made for a model with another structure")
        values = {name: own for name, own in program.weights.items() if name in plan.plain} | values
    return Weights(values, [(name, names) for name, names in headers if names])


def _check_unplanned_order(plan: Plan, tables: list[Table], threads: _native.Threads) -> None:
    """Refuses tables whose names disagree along axes that meet, where the plan has none."""
    labels: dict[tuple[str, int], list[str]] = {}
    for table in tables:
        operand = plan._operand(table.name)
        if table.columns and not _native.overlap(operand["column_names"], table.columns):
            labels[table.name, len(table.shape) - 1] = table.columns
        if table.row_labels and not _native.overlap(operand["row_names"], table.row_labels):
            labels[table.name, 0] = table.row_labels
    if len(labels) < 2:
        return
    shapes = list((plan.encrypted | plan.plain).items())
    for meeting in _native.meetings(plan.formula, shapes, plan._limits, threads):
        axes = [axis for axis in meeting["axes"] if axis in labels]
        _headers.check_order([(name, labels[name, axis]) for name, axis in axes])
