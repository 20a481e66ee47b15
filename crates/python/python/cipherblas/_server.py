"""The side that computes, and holds no secret key."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from . import _checks, _files, _headers, _memory, _native, _requests, _threads
from ._ciphertext import Ciphertext
from ._errors import DamagedError, InvalidError
from ._keys import PublicKeys
from ._outputs import Encrypted, Output
from ._plan import Plan, Terms
from ._reading import Columns, Reading
from ._weights import Weights, gather


class Server:
    """A plan with its plain operands prepared. It evaluates for any number of clients and threads.

    Give each plain operand as a keyword, as in `Server(plan, w=w, b=b)`. The server keeps its own
    copy. It cannot be pickled, since the plain operands may be secret.

    Args:
        model: The ONNX file, estimator or module that the plan was made from. It supplies each
            weight that is not given by name.
        plain: Plain operands by name, for names that are also keywords here.
        output: Store the prepared operands in this file, which is as secret as they are.
        force: Let `output` replace a file.
        prepared: Map such a file, in place of preparing. Replace it only by renaming.
        public_plain: Accept a plan under which a reply can reveal the plain operands.
        client_steps: Accept a plan under which the client sees more than the result.
        hide_plain: Refuse a plan whose replies are not exact and flooded.
        columns: Read only these columns of the frames, in this order.
        drop: Leave these columns out.
        by_position: Ignore the names of columns and rows.
        vector: Read the single row or column of these operands as a vector.
        no_header: Send no column names with a reply.
        threads: The threads to use. The default is one for each core.
    """

    def __init__(
        self,
        plan: Plan,
        model: object = None,
        /,
        *,
        plain: Mapping[str, Any] | None = None,
        output: _checks.FilePath | None = None,
        force: bool = False,
        prepared: _checks.FilePath | None = None,
        public_plain: bool = False,
        client_steps: bool = False,
        hide_plain: bool = False,
        columns: Columns = None,
        drop: Columns = None,
        by_position: bool = False,
        vector: str | Iterable[str] = (),
        no_header: bool = False,
        threads: int | None = None,
        **operands: Any,
    ) -> None:
        self._plan = accepted(plan, public_plain, client_steps, hide_plain)
        self._threads = _threads.pool(threads)
        _checks.switch("no_header", no_header)
        if prepared is not None and output is not None:
            raise InvalidError("give either `output` or `prepared`")
        given = _checks.operands("plain", plain, operands)
        reading = Reading(columns, drop, by_position, vector)
        weights = gather(self._plan, model, given, reading, self._threads)
        headers = weights.headers
        if prepared is not None:
            file = _checks.path("prepared", prepared)
            values = list(weights.values.items())
            native = _native.Server.map(self._plan._native, values, file, self._threads)
            headers = headers or _noted_headers(native.notes())
        elif output is not None:
            with _files.staged(output, force, is_private=True) as draft:
                native = prepare(self._plan, weights, self._threads, draft)
        else:
            native = prepare(self._plan, weights, self._threads)
        self._native = native.with_names([] if no_header else _headers.agreed(headers))

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Server holds the plain operands, and is never pickled or copied; store them with "
            "`output`, and start each process with `prepared`"
        )

    def __repr__(self) -> str:
        return f"<Server for plan {self._plan.fingerprint}>"

    @property
    def plan(self) -> Plan:
        """The plan that it evaluates."""
        return self._plan

    @property
    def method(self) -> str:
        """The algorithm that runs. It is the plan's, unless that leaves the choice open."""
        return self._native.method()

    def eval(
        self,
        keys: PublicKeys,
        /,
        *,
        encrypted: Mapping[str, Any] | None = None,
        blocks: range | slice | None = None,
        parts_key: bytes | None = None,
        output: _checks.FilePath | None = None,
        force: bool = False,
        **operands: Encrypted | list[Any],
    ) -> Encrypted:
        """Computes the formula on one client's operands, as in `eval(keys, x=x)`.

        It gives a `Ciphertext` for the client to decrypt, or `Kept` data for a kept result or a
        partial sum.

        Args:
            encrypted: Encrypted operands by name, for names that are also keywords here.
            blocks: Evaluate only these row blocks. Of kept rows that are summed, that gives a
                partial sum, and a list of all those is given in place of the table to finish.
            parts_key: For `blocks`, 32 random bytes that only the server's processes share.
            output: Write the reply to this file, a row block at a time.
            force: Let `output` replace a file.
        """
        plan = self._plan
        native_keys = _checks.instance("keys", keys, PublicKeys)._native
        given = _checks.operands("encrypted", encrypted, operands)
        portion = _requests.portion(plan, blocks, parts_key)
        destination = Output(output, force)
        if plan.uses_kept_data:
            parts = [(name, part._native) for name, part in _requests.kept(plan, given)]
            write = functools.partial(self._native.eval_kept, native_keys, parts, portion)
            if portion is None:
                destination.check_fits("the result", plan.sizes.output)
            is_partial_sum = portion is not None and plan._facts["sums_kept_rows"]
            if plan.keeps_results or is_partial_sum:
                return destination.kept(lambda path: write(path, self._threads))
            return destination.ciphertext(plan, lambda path: write(path, self._threads))

        inputs = _requests.ciphertexts(plan, given)
        if portion is None and all(own.blocks == 1 for own in inputs):
            reply = self._native.eval(native_keys, [own._block() for own in inputs], self._threads)
            return destination.also_saved(Ciphertext(plan, reply))
        if portion is None:
            destination.check_fits("the reply", _requests.reply_size(plan, inputs))
        sources = [own._source() for own in inputs]
        return destination.ciphertext(
            plan,
            lambda path: self._native.eval_stored(
                native_keys, sources, portion, path, self._threads
            ),
        )


def accepted(plan: Plan, public_plain: bool, client_steps: bool, hide_plain: bool) -> Plan:
    """The `plan`, if a server with these keywords may run it."""
    terms = Terms(
        public_plain=_checks.switch("public_plain", public_plain),
        client_steps=_checks.switch("client_steps", client_steps),
        hide_plain=_checks.switch("hide_plain", hide_plain),
    )
    checked = _checks.instance("plan", plan, Plan)._on(terms)
    checked._native.check_for_server()
    return checked


def prepare(
    plan: Plan, weights: Weights, threads: _native.Threads, path: Path | None = None
) -> _native.Server:
    """Does the work that depends on the `weights` alone, and stores it if there is a `path`."""
    estimate = plan._memory(1).eval
    if index := plan._facts["index"]:
        # A shard needs only its share of what the whole index does.
        given = [weights.values[name] for name in index["operands"] if name in weights.values]
        rows = max((len(values) for values in given if values.ndim), default=0)
        estimate = estimate * min(rows, index["capacity"]) // index["capacity"]
    _memory.check("preparing", estimate)
    notes = json.dumps(weights.headers).encode()
    return _native.Server.prepare(plan._native, list(weights.values.items()), notes, path, threads)


def _noted_headers(notes: bytes) -> list[_headers.Header]:
    try:
        noted = json.loads(notes or b"[]")
        return [(str(name), [str(column) for column in names]) for name, names in noted]
    except (ValueError, TypeError):
        raise DamagedError("the prepared file's column names are damaged") from None
