"""Workers that each hold one shard of a search index."""

from collections.abc import Mapping
from typing import Any

from .. import _checks, _requests, _threads
from .._ciphertext import Ciphertext
from .._errors import InvalidError, UnsupportedError
from .._keys import PublicKeys
from .._outputs import Encrypted
from .._plan import Plan
from .._weights import Weights
from ._actors import MOST_WORKERS, Actors
from ._options import settle
from ._worker import Shared


class Index(Actors):
    """A search index in shards on Ray actors, as in `Index(plan, d=documents, shards=4)`.

    The plan needs a plain table whose rows each give their own part of the result, as `d` does in
    `q @ d.T`. Each worker prepares one run of those rows. The other arguments are those of `Pool`.

    Args:
        shards: The number of actors. The default fills the cluster's CPUs.
    """

    def __init__(
        self,
        plan: Plan,
        /,
        *,
        shards: int | None = None,
        threads: int = 1,
        address: str | None = None,
        timeout: float | None = None,
        actor_options: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        plan, weights = settle(plan, None, keywords)
        super().__init__(plan, timeout)
        index = plan._facts["index"]
        if index is None or plan.uses_kept_data:
            raise UnsupportedError(
                "the plan has no plain table whose rows each give their own part of the result, "
                "as `d` does in `q @ d.T`; use a Pool"
            )
        rows = _rows(weights, index["operands"], index["capacity"])
        most = min(rows, MOST_WORKERS)
        count = None if shards is None else _checks.whole("shards", shards, 1, most)
        threads = _threads.checked_count(threads)
        options = _checks.by_name("actor_options", actor_options)
        with self._starting(address) as cpus:
            count = count or min(most, max(1, cpus // threads))
            runs = [slice(rows * own // count, rows * (own + 1) // count) for own in range(count)]
            self._start(
                [_shard(weights, index["operands"], run) for run in runs], 1, threads, options
            )

    def eval(
        self,
        keys: PublicKeys,
        /,
        *,
        encrypted: Mapping[str, Any] | None = None,
        **operands: Encrypted,
    ) -> list[Ciphertext]:
        """Sends one request to every shard, and gives the replies for `Client.decrypt_shards`.

        Raises:
            WorkerError: If Ray cannot get a task done.
        """
        shared_keys = self._share_keys(keys)
        given = _checks.operands("encrypted", encrypted, operands)
        inputs = _requests.ciphertexts(self._plan, given)
        stored: list[list[bytes]] = [[] for _ in self._workers]
        for block in range(max(own.blocks for own in inputs)):
            for reply, piece in zip(
                stored, self._eval_block(shared_keys, inputs, block), strict=True
            ):
                reply.append(piece)
        return [Ciphertext(self._plan, b"".join(pieces), verify=False) for pieces in stored]

    def _eval_block(self, keys: Shared, inputs: list[Ciphertext], block: int) -> list[bytes]:
        spans = [self._share(own._span(block)).reference for own in inputs]
        return self._on_each(lambda worker, _: worker.submit("eval_block", keys, block, *spans))


def _rows(weights: Weights, names: list[str], capacity: int) -> int:
    """The rows of the index, whose tables have these `names`."""
    for name in names:
        if name not in weights.values or weights.values[name].ndim == 0:
            raise InvalidError(f"the plan needs the plain table `{name}`")
    rows, *others = {len(weights.values[name]) for name in names}
    # The plan's budgets for noise cover the replies of all shards together.
    if others or not 1 <= rows <= capacity:
        listed = " and ".join(f"`{name}`" for name in names)
        raise InvalidError(f"shape mismatch: {listed} must have one count of 1 to {capacity} rows")
    return rows


def _shard(weights: Weights, names: list[str], rows: slice) -> Weights:
    values = {name: own[rows] if name in names else own for name, own in weights.values.items()}
    return Weights(values, headers=[])
