"""Encrypted operands and replies."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path

from . import _checks, _memory, _native, _threads
from ._plan import Plan
from ._stored import Stored


class Ciphertext(Stored):
    """An encrypted operand, or all that a server returns for one evaluation.

    A tall table has several row blocks, which each stage takes one at a time.
    """

    bad_rows: tuple[int, ...] = ()
    """The rows that encrypting skipped or clipped. They are not stored."""

    def __init__(self, plan: Plan, content: _native.RowBlock | bytes | Path, verify: bool = True):
        self._plan = _checks.instance("plan", plan, Plan)
        self._content = content
        self._tall: _native.TallFacts | None = None
        if not isinstance(content, _native.RowBlock):
            read = _native.read_ciphertext(plan._native, content, verify, _threads.pool())
            if isinstance(read, _native.RowBlock):
                self._content = read
            else:
                self._tall = read

    @classmethod
    def load(cls, plan: Plan, path: _checks.FilePath) -> Ciphertext:
        """Reads a file into memory, and refuses one that is damaged or of another plan."""
        file = _checks.path("path", path)
        _memory.check(f"loading {file}", file.stat().st_size, "use `Ciphertext.open`")
        opened = cls.open(plan, file)
        return opened if opened._tall is None else cls(plan, file.read_bytes())

    @classmethod
    def open(cls, plan: Plan, path: _checks.FilePath) -> Ciphertext:
        """Leaves a tall table in its file. Each row block is read and checked when it is used."""
        return cls(plan, _checks.path("path", path), verify=False)

    @classmethod
    def from_bytes(cls, plan: Plan, data: bytes) -> Ciphertext:
        """Reads what `to_bytes` gave, with the checks of `load`."""
        return cls(plan, _checks.stored(data))

    def _write(self, path: Path | None) -> bytes:
        content = self._content
        if isinstance(content, _native.RowBlock):
            return content.write(path, _threads.pool())
        if path is None:
            return content if isinstance(content, bytes) else content.read_bytes()
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            shutil.copyfile(content, path)
        return b""

    def __reduce__(self) -> tuple[Callable[[Plan, bytes], Ciphertext], tuple[Plan, bytes]]:
        return Ciphertext.from_bytes, (self._plan, self.to_bytes())

    def __repr__(self) -> str:
        what = "a result" if self.operand is None else f"`{self.operand}`"
        return f"<Ciphertext of {what}, shape {self.shape}, for plan {self._plan.fingerprint}>"

    @property
    def operand(self) -> str | None:
        """The name of the operand that it encrypts, or None for a reply."""
        return self._tall["operand"] if self._tall else self._block().operand()

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole table, even if this is a part of it."""
        return tuple(self._tall["shape"] if self._tall else self._block().shape())

    @property
    def blocks(self) -> int:
        """The number of row blocks in the whole table."""
        return self._tall["blocks"] if self._tall else 1

    def _block(self) -> _native.RowBlock:
        """The only row block of a table that is not tall."""
        return _checks.instance("content", self._content, _native.RowBlock)

    def _source(self) -> bytes | Path:
        """Where its stored form can be read."""
        return self.to_bytes() if isinstance(self._content, _native.RowBlock) else self._content

    def _span(self, index: int) -> bytes:
        """The stored form of one row block. A table that is not tall goes with every block."""
        if self._tall is None:
            return self.to_bytes()
        source = self._source()
        start, stop = self._tall["spans"][index]
        if isinstance(source, bytes):
            return source[start:stop]
        with source.open("rb") as file:
            file.seek(start)
            return file.read(stop - start)
