"""The package's warnings, which point at the caller's own line."""

import inspect
import os
import warnings
from collections.abc import Iterable, Sequence

from ._wording import with_keywords

_PACKAGE = os.path.dirname(__file__) + os.sep
_MOST_LISTED = 20


class CipherblasWarning(UserWarning):
    """A cost or a hint. The result is within the bound that is reported."""


class CostWarning(CipherblasWarning):
    """The job could be much cheaper, under another limit or with the planned number of rows."""


class AccuracyWarning(CipherblasWarning):
    """A result is smaller than its bound, has a wide bound, or has an uncertain class."""


class BadRowsWarning(CipherblasWarning):
    """Rows were skipped or clipped, as `bad_rows` allowed."""


def warn(category: type[CipherblasWarning], messages: Iterable[str]) -> None:
    """Issues each of the `messages`."""
    for message in messages:
        level = 1
        frame = inspect.currentframe()
        while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
            frame = frame.f_back
            level += 1
        warnings.warn(with_keywords(message), category, stacklevel=level)


def listed_rows(rows: Sequence[int]) -> str:
    """The first few of some rows, for a message."""
    shown = ", ".join(map(str, rows[:_MOST_LISTED]))
    if len(rows) > _MOST_LISTED:
        shown += f" and {len(rows) - _MOST_LISTED} more"
    noun = "row" if len(rows) == 1 else "rows"
    return f"{noun} {shown} (counting from 0)"
