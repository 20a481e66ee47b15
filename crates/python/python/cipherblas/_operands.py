"""Declarations: what a plan may assume about an operand whose data it does not see."""

from collections.abc import Iterable
from dataclasses import dataclass

from . import _checks
from ._errors import InvalidError
from ._tables import LARGEST_INTEGER

Shape = int | Iterable[int]


@dataclass(frozen=True, kw_only=True)
class Operand:
    """The public bounds of an operand. `real`, `integer` and `any_size` make one."""

    shape: tuple[int, ...]
    range: tuple[float, float] | None = None
    is_integer: bool = False
    norm: float | None = None
    spectral: float | None = None
    norm1: float | None = None
    limits: tuple[float, ...] | None = None
    row_limits: tuple[float, ...] | None = None
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        lengths = self.shape if isinstance(self.shape, Iterable) else [self.shape]
        checked: dict[str, object] = {
            "shape": tuple(_checks.whole("shape", length) for length in lengths),
            "names": tuple(_checks.names("names", self.names)),
        }
        if self.range is not None:
            checked["range"] = tuple(self._checked_end(end) for end in self.range)
        for keyword in ("norm", "spectral", "norm1"):
            if (norm := getattr(self, keyword)) is not None:
                checked[keyword] = _checks.number(keyword, norm)
        for keyword in ("limits", "row_limits"):
            if (limits := getattr(self, keyword)) is not None:
                checked[keyword] = tuple(_checks.number(keyword, limit) for limit in limits)
        for keyword, value in checked.items():
            object.__setattr__(self, keyword, value)

    def _checked_end(self, end: float) -> float:
        if self.is_integer:
            return _checks.whole("range", end, -LARGEST_INTEGER, LARGEST_INTEGER)
        return _checks.number("range", end)


def real(
    shape: Shape,
    low: float,
    high: float,
    *,
    norm: float | None = None,
    spectral: float | None = None,
    norm1: float | None = None,
    limits: Iterable[float] | None = None,
    row_limits: Iterable[float] | None = None,
    names: Iterable[str] = (),
) -> Operand:
    """Declares reals of this shape, from `low` to `high`. All of it becomes public.

    Args:
        norm: The largest 2-norm of each vector that a product sums over, such as the rows of `x`
            in `x @ w`. It is worth about five bits of precision.
        spectral: The largest spectral norm of a matrix.
        norm1: The largest sum of the magnitudes in a column of a matrix.
        limits: The largest magnitude in each column.
        row_limits: The largest magnitude in each row.
        names: The names of the columns. A frame is then read by them, in any order.
    """
    return Operand(
        shape=_as_tuple(shape),
        range=(low, high),
        norm=norm,
        spectral=spectral,
        norm1=norm1,
        limits=_in_order("limits", limits),
        row_limits=_in_order("row_limits", row_limits),
        names=tuple(_checks.names("names", names)),
    )


def integer(
    shape: Shape,
    low: int,
    high: int,
    *,
    norm: float | None = None,
    spectral: float | None = None,
    norm1: float | None = None,
    limits: Iterable[float] | None = None,
    row_limits: Iterable[float] | None = None,
    names: Iterable[str] = (),
) -> Operand:
    """Declares integers of this shape, from `low` to `high`. The keywords are those of `real`."""
    return Operand(
        shape=_as_tuple(shape),
        range=(low, high),
        is_integer=True,
        norm=norm,
        spectral=spectral,
        norm1=norm1,
        limits=_in_order("limits", limits),
        row_limits=_in_order("row_limits", row_limits),
        names=tuple(_checks.names("names", names)),
    )


def any_size(shape: Shape, *, names: Iterable[str] = ()) -> Operand:
    """Declares a secret table whose rows may have any size, so that it needs no range.

    The tolerance is then relative to each row's norm.
    """
    return Operand(shape=_as_tuple(shape), names=tuple(_checks.names("names", names)))


def _as_tuple(shape: Shape) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, Iterable) else (shape,)


def _in_order(keyword: str, limits: Iterable[float] | None) -> tuple[float, ...] | None:
    if hasattr(limits, "keys"):
        raise InvalidError(
            f"`{keyword}` goes by position, so give a list; `column_limits` in `plan` goes by name"
        )
    return None if limits is None else tuple(limits)
