"""The keywords that a `Pool` and an `Index` share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from .. import _checks, _threads
from .._plan import Plan
from .._reading import Columns, Reading
from .._server import accepted
from .._weights import Weights, gather


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """Those keywords of `Server` that workers take."""

    plain: Mapping[str, Any] | None = None
    public_plain: bool = False
    client_steps: bool = False
    hide_plain: bool = False
    columns: Columns = None
    drop: Columns = None
    by_position: bool = False
    vector: str | Iterable[str] = ()
    no_header: bool = False


def settle(plan: Plan, model: object, keywords: Mapping[str, Any]) -> tuple[Plan, Weights]:
    """The accepted plan and its plain operands, from `keywords` that are options or operands."""
    known = {field.name for field in fields(ServerOptions)}
    options = ServerOptions(**{name: own for name, own in keywords.items() if name in known})
    operands = {name: own for name, own in keywords.items() if name not in known}
    plan = accepted(plan, options.public_plain, options.client_steps, options.hide_plain)
    reading = Reading(options.columns, options.drop, options.by_position, options.vector)
    given = _checks.operands("plain", options.plain, operands)
    weights = gather(plan, model, given, reading, _threads.pool())
    if _checks.switch("no_header", options.no_header):
        weights = replace(weights, headers=[])
    return plan, weights
