"""Workers that share out the row blocks of one table."""

import secrets
from collections.abc import Mapping
from typing import Any

from .. import _checks, _native, _requests, _threads
from .._ciphertext import Ciphertext
from .._errors import InvalidError, UnsupportedError
from .._kept import Kept
from .._keys import PublicKeys
from .._outputs import Encrypted, Output, appending
from .._plan import Plan
from .._requests import Portion
from .._warnings import CostWarning, warn
from ._actors import MOST_WORKERS, Actors
from ._options import settle
from ._worker import Handle, KeptSource, Shared

KeptOperands = list[tuple[str, KeptSource]]


class Pool(Actors):
    """A `Server` whose row blocks go to Ray actors, as in `Pool(plan, w=w, workers=2)`.

    Each worker prepares all plain operands once. If one dies, Ray restarts it and repeats its
    tasks. Use it in a `with` block, or call `close`.

    Args:
        model: The model that the plan was made from, as for `Server`.
        workers: The number of actors. The default fills the cluster's CPUs.
        threads: The threads of each.
        address: The cluster to join. The default is the Ray that this process uses already, or
            else a new one on loopback.
        timeout: Give up if no task finishes for this many seconds.
        actor_options: Ray's options for each actor, such as `num_cpus` or `memory`.
        keywords: The plain operands, and the options of `Server` but for its files.
    """

    def __init__(
        self,
        plan: Plan,
        model: object = None,
        /,
        *,
        workers: int | None = None,
        threads: int = 1,
        address: str | None = None,
        timeout: float | None = None,
        actor_options: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        plan, weights = settle(plan, model, keywords)
        super().__init__(plan, timeout)
        count = None if workers is None else _checks.whole("workers", workers, 1, MOST_WORKERS)
        threads = _threads.checked_count(threads)
        options = _checks.by_name("actor_options", actor_options)
        with self._starting(address) as cpus:
            self._start([weights], count or max(1, cpus // threads), threads, options)

    def eval(
        self,
        keys: PublicKeys,
        /,
        *,
        encrypted: Mapping[str, Any] | None = None,
        shared_files: bool = False,
        output: _checks.FilePath | None = None,
        force: bool = False,
        **operands: Encrypted | list[Any],
    ) -> Encrypted:
        """Gives what `Server.eval` does. Partial sums of a kept table are added up.

        A worker gets only its own blocks of a `Ciphertext`. With `Ciphertext.open` and `output`,
        no process holds the whole table.

        Args:
            shared_files: Every node has the files of `Kept.open` under the same paths, so a worker
                reads only its own blocks. Otherwise each is sent all the kept data.

        Raises:
            WorkerError: If Ray cannot get a task done.
        """
        given = _checks.operands("encrypted", encrypted, operands)
        _checks.switch("shared_files", shared_files)
        destination = Output(output, force)
        shared_keys = self._share_keys(keys)
        if self._plan.uses_kept_data:
            kept = _requests.kept(self._plan, given)
            return self._eval_kept(shared_keys, kept, shared_files, destination)
        inputs = _requests.ciphertexts(self._plan, given)
        return self._eval_blocks(shared_keys, inputs, destination)

    def _eval_blocks(self, keys: Shared, inputs: list[Ciphertext], output: Output) -> Ciphertext:
        plan = self._plan
        output.check_fits("the reply", _requests.reply_size(plan, inputs))
        tall = [own for own in inputs if own.blocks > 1]
        # Ray puts the value in place of a reference that is an argument by itself.
        whole = [self._share(own.to_bytes()).reference for own in inputs if own.blocks == 1]

        def submit(worker: Handle, index: int) -> Any:
            spans = [own._span(index) for own in tall]
            return worker.submit("eval_block", keys, index, *whole, *spans)

        count = max(own.blocks for own in inputs)
        return output.ciphertext(plan, appending(self._on_any(submit, count)))

    def _eval_kept(
        self, keys: Shared, kept: list[tuple[str, Kept]], shared_files: bool, output: Output
    ) -> Encrypted:
        plan = self._plan
        operands: KeptOperands = []
        blocks = dict.fromkeys((name for name, _ in kept), 0)
        for name, part in kept:
            if shared_files and not part._paths:
                raise InvalidError(f"`shared_files` needs `{name}` from `Kept.open`")
            operands.append((name, part._paths if shared_files else self._share(part.to_bytes())))
            blocks[name] += part.blocks

        is_summed = plan._facts["sums_kept_rows"]
        has_blocks = plan._facts["terms"] is None and (is_summed or not plan.keeps_results)
        is_finishing = any(part.is_partial_sum for _, part in kept)
        total = max(blocks.values(), default=1)
        if has_blocks and not is_finishing and min(total, self.workers) > 1:
            try:
                parts = self._eval_portions(keys, operands, total)
            except UnsupportedError as refusal:
                warn(CostWarning, [f"one worker evaluates all blocks, because {refusal}"])
            else:
                if not is_summed:
                    threads = _threads.pool()
                    return output.ciphertext(
                        plan, lambda path: _native.join_parts(plan._native, parts, path, threads)
                    )
                table = max(blocks, key=blocks.__getitem__)
                operands = [(name, source) for name, source in operands if name != table]
                operands += [(table, self._share(part)) for part in parts]

        write = appending(
            self._on_any(lambda worker, _: worker.submit("eval_kept", keys, operands, None), 1)
        )
        return output.kept(write) if plan.keeps_results else output.ciphertext(plan, write)

    def _eval_portions(self, keys: Shared, operands: KeptOperands, total: int) -> list[bytes]:
        """The parts or the partial sums for equal shares of a `total` of kept blocks."""
        count = min(total, self.workers)
        parts_key = secrets.token_bytes(32)

        def submit(worker: Handle, index: int) -> Any:
            portion = Portion(total * index // count, total * (index + 1) // count, parts_key)
            return worker.submit("eval_kept", keys, operands, portion)

        return list(self._on_any(submit, count))
