"""Lines up the named axes of a job's tables, before it is planned.

The planner itself matches the names of declarations.
"""

from __future__ import annotations

from dataclasses import replace

from . import _native
from ._errors import InvalidError
from ._kept import Kept
from ._operands import Operand
from ._reading import column_places
from ._tables import Table

Given = Table | Operand | Kept


def column_names(operand: Given) -> list[str]:
    """The names of an operand's last axis, or none."""
    if isinstance(operand, Kept):
        return operand._native.declared()[1]
    return operand.columns if isinstance(operand, Table) else list(operand.names)


def with_features(operand: Given, features: list[str]) -> Given:
    """An estimator's input, with the columns that the estimator was fitted on."""
    if isinstance(operand, Table):
        return operand.take(column_places(operand, features), -1) if operand.columns else operand
    names = column_names(operand)
    if names and _native.comparable(names) != _native.comparable(features):
        raise InvalidError(
            "the input's names are not those that the estimator was fitted on, in their order"
        )
    return replace(operand, names=tuple(features)) if isinstance(operand, Operand) else operand


def match(operands: dict[str, Given], secret: list[str], meeting: _native.Meeting) -> None:
    """Changes `operands` so that the tables in a `meeting` have one order of names."""
    axes = meeting["axes"]
    last_axes = [name for name, axis in axes if axis == len(operands[name].shape) - 1]
    plain_names = (_names_along(operands[name], axis) for name, axis in axes if name not in secret)
    model_names = next(filter(None, plain_names), [])
    for name in last_axes:
        if name in secret and model_names:
            matched = _for_model(operands[name], model_names)
            if meeting["is_placed"] and matched.shape != operands[name].shape:
                raise InvalidError(
                    f"`{name}` has more columns than it meets, and the formula goes by their "
                    "places; choose them with `columns`"
                )
            operands[name] = matched

    # Only a table can be sorted, so any other operand leads.
    leaders = sorted(last_axes, key=lambda name: isinstance(operands[name], Table))
    headers = {name: column_names(operands[name]) for name in leaders}
    for name, axis in axes:
        table = operands[name]
        names = _names_along(table, axis)
        leader = next((own for own in headers if _native.overlap(headers[own], names)), name)
        if not isinstance(table, Table):
            continue
        if not names:
            for header in headers.values():
                table.check_label_order(axis, header)
        if leader == name:
            continue
        line = "column" if axis == len(table.shape) - 1 else "row"
        # A weight that meets no column must not be dropped in silence.
        _native.places(names, headers[leader], f"`{leader}`, which meets `{name}`,", "column")
        order = _native.places(headers[leader], names, f"`{name}`, which meets `{leader}`,", line)
        if order != sorted(order):
            _check_sortable(operands, meeting, name, names)
            operands[name] = table.take(order, axis)


def _check_sortable(
    operands: dict[str, Given], meeting: _native.Meeting, name: str, names: list[str]
) -> None:
    """Refuses to sort the table `name`, which has these `names`, if that leaves any doubt."""
    cause = f"`{name}` has its names in another order than a table that it meets"
    if meeting["is_placed"]:
        raise InvalidError(f"{cause}, and the formula goes by their places; put both in one order")
    for other, axis in meeting["axes"]:
        if not _native.overlap(_names_along(operands[other], axis), names):
            raise InvalidError(
                f"{cause}, and `{other}` has none of them, so it could be in either; give it those "
                "names, or put all in one order"
            )


def _names_along(operand: Given, axis: int) -> list[str]:
    if axis == len(operand.shape) - 1:
        return column_names(operand)
    return operand.row_labels if isinstance(operand, Table) else []


def _for_model(operand: Given, model_names: list[str]) -> Given:
    """A secret operand that meets plain ones with these names."""
    if isinstance(operand, Table) and _native.overlap(operand.columns, model_names):
        return operand.take(sorted(column_places(operand, model_names)), -1)
    # With names of its own, a declaration finds its columns in any frame.
    if isinstance(operand, Operand) and not operand.names and operand.shape[-1] == len(model_names):
        return replace(operand, names=tuple(model_names))
    return operand
