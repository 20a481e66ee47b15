"""Evaluates on a pool of Ray actors, which each prepare once and never get a secret key.

A `Pool` shares out the row blocks of a tall or kept table. An `Index` gives each worker one shard
of a search index. Both need the extra `ray`.
"""

from ._index import Index
from ._pool import Pool

__all__ = ["Index", "Pool"]
