"""Refuses work that cannot fit in memory, since the system would end the interpreter for it."""

import contextlib
import mmap
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ._errors import LimitError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
PLAN_FOR_LESS = "plan again with `max_memory`, or for smaller operands"


def check(task: str, estimate: int, remedy: str = PLAN_FOR_LESS) -> None:
    """Refuses a `task` that needs an `estimate` of more bytes than this process can get."""
    room = min(_rooms(), default=estimate)
    if estimate > room:
        raise LimitError(
            f"{task} needs an estimated {estimate / 1e9:.3g} GB of memory, but this process has "
            f"room for {max(room, 0) / 1e9:.3g} GB; {remedy}"
        )


def _rooms() -> Iterator[int]:
    """The bytes that are left under each ceiling that the system tells of."""
    if sys.platform == "win32":
        return
    import resource

    mapped, private = _usage()
    yield os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE - private
    for file in _CONTAINER_LIMITS:
        # A container with no limit has the word "max" there.
        with contextlib.suppress(OSError, ValueError):
            yield int(Path(file).read_text()) - private
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        yield address_space - mapped


def _usage() -> tuple[int, int]:
    """The bytes that this process has mapped, and those in memory that no file backs."""
    try:
        mapped, resident, shared = map(int, Path("/proc/self/statm").read_text().split()[:3])
    except OSError:
        return 0, 0
    return mapped * mmap.PAGESIZE, (resident - shared) * mmap.PAGESIZE
