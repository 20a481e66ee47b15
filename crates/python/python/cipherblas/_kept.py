"""Encrypted data that stays with the server, for any number of later plans."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from . import _checks, _memory, _native, _threads
from ._stored import Stored


class Kept(Stored):
    """A kept table, a message for a running total, a kept result or a partial sum.

    It describes itself, so `plan` takes it in place of a declaration. It prints as a summary.
    Wherever one is taken, a list of them is joined.
    """

    bad_rows: tuple[int, ...] = ()
    """The rows that encrypting skipped or clipped. They are not stored."""

    def __init__(self, native: _native.Kept, paths: tuple[Path, ...] = ()) -> None:
        self._native = _checks.instance("native", native, _native.Kept)
        self._facts = native.facts()
        # The files that hold exactly this data, if it was opened from any.
        self._paths = paths

    @classmethod
    def load(cls, path: _checks.FilePath) -> Kept:
        """Reads a file into memory, and refuses one that is damaged."""
        file = _checks.path("path", path)
        _memory.check(f"loading {file}", file.stat().st_size, "use `Kept.open`")
        return cls(_native.Kept.read(file, _threads.pool()))

    @classmethod
    def open(cls, path: _checks.FilePath) -> Kept:
        """Leaves the data in its file. Each block of rows is read and checked when it is used."""
        file = _checks.path("path", path)
        return cls(_native.Kept.open(file, _threads.pool()), (file,))

    @classmethod
    def from_bytes(cls, data: bytes) -> Kept:
        """Reads what `to_bytes` gave, with the checks of `load`. Appended parts are joined."""
        return cls(_native.Kept.read(_checks.stored(data), _threads.pool()))

    @classmethod
    def join(cls, parts: Iterable[Kept]) -> Kept:
        """All `parts`, one below the other. No data is copied."""
        checked = [_checks.instance("parts", part, Kept) for part in parts]
        paths = tuple(path for part in checked for path in part._paths)
        are_files = all(part._paths for part in checked)
        joined = _native.Kept.join([part._native for part in checked])
        return cls(joined, paths if are_files else ())

    def result(self, name: str) -> Kept:
        """The result of this name, if this holds the several results of one plan."""
        return Kept(self._native.result(name))

    def _write(self, path: Path | None) -> bytes:
        return self._native.write(path, _threads.pool())

    def __reduce__(self) -> tuple[Callable[[bytes], Kept], tuple[bytes]]:
        return Kept.from_bytes, (self.to_bytes(),)

    def __str__(self) -> str:
        return self._native.summary()

    def __repr__(self) -> str:
        return f"<Kept under key {self.key}, parts {self.parts}, rows {self.rows}>"

    @property
    def key(self) -> str:
        """The fingerprint of the key that it is under."""
        return self._facts["key"]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array that its parts make."""
        return tuple(self._native.declared()[0])

    @property
    def rows(self) -> int:
        """The rows in all its parts. A part that is no table counts as one."""
        return self._facts["rows"]

    @property
    def parts(self) -> int:
        """The number of uploads that it consists of."""
        return self._facts["parts"]

    @property
    def blocks(self) -> int:
        """Its blocks of rows, which processes can share."""
        return self._facts["blocks"]

    @property
    def multiplications_left(self) -> int:
        """How many multiplications in a row a later plan may have."""
        return self._facts["multiplications_left"]

    @property
    def terms(self) -> int | None:
        """The terms that it has, if it is a running total."""
        return self._facts["terms"]

    @property
    def is_partial_sum(self) -> bool:
        """Whether it is a sum over only some blocks of a table."""
        return self._facts["is_partial_sum"]


def kept_parts(value: object) -> list[Kept]:
    """The kept data that a `value` is or lists, or none."""
    parts: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
    return parts if all(isinstance(part, Kept) for part in parts) else []
