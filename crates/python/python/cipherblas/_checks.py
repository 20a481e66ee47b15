"""Checks of arguments. Each takes the keyword for its message, and returns the value to use."""

import math
import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import _native
from ._errors import InvalidError

T = TypeVar("T")
FilePath = str | os.PathLike[str]
LARGEST_COUNT = 2**64 - 1


def wrong_type(keyword: str, wanted: str, value: object) -> TypeError:
    """The refusal of a `value`. It names only the type, since the value may be secret."""
    return TypeError(f"`{keyword}` takes {wanted}, not {type(value).__name__}")


def instance(keyword: str, value: object, wanted: type[T]) -> T:
    """An instance of a class."""
    if not isinstance(value, wanted):
        raise wrong_type(keyword, wanted.__name__, value)
    return value


def switch(keyword: str, value: object) -> bool:
    """True or False. Nothing else counts, since the text "no" would waive a protection."""
    if not isinstance(value, bool | np.bool_):
        raise wrong_type(keyword, "True or False", value)
    return bool(value)


def number(keyword: str, value: object) -> float:
    """A finite number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(keyword, "a number", value)
    # Python's integers can be too large for a float.
    is_huge = isinstance(value, int) and abs(value) > sys.float_info.max
    if is_huge or not math.isfinite(value):
        raise InvalidError(f"`{keyword}` takes a finite number")
    return float(value)


def positive(keyword: str, value: object) -> float:
    """A finite number above 0."""
    checked = number(keyword, value)
    if checked <= 0:
        raise InvalidError(f"`{keyword}` takes a positive number")
    return checked


def optional_positive(keyword: str, value: object) -> float | None:
    """A finite number above 0, or None."""
    return None if value is None else positive(keyword, value)


def whole(keyword: str, value: object, least: int = 0, most: int = LARGEST_COUNT) -> int:
    """An integer from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(keyword, "an integer", value)
    if not least <= int(value) <= most:
        raise InvalidError(f"`{keyword}` takes an integer from {least} to {most}")
    return int(value)


def size(keyword: str, value: object) -> int:
    """A number of bytes, which may be written as text such as "500kB"."""
    if not isinstance(value, str):
        return whole(keyword, value)
    parsed = _native.parse_size(value)
    if parsed is None:
        raise InvalidError(f'`{keyword}` takes a number of bytes, such as "500kB" or "2GiB"')
    return parsed


def choice(keyword: str, value: object, choices: tuple[T, ...]) -> T:
    """One of the `choices`."""
    if not isinstance(value, str | numbers.Integral) or value not in choices:
        raise InvalidError(f"`{keyword}` takes one of {', '.join(map(repr, choices))}")
    return choices[choices.index(value)]


def names(keyword: str, value: object) -> list[str]:
    """Names in a definite order. One name may stand alone."""
    if isinstance(value, str):
        return [value]
    if not isinstance(value, Iterable) or isinstance(value, set | frozenset | bytes):
        raise wrong_type(keyword, "a list of names", value)
    return [str(name) for name in value]


def by_name(keyword: str, value: object) -> dict[str, Any]:
    """A mapping from names. None is an empty one."""
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise wrong_type(keyword, "a dictionary with names as its keys", value)
    return dict(value)


def operands(keyword: str, mapping: object, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The operands that are given in a `mapping`, and those that are given as `keywords`."""
    given = by_name(keyword, mapping)
    for name in given.keys() & keywords.keys():
        raise InvalidError(f"`{name}` is given twice")
    return given | dict(keywords)


def path(keyword: str, value: object) -> Path:
    """An absolute path, which keeps its meaning if the working directory changes."""
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(keyword, "a path", value)
    return Path(value).absolute()


def stored(value: object) -> bytes:
    """The bytes of a stored object, which nobody can change while they are read."""
    if not isinstance(value, bytes | bytearray | memoryview):
        raise wrong_type("data", "bytes", value)
    return bytes(value)
