"""A group of workers on Ray, which schedules them, restarts them and retries their tasks."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn, Self

from .. import _checks
from .._errors import Error, InvalidError, MismatchError, WorkerError
from .._keys import PublicKeys
from .._plan import Plan
from .._weights import Weights
from ._cluster import CONNECTION
from ._worker import Handle, Setup, Shared, Worker

Submit = Callable[[Handle, int], Any]
"""It gives a worker the task with some index, and returns Ray's reference to the outcome."""

MOST_WORKERS = 65536
_ACTOR_OPTIONS = {"max_restarts": -1, "max_task_retries": 3}
# With a second task in its queue, a worker does not wait for the driver.
_TASKS_PER_WORKER = 2
# This many finished tasks for each worker may wait in memory for an earlier one.
_WAITING_PER_WORKER = 8


class Actors:
    """What a `Pool` and an `Index` share."""

    def __init__(self, plan: Plan, timeout: float | None) -> None:
        self._plan = plan
        self._timeout = _checks.optional_positive("timeout", timeout)
        self._ray: Any = None
        self._workers: list[Handle] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("workers hold the plain operands, and are never pickled or copied")

    @property
    def workers(self) -> int:
        """The number of workers. It is 0 once they are closed."""
        return len(self._workers)

    def close(self) -> None:
        """Ends the workers, and a local Ray that nothing else here uses."""
        if self._ray is None:
            return
        if self._ray.is_initialized():
            for worker in self._workers:
                self._ray.kill(worker.actor)
        self._workers = []
        self._ray = None
        CONNECTION.release()

    @contextlib.contextmanager
    def _starting(self, address: str | None) -> Iterator[int]:
        """Connects, and gives the cluster's CPUs. It closes everything if starting fails."""
        self._ray = CONNECTION.acquire(address)
        try:
            cpus = int(self._ray.cluster_resources().get("CPU", 0))
            if cpus == 0:
                raise WorkerError("the Ray cluster has no CPU for a worker")
            yield cpus
        except BaseException:
            self.close()
            raise

    def _start(
        self, weights: list[Weights], copies: int, threads: int, options: Mapping[str, Any]
    ) -> None:
        """Starts this many `copies` of a worker for each set of `weights`, and has them prepare."""
        actor_class = self._ray.remote(Worker)
        placements = self._placements()
        for own in weights:
            setup = self._share(Setup(self._plan, own))
            for placement in itertools.islice(placements, copies):
                settings = {**_ACTOR_OPTIONS, "scheduling_strategy": placement, **options}
                self._workers.append(Handle(actor_class.options(**settings).remote(threads), setup))
        self._on_each(lambda worker, _: worker.submit("prepare"))

    def _placements(self) -> Iterator[Any]:
        """A preferred node for each further worker, in proportion to the nodes' CPUs.

        Ray's own spreading counts only reserved CPUs. A worker reserves none, so that it can move
        to a full node when its own is lost.
        """
        nodes = [
            node for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")
        ]
        cpus = {node["NodeID"]: node["Resources"]["CPU"] for node in nodes}
        workers = dict.fromkeys(cpus, 0)
        strategies = self._ray.util.scheduling_strategies
        while True:
            node = min(cpus, key=lambda own: (workers[own] + 1) / cpus[own])
            workers[node] += 1
            yield strategies.NodeAffinitySchedulingStrategy(node, soft=True)

    def _share(self, value: object) -> Shared:
        return Shared(self._ray.put(value))

    def _share_keys(self, keys: PublicKeys) -> Shared:
        """Puts a client's public keys into the object store. Every evaluation starts with this."""
        if not self._workers:
            raise InvalidError("the workers have been closed")
        if _checks.instance("keys", keys, PublicKeys)._plan != self._plan:
            raise MismatchError("the public keys are for another plan")
        return self._share(keys.to_bytes())

    def _on_each(self, submit: Submit) -> list[Any]:
        """The outcomes of one task on each worker."""
        with self._typed_errors():
            tasks = list(map(submit, self._workers, itertools.count()))
            return list(self._ray.get(tasks, timeout=self._timeout))

    def _on_any(self, submit: Submit, count: int) -> Iterator[bytes]:
        """The outcomes of `count` tasks in order, each from whichever worker is free."""
        free = self._workers * _TASKS_PER_WORKER
        running: dict[Any, tuple[int, Handle]] = {}
        finished: dict[int, bytes] = {}
        submitted = 0
        with self._typed_errors():
            for wanted in range(count):
                end = min(count, wanted + _WAITING_PER_WORKER * self.workers)
                while wanted not in finished:
                    while free and submitted < end:
                        worker = free.pop(0)
                        running[submit(worker, submitted)] = submitted, worker
                        submitted += 1
                    ready, _ = self._ray.wait(list(running), timeout=self._timeout)
                    if not ready:
                        raise self._ray.exceptions.GetTimeoutError
                    index, worker = running.pop(ready[0])
                    finished[index] = self._ray.get(ready[0])
                    free.append(worker)
                yield finished.pop(wanted)

    @contextlib.contextmanager
    def _typed_errors(self) -> Iterator[None]:
        """Raises a worker's refusal as itself, and Ray's own failures as `WorkerError`."""
        exceptions = self._ray.exceptions
        try:
            yield
        except exceptions.RayTaskError as error:
            if isinstance(error.cause, Error | OSError):
                raise error.cause from None
            raise WorkerError(f"a worker failed: {error}") from error
        except exceptions.GetTimeoutError:
            raise WorkerError(f"no worker answered in {self._timeout} seconds") from None
        except exceptions.RayError as error:
            raise WorkerError(f"Ray gave up: {error}") from error
