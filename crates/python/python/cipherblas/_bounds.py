"""Takes an operand's bounds from its declaration, its table or its kept data."""

import math
from dataclasses import replace

import numpy as np

from . import _native
from ._errors import InvalidError, OutOfBoundsError
from ._kept import Kept
from ._matching import Given, column_names
from ._operands import Operand
from ._options import Options
from ._reading import column_places
from ._tables import Table, Values

_LARGEST_REAL = 1e100


def bounds_of(name: str, operand: Given, is_secret: bool, options: Options) -> _native.Operand:
    """What the plan may assume about the operand `name`."""
    has_limits = name in options.column_limits
    if isinstance(operand, Kept):
        if has_limits or name == options.any_size:
            raise InvalidError(f"`{name}` is kept with the bounds that it was stored with")
        return _native.Operand.kept(operand._native)
    names = () if options.reading.by_position else tuple(column_names(operand))
    if name == options.any_size:
        return _native.Operand.declared(Operand(shape=operand.shape, names=names))
    if has_limits:
        return _native.Operand.declared(_with_limits(name, operand, names, options))
    if isinstance(operand, Operand):
        return _native.Operand.declared(replace(operand, names=names))
    values = operand.read(options.limits)
    if is_secret and options.bad_rows != "refuse":
        values = _with_stand_ins(name, values)
    return _native.Operand.like(values, operand.is_integer, options.margin, names, options.threads)


def _with_stand_ins(name: str, values: Values) -> Values:
    """The `values` with a good row in place of each that no plan could take."""
    if values.ndim == 0:
        return values
    is_good = np.all(np.abs(values) <= _LARGEST_REAL, axis=tuple(range(1, values.ndim)))
    if is_good.all():
        return values
    if not is_good.any():
        raise OutOfBoundsError(f"every row of `{name}` has a value that is missing or out of range")
    return values[np.where(is_good, np.arange(len(values)), is_good.argmax())]


def _with_limits(
    name: str, operand: Table | Operand, names: tuple[str, ...], options: Options
) -> Operand:
    """The declaration of an operand that has `column_limits`, which replace a table's bounds."""
    table = Table.of(f"column_limits[{name!r}]", options.column_limits[name])
    if not options.reading.by_position and table.columns:
        if names:
            table = table.take(column_places(table, list(names)), -1)
        elif isinstance(operand, Operand):
            names = tuple(table.columns)
    magnitudes = np.atleast_2d(np.abs(table.read(options.limits)))
    columns = operand.shape[-1] if operand.shape else 1
    if (
        magnitudes.shape[1:] != (columns,)
        or not magnitudes.size
        or not np.isfinite(magnitudes).all()
    ):
        raise InvalidError(f"`column_limits` needs a finite limit for each column of `{name}`")
    limits = tuple(magnitudes.max(axis=0).tolist())
    if isinstance(operand, Operand):
        return replace(operand, limits=limits, names=names)
    end = math.floor(max(limits)) if operand.is_integer else max(limits)
    return Operand(
        shape=operand.shape,
        range=(-end, end),
        is_integer=operand.is_integer,
        limits=limits if columns > 1 else None,
        names=names,
    )
