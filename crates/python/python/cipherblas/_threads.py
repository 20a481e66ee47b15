"""The pools of threads that native work runs on."""

import functools

from . import _checks, _native

_MOST_THREADS = 1024


def pool(threads: int | None = None) -> _native.Threads:
    """The pool with this many threads, or with one for each core."""
    return _shared(0 if threads is None else checked_count(threads))


def checked_count(threads: object) -> int:
    """The keyword `threads`."""
    return _checks.whole("threads", threads, 1, _MOST_THREADS)


@functools.lru_cache(maxsize=4)
def _shared(count: int) -> _native.Threads:
    return _native.Threads(count)
