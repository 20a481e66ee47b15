"""Decrypted results, with what is known of their errors."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _extras
from ._errors import InvalidError
from ._tables import Values


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """One result of a formula."""

    name: str | None
    """The name that the formula gives it, if any."""
    values: NDArray[Any] = field(repr=False)
    """Its entries: `float64`, `int64` or `bool`. They are `float64` wherever a row may be NaN."""
    is_integer: bool
    """Whether its entries are whole: exact sums, classes, places or truth values."""
    columns: list[str]
    """The names of its last axis, or none."""
    error_bounds: Values = field(repr=False)
    """The bound on each entry's error, in an array that broadcasts to the values."""
    uncertain_rows: list[int]
    """The rows with a class or a truth value that the error could have changed."""

    @property
    def error_bound(self) -> float:
        """The bound on the error of every entry."""
        return float(np.nanmax(self.error_bounds, initial=0.0))

    def to_pandas(self, index: Any = None) -> Any:
        """A frame for a matrix and a series for a vector, with `index` as the labels of the rows.

        A vector with one entry for each of some named columns has their names as its index.
        """
        pandas = _extras.require("pandas", "pandas")
        shape = self.values.shape
        if len(shape) not in (1, 2):
            raise InvalidError(f"a result of the shape {shape} is no frame and no series")
        if index is not None:
            if getattr(index, "ndim", 1) != 1 or len(index) != shape[0]:
                raise InvalidError(f"the result needs one id for each of its {shape[0]} rows")
            index = index if isinstance(index, pandas.Index) else pandas.Index(index)
        if len(shape) == 2:
            return pandas.DataFrame(self.values, index=index, columns=self.columns or None)
        if index is None and self.columns:
            index = self.columns
        return pandas.Series(self.values, index=index, name=self.name)


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """All that one decryption tells. Rows count from 0."""

    results: list[Result]
    """Each result, in the formula's order."""
    bad_rows: dict[str, list[int]]
    """For each operand, the rows that were skipped, or that a network refused."""
    culprits: dict[str, list[int]]
    """For each layer of a network, the rows that left its range."""
    bystanders: list[int]
    """The rows that shared ciphertexts with a culprit. Encrypt them again without it."""


def unpacked(report: Report, frame: bool, index: Any = None) -> Any:
    """The arrays or the pandas objects of a `report`. Several results make a tuple."""
    results = [result.to_pandas(index) if frame else result.values for result in report.results]
    return results[0] if len(results) == 1 else tuple(results)
