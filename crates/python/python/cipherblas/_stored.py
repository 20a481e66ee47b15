"""What all objects that have a file share."""

from abc import ABC, abstractmethod
from pathlib import Path

from . import _checks, _files


class Stored(ABC):
    """An object that holds no secret. Its bytes are the file that the program reads and writes."""

    @abstractmethod
    def _write(self, path: Path | None) -> bytes:
        """Writes a new file, or returns the bytes if there is no path."""

    def to_bytes(self) -> bytes:
        """The content of its file."""
        return self._write(None)

    def save(self, path: _checks.FilePath, *, force: bool = False) -> None:
        """Writes its file, whole or not at all.

        An existing file is replaced only with `force`, and a secret key never is.
        """
        with _files.staged(path, force) as draft:
            self._write(draft)
