"""Writes files whole or not at all, and never over a secret key by mistake."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import _checks, _native
from ._errors import Error

_MAGIC = b"CIPHBLAS"


@contextlib.contextmanager
def staged(
    path: _checks.FilePath, force: bool, *, is_private: bool = False, is_secret_key: bool = False
) -> Iterator[Path]:
    """Gives a name to create, and moves that file to `path` if no exception is raised.

    On Unix, only its owner can read a private file.
    """
    target = Path(os.path.realpath(_checks.path("path", path)))
    _check_replaceable(target, _checks.switch("force", force), is_secret_key)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent}")
    with tempfile.TemporaryDirectory(prefix=".cipherblas-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if is_private:
            draft.chmod(0o600)
        # Another process may have made the file meanwhile.
        _check_replaceable(target, force, is_secret_key)
        draft.replace(target)


def _check_replaceable(target: Path, force: bool, is_secret_key: bool) -> None:
    if not target.exists():
        return
    if not target.is_file():
        raise FileExistsError(f"{target} is not a regular file; choose another path")
    if not is_secret_key and _may_be_secret_key(target):
        raise FileExistsError(
            f"{target} may hold a secret key, which would be lost; choose another path"
        )
    if not force and target.stat().st_size > 0:
        raise FileExistsError(f"{target} exists; pass force=True to replace it")


def _may_be_secret_key(file: Path) -> bool:
    try:
        return _native.file_kind(file) == "secret key"
    except Error:
        # A key's header may be damaged, or be of a later release.
        with file.open("rb", buffering=0) as stream:
            start = stream.read(len(_MAGIC))
        matching = sum(found == wanted for found, wanted in zip(start, _MAGIC, strict=False))
        return matching > len(_MAGIC) // 2
