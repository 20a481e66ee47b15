"""Delivers what a stage produces, in memory or in the file that `output` names."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path

from . import _checks, _files, _memory
from ._ciphertext import Ciphertext
from ._kept import Kept
from ._plan import Plan

Encrypted = Ciphertext | Kept
Writer = Callable[[Path | None], bytes]
"""It writes a new file, or returns the bytes if it is given no path."""


class Output:
    """The keywords `output` and `force`."""

    def __init__(self, path: _checks.FilePath | None = None, force: bool = False) -> None:
        self.path = None if path is None else _checks.path("output", path)
        self._force = _checks.switch("force", force)

    def ciphertext(self, plan: Plan, write: Writer) -> Ciphertext:
        """The ciphertext that `write` stores."""
        return Ciphertext(plan, self._store(write), verify=False)

    def check_fits(self, what: str, size: int) -> None:
        """Refuses to hold `what` in memory, if there is no room for its `size` in bytes."""
        if self.path is None:
            # The bytes are held natively and by Python before they are loaded.
            _memory.check(what, 2 * size, "pass `output` to write it to a file")

    def kept(self, write: Writer) -> Kept:
        """The kept data that `write` stores."""
        stored = self._store(write)
        return Kept.from_bytes(stored) if isinstance(stored, bytes) else Kept.open(stored)

    def also_saved(self, ciphertext: Ciphertext) -> Ciphertext:
        """A ciphertext that is in memory already."""
        if self.path is not None:
            ciphertext.save(self.path, force=self._force)
        return ciphertext

    def _store(self, write: Writer) -> bytes | Path:
        if self.path is None:
            return write(None)
        with _files.staged(self.path, self._force) as draft:
            write(draft)
        return self.path


def appending(pieces: Iterable[bytes]) -> Writer:
    """The writer that stores these `pieces`, one after the other."""

    def write(path: Path | None) -> bytes:
        with io.BytesIO() if path is None else path.open("xb") as file:
            file.writelines(pieces)
            return file.getvalue() if isinstance(file, io.BytesIO) else b""

    return write
