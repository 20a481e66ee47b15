"""Takes numbers, and the names of their columns, from arrays and pandas objects."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _memory
from ._errors import InvalidError, LimitError, OutOfBoundsError
from ._limits import Limits

Values = NDArray[np.float64]
LARGEST_INTEGER = 2**53 - 1
_INTEGER_KINDS = "biu"
_VALUE_BYTES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """An operand's data as it was given. Nothing is converted or copied until it is read."""

    name: str
    data: Any
    """A numpy array, a pandas frame or a pandas series."""
    has_names: bool = True
    """Whether the names in a pandas object count."""

    @classmethod
    def of(cls, name: str, data: object) -> Self:
        """The table for anything that numpy takes for an array, or for a pandas object."""
        if _is_pandas(data) or isinstance(data, np.ma.MaskedArray):
            return cls(name, data)
        if hasattr(data, "columns"):
            raise TypeError(
                f"`{name}` is a {type(data).__name__}, whose column names would be lost; "
                "convert it to pandas or to numpy"
            )
        if hasattr(data, "detach"):
            data = data.detach().cpu()
        try:
            array = _from_list(data) if isinstance(data, list | tuple) else np.asarray(data)
        except ValueError:
            raise InvalidError(f"`{name}` is no array: its rows differ in length") from None
        return cls(name, array)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self.data.shape)

    @property
    def is_pandas(self) -> bool:
        """Whether it is a frame or a series."""
        return _is_pandas(self.data)

    @property
    def is_frame(self) -> bool:
        """Whether it is a pandas frame."""
        return self.is_pandas and self.data.ndim == 2

    @property
    def is_integer(self) -> bool:
        """Whether its type is that of integers or truth values."""
        return all(dtype.kind in _INTEGER_KINDS for dtype in self._dtypes())

    @property
    def columns(self) -> list[str]:
        """The names of its last axis, or none. The labels 0, 1, 2 and so on are no names."""
        if not self.is_frame:
            return self._index_names()
        labels = [str(label) for label in self.data.columns]
        is_numbered = labels == [str(place) for place in range(len(labels))]
        return labels if self.has_names and not is_numbered else []

    @property
    def row_labels(self) -> list[str]:
        """The index of a frame, if that is text."""
        return self._index_names() if self.is_frame else []

    def check_label_order(self, axis: int, names: list[str]) -> None:
        """Refuses labels along an axis that count as no names, but are these `names` shuffled."""
        if not self.is_pandas or not self.has_names or self.shape[axis] != len(names):
            return
        labels = [str(label) for label in self.data.axes[axis]]
        if labels != names and sorted(labels) == sorted(names):
            raise InvalidError(
                f"`{self.name}` has the labels of the columns that it meets in another order, and "
                "only text is matched by name; sort them, make them text, or pass by_position=True"
            )

    def take(self, places: Sequence[int], axis: int) -> Self:
        """Only these places along an axis, in this order."""
        if list(places) == list(range(self.shape[axis])):
            return self
        return replace(self, data=self.data.take(places, axis=axis % len(self.shape)))

    def as_vector(self) -> Self:
        """Its single row or column."""
        if len(self.shape) == 1:
            return self
        if len(self.shape) != 2 or 1 not in self.shape:
            raise InvalidError(f"`{self.name}` is no vector: it has the shape {self.shape}")
        cells = self.data.iloc if self.is_frame else self.data
        return replace(self, data=cells[:, 0] if self.shape[1] == 1 else cells[0])

    def read(self, limits: Limits, rows: slice | None = None) -> Values:
        """All of it or some `rows`, as `float64` in row-major order. A missing value is NaN."""
        self._check_types()
        data = self.data
        if rows is not None and self.shape:
            data = data.iloc[rows] if self.is_pandas else data[rows]
        self._check_size(math.prod(data.shape), limits)
        if self.is_pandas:
            values = data.to_numpy(dtype=np.float64, na_value=np.nan)
        elif isinstance(data, np.ma.MaskedArray):
            values = np.where(np.ma.getmaskarray(data), np.nan, data.data.astype(np.float64))
        else:
            values = data
        converted: Values = np.require(values, np.float64, ["C", "ALIGNED", "ENSUREARRAY"])
        self._check_exact(converted)
        return converted

    def _index_names(self) -> list[str]:
        if not self.is_pandas or not self.has_names or self.data.index.dtype.kind not in "OU":
            return []
        labels = list(self.data.index)
        return labels if all(isinstance(label, str) for label in labels) else []

    def _dtypes(self) -> list[Any]:
        return list(self.data.dtypes) if self.is_frame else [self.data.dtype]

    def _check_types(self) -> None:
        for place, dtype in enumerate(self._dtypes()):
            is_too_wide = isinstance(dtype, np.dtype) and dtype.itemsize > _VALUE_BYTES
            if dtype.kind in _INTEGER_KINDS + "f" and not is_too_wide:
                continue
            wanted = "integers or floats of up to 64 bits"
            if self.is_frame:
                raise TypeError(
                    f"column {self.data.columns[place]!r} of `{self.name}` has the type {dtype}; "
                    f"convert it to {wanted}, or leave it out with `drop`"
                )
            raise TypeError(f"`{self.name}` has the type {dtype}; give an array of {wanted}")

    def _check_size(self, entries: int, limits: Limits) -> None:
        size = entries * _VALUE_BYTES
        if size > int(limits.memory):
            raise LimitError(
                f"`{self.name}` takes {size} bytes as float64, and the memory limit is "
                f"{limits.memory}; raise it with limits=Limits(memory=...)"
            )
        # The native module makes a copy of its own.
        _memory.check(f"reading `{self.name}`", 2 * size, "use a smaller table")

    def _check_exact(self, values: Values) -> None:
        """Refuses integers that `float64` may have rounded."""
        are_integers = [dtype.kind in "iu" for dtype in self._dtypes()]
        if not any(are_integers):
            return
        integers = values[:, are_integers] if self.is_frame else values
        if np.any(np.abs(integers) > LARGEST_INTEGER):
            raise OutOfBoundsError(
                f"`{self.name}` has an integer beyond ±(2^53 - 1); subtract an offset, or "
                "convert it to floats if rounding does no harm"
            )


def _from_list(rows: Sequence[Any]) -> Any:
    # The rows may be masked arrays.
    array = np.ma.asarray(rows)
    # numpy makes floats of integers that no one type holds. As objects, they are refused.
    if array.dtype == np.float64 and np.any(np.abs(array.data) > LARGEST_INTEGER):
        objects = np.asarray(rows, dtype=object)
        if any(isinstance(entry, int) and abs(entry) > LARGEST_INTEGER for entry in objects.flat):
            return objects
    return array


def _is_pandas(data: object) -> bool:
    # Only a program that has imported pandas can have its objects.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)
