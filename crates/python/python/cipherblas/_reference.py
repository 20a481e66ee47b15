"""Compares decrypted results with the plain computation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InternalError, ToleranceError
from ._plan import Plan
from ._results import Report, Result
from ._tables import Values

# Other data may err by more than the sample did, so a result gets this many measured tolerances.
_MEASURED_TOLERANCES = 2


def largest_error(
    plan: Plan,
    report: Report,
    operands: Mapping[str, Values],
    skipped: Mapping[str, tuple[int, ...]],
    threads: _native.Threads,
) -> float:
    """The largest error in any result of reals. It fails if an entry breaks its bound.

    The plain computation leaves out the rows of the `operands` that encrypting `skipped`.
    """
    remaining = [
        (name, np.delete(values, skipped[name], axis=0) if skipped.get(name) else values)
        for name, values in operands.items()
    ]
    answers = _native.reference(plan._native, remaining, threads)
    is_refusing = bool(report.culprits or report.bystanders)
    skipped_rows = [row for rows in skipped.values() for row in rows]
    largest = 0.0
    for result, answer in zip(report.results, answers, strict=True):
        got = result.values
        is_compared = np.ones(got.shape, dtype=np.bool_)
        if got.shape != answer["values"].shape:
            if is_refusing:
                is_compared[skipped_rows] = False
            else:
                is_compared = ~np.isnan(got)
        errors = _errors(got[is_compared], answer["values"].ravel())
        bounds = np.broadcast_to(result.error_bounds, got.shape)[is_compared]
        if is_refusing:
            errors = np.where(np.isnan(got[is_compared]), 0.0, errors)
            bounds = np.nan_to_num(bounds, posinf=np.inf)
        _check(plan, result, errors, bounds)
        if not result.is_integer:
            largest = max(largest, float(errors.max(initial=0.0)))
    return largest


def _errors(got: NDArray[Any], expected: NDArray[Any]) -> Values:
    if got.shape != expected.shape:
        raise InternalError("a result has the wrong shape; this is a fault, so please report it")
    # Integers are subtracted first, since `float64` could round two of them to one value.
    errors: Values = np.abs(got - expected).astype(np.float64)
    return errors


def _check(plan: Plan, result: Result, errors: Values, bounds: Values) -> None:
    is_within_bounds = np.all(errors <= bounds)
    measured = plan._facts["measured_tolerance"]
    if measured is not None:
        # The bounds of whole numbers go by the measured tolerance already.
        is_near = np.all(errors <= _MEASURED_TOLERANCES * measured)
        if not (is_within_bounds if result.is_integer else is_near):
            raise ToleranceError(
                "the error passes twice the measured tolerance; give a sample that is more like "
                "the data, or ask for a promise with `tolerance`"
            )
    if not is_within_bounds:
        raise InternalError(
            "an error breaks the promised bound; this is a fault in cipherblas, so please report it"
        )
