"""Describes any file that cipherblas wrote."""

from dataclasses import dataclass

from . import _checks, _native, _threads
from ._limits import Limits, checked_limits


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """What a file says about itself. It holds nothing secret."""

    kind: str
    """One of "plan", "secret key", "public keys", "ciphertext", "prepared", "kept" and "other"."""
    version: int
    """The version of its format."""
    size: int
    """Its bytes."""
    plan: str
    """The fingerprint of the plan that it is, or that it belongs to."""
    key: str | None
    """The fingerprint of the key that it is, or that it is under."""
    operand: str | None
    """The name of an encrypted operand."""
    shape: list[int] | None
    """The shape of a ciphertext's whole table."""
    columns: list[str]
    """The column names that a ciphertext holds in the clear."""
    blocks: int | None
    """The row blocks in a ciphertext's whole table."""
    part: tuple[int, int] | None
    """The first of those blocks in this file, and the one after its last."""


def inspect(source: _checks.FilePath | bytes, *, limits: Limits | None = None) -> FileInfo:
    """Describes a file or its bytes, and verifies its checksums. It needs no plan and no key."""
    stored = source if isinstance(source, bytes) else _checks.path("source", source)
    return FileInfo(**_native.inspect(stored, checked_limits(limits), _threads.pool()))
