"""The keywords of `plan` and `run`, and their checks."""

import difflib
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict, get_args

from . import _checks, _threads
from ._encryption import BadRows, checked_policy
from ._errors import InvalidError
from ._limits import Limits, checked_limits
from ._plan import SECURITY_LEVELS
from ._reading import Columns, Reading

Scheme = Literal["ckks", "bfv", "ristretto", "p256", "paillier", "any"]
Method = Literal[
    "blas",
    "diagonal",
    "bicyclic",
    "tensor",
    "network",
    "schoolbook",
    "strassen",
    "cussen",
    "bos-coster",
    "table",
]


class RunOptions(TypedDict, total=False):
    """The options that `run` and `plan` share. `plan` describes them."""

    tolerance: float | None
    exact: bool
    relative_tolerance: float | None
    measured_tolerance: float | None
    sample: Mapping[str, Any] | None
    security: int
    least: Literal["time", "traffic"] | None
    requests: int | None
    max_keys: int | str | None
    max_memory: int | str | None
    scheme: Scheme | None
    method: Method | None
    public_encryption: bool
    public_plain: bool
    private_result: bool
    client_steps: bool
    hide_plain: bool
    share_result: bool
    explain: bool
    any_size: str | None
    margin: float
    column_limits: Mapping[str, Any] | None
    bad_rows: BadRows
    columns: Columns
    drop: Columns
    by_position: bool
    vector: str | Iterable[str]
    limits: Limits | None
    threads: int | None


class PlanOptions(RunOptions, total=False):
    """The options of `plan`."""

    public_bounds: bool
    keep: int | Literal["unlimited"] | None
    terms: int | None


def _depth(keyword: str, value: object) -> int | str:
    """A number of multiplications, or "unlimited"."""
    if not isinstance(value, str):
        return _checks.whole(keyword, value, most=2**32 - 1)
    if value != "unlimited":
        raise InvalidError(f'`{keyword}` takes a number of multiplications, or "unlimited"')
    return value


_FOR_PLANNER: dict[str, Callable[[str, Any], object]] = {
    "tolerance": _checks.positive,
    "relative_tolerance": _checks.positive,
    "measured_tolerance": _checks.positive,
    "exact": _checks.switch,
    "security": functools.partial(_checks.choice, choices=SECURITY_LEVELS),
    "least": functools.partial(_checks.choice, choices=("time", "traffic")),
    "requests": functools.partial(_checks.whole, least=1),
    "max_keys": _checks.size,
    "max_memory": _checks.size,
    "scheme": functools.partial(_checks.choice, choices=get_args(Scheme)),
    "method": functools.partial(_checks.choice, choices=get_args(Method)),
    "keep": _depth,
    "terms": functools.partial(_checks.whole, least=1),
    "public_encryption": _checks.switch,
    "public_bounds": _checks.switch,
    "public_plain": _checks.switch,
    "private_result": _checks.switch,
    "client_steps": _checks.switch,
    "hide_plain": _checks.switch,
    "share_result": _checks.switch,
}

_EXCLUSIVE = (
    ("tolerance", "exact", "relative_tolerance", "measured_tolerance"),
    ("public_plain", "hide_plain"),
    ("private_result", "share_result"),
)


class Options:
    """Checked keywords. One that is None counts as not given."""

    def __init__(self, keywords: Mapping[str, Any], known: Iterable[str]) -> None:
        _check_known(keywords, list(known))
        given = {name: value for name, value in keywords.items() if value is not None}
        self.for_planner = _planner_options(given)
        self.explain = _checks.switch("explain", given.get("explain", False))
        self.sample = _checks.by_name("sample", given.get("sample"))
        self.column_limits = _checks.by_name("column_limits", given.get("column_limits"))
        self.any_size = _checks.instance("any_size", given.get("any_size", ""), str)
        self.margin = _checks.number("margin", given.get("margin", 0))
        if self.margin < 0:
            raise InvalidError("`margin` takes a share from 0 up")
        self.bad_rows = checked_policy(given.get("bad_rows", "refuse"))
        self.reading = Reading(
            given.get("columns"),
            given.get("drop"),
            given.get("by_position", False),
            given.get("vector", ()),
        )
        self.limits = checked_limits(given.get("limits"))
        self.thread_count: int | None = given.get("threads")
        self.threads = _threads.pool(self.thread_count)


def _check_known(keywords: Iterable[str], known: list[str]) -> None:
    for name in keywords:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"; the nearest is `{nearest[0]}`" if nearest else ""
            raise TypeError(
                f"there is no option `{name}`{hint}. Operands go in `encrypted` and `plain`"
            )


def _planner_options(given: Mapping[str, Any]) -> dict[str, object]:
    """The options that the native planner takes. A switch is among them only if it is on."""
    checked = {
        name: check(name, given[name]) for name, check in _FOR_PLANNER.items() if name in given
    }
    options = {name: value for name, value in checked.items() if value is not False}
    for group in _EXCLUSIVE:
        chosen = [f"`{name}`" for name in group if name in options]
        if len(chosen) > 1:
            raise InvalidError(f"give only one of {' and '.join(chosen)}")
    return options
