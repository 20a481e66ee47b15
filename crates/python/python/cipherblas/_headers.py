"""The names of a result's columns, from tables whose names the plan lacks."""

import itertools

from . import _native
from ._errors import InvalidError

Header = tuple[str, list[str]]
"""An operand's name, and the names of its columns."""


def are_equal(one: list[str], other: list[str]) -> bool:
    """Whether two lists have the same names in the same order."""
    return _native.comparable(one) == _native.comparable(other)


def agreed(headers: list[Header]) -> list[str]:
    """The names that all `headers` have, or none if they disagree."""
    lists = [names for _, names in headers]
    return lists[0] if lists and all(are_equal(lists[0], names) for names in lists) else []


def check_order(headers: list[Header]) -> None:
    """Refuses axes that meet by position, although they have the same names at other places."""
    for (one, names), (other, other_names) in itertools.combinations(headers, 2):
        if _native.overlap(names, other_names) and not are_equal(names, other_names):
            raise InvalidError(
                f"`{one}` and `{other}` share names, but not place by place, and the plan has none "
                "to match them by; plan again with `names`, or pass by_position=True if this order "
                "is meant"
            )
