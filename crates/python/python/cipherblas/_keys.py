"""The keys that a client gives to others."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from . import _checks, _native, _threads
from ._plan import Plan
from ._stored import Stored


class PublicKeys(Stored):
    """What a server needs from a client. They hold nothing secret, and belong to one plan."""

    def __init__(self, plan: Plan, native: _native.PublicKeys) -> None:
        self._plan = plan
        self._native = _checks.instance("native", native, _native.PublicKeys)

    @classmethod
    def load(cls, plan: Plan, path: _checks.FilePath) -> PublicKeys:
        """Reads a file of keys, and refuses one that is damaged or of another plan."""
        return cls._read(plan, _checks.path("path", path))

    @classmethod
    def from_bytes(cls, plan: Plan, data: bytes) -> PublicKeys:
        """Reads what `to_bytes` gave, with the checks of `load`."""
        return cls._read(plan, _checks.stored(data))

    @classmethod
    def _read(cls, plan: Plan, source: bytes | Path) -> PublicKeys:
        _checks.instance("plan", plan, Plan)
        return cls(plan, _native.PublicKeys.read(plan._native, source, _threads.pool()))

    def _write(self, path: Path | None) -> bytes:
        return self._native.write(path, _threads.pool())

    def __reduce__(self) -> tuple[Callable[[Plan, bytes], PublicKeys], tuple[Plan, bytes]]:
        return PublicKeys.from_bytes, (self._plan, self.to_bytes())

    def __repr__(self) -> str:
        return f"<PublicKeys {self.fingerprint} for plan {self._plan.fingerprint}>"

    @property
    def fingerprint(self) -> str:
        """The name of the client's key. It catches mistakes, but anyone can copy it."""
        return self._native.fingerprint()
