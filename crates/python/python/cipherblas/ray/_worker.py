"""The actor. All that it is sent is public, encrypted, or one of the server's plain operands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _extras, _headers, _native, _threads
from .._kept import Kept
from .._keys import PublicKeys
from .._plan import Plan
from .._requests import Portion
from .._server import accepted, prepare
from .._weights import Weights


@dataclass(frozen=True)
class Shared:
    """A value in Ray's object store. Ray leaves it there until a worker asks for it."""

    reference: Any

    def get(self) -> Any:
        """Fetches the value."""
        return _extras.require("ray", "ray").get(self.reference)


KeptSource = Shared | tuple[Path, ...]
"""The bytes of kept data, or the files that have them on every node."""


@dataclass(frozen=True, repr=False)
class Setup:
    """What a worker prepares from."""

    plan: Plan
    weights: Weights


class Worker:
    """Prepares its plain operands once, and evaluates what it is given.

    Each task names the shared `Setup`, so a worker that Ray has restarted prepares again by itself.
    """

    def __init__(self, threads: int) -> None:
        self._threads = _threads.pool(threads)
        self._prepared: tuple[Plan, _native.Server] | None = None
        self._last_keys: tuple[Shared, PublicKeys] | None = None

    def prepare(self, setup: Shared) -> None:
        """Prepares now, so that a refusal comes before any evaluation."""
        self._server(setup)

    def eval_block(self, setup: Shared, keys: Shared, index: int, *spans: bytes) -> bytes:
        """The stored reply to one row block, from its span of each operand."""
        plan, server = self._server(setup)
        return server.eval_span(self._keys(plan, keys), index, spans, self._threads)

    def eval_kept(
        self,
        setup: Shared,
        keys: Shared,
        operands: list[tuple[str, KeptSource]],
        portion: Portion | None,
    ) -> bytes:
        """What `Server.eval` stores for kept operands."""
        plan, server = self._server(setup)
        parts = [(name, _opened(source)._native) for name, source in operands]
        return server.eval_kept(self._keys(plan, keys), parts, portion, None, self._threads)

    def _server(self, shared: Shared) -> tuple[Plan, _native.Server]:
        if self._prepared is None:
            setup: Setup = shared.get()
            # The driver has accepted the plan.
            plan = accepted(setup.plan, public_plain=True, client_steps=True, hide_plain=False)
            server = prepare(plan, setup.weights, self._threads)
            self._prepared = plan, server.with_names(_headers.agreed(setup.weights.headers))
        return self._prepared

    def _keys(self, plan: Plan, shared: Shared) -> _native.PublicKeys:
        """The keys, which are loaded once for all blocks of an evaluation."""
        if self._last_keys is None or self._last_keys[0] != shared:
            self._last_keys = shared, PublicKeys.from_bytes(plan, shared.get())
        return self._last_keys[1]._native


@dataclass(frozen=True)
class Handle:
    """The driver's hold on one worker."""

    actor: Any
    setup: Shared

    def submit(self, method: str, *arguments: object) -> Any:
        """Starts a `method` of the worker, and gives Ray's reference to its outcome."""
        return getattr(self.actor, method).remote(self.setup, *arguments)


def _opened(source: KeptSource) -> Kept:
    if isinstance(source, Shared):
        return Kept.from_bytes(source.get())
    return Kept.join(Kept.open(path) for path in source)
