"""Decrypts the row blocks of a reply, and puts them together."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import _checks, _headers, _memory, _native
from ._ciphertext import Ciphertext
from ._errors import InvalidError, MismatchError, UnsupportedError
from ._kept import Kept
from ._plan import Plan
from ._results import Report, Result
from ._tables import Values
from ._warnings import AccuracyWarning, BadRowsWarning, listed_rows, warn

# An entry is held natively, in its block's array, and in the whole result.
_BYTES_PER_ENTRY = 3 * 8


@dataclass(frozen=True, kw_only=True)
class Decryption:
    """The key and the options of one call to `decrypt`."""

    plan: Plan
    decryptor: _native.Decryptor
    by_position: bool
    threads: _native.Threads

    def report(self, parts: Sequence[object]) -> Report:
        """Decrypts one reply, which is whole or comes in `parts`."""
        blocks = self._blocks([_checked_reply(part) for part in parts])
        columns = self._reply_columns(blocks[0])
        results = []
        for place, has_columns in enumerate(self.plan._facts["has_reply_columns"]):
            answers = [block["answers"][place] for block in blocks]
            warn(AccuracyWarning, [text for answer in answers for text in answer["warnings"]])
            results.append(_joined(answers, columns if has_columns else []))
        report = _with_rows(results, blocks)
        _warn_of_rows(report)
        return report

    def report_of_shards(self, replies: Sequence[object]) -> Report:
        """Decrypts a reply from each shard of an index, and joins them in their order."""
        index = self.plan._facts["index"]
        if index is None or None in index["axes"]:
            raise UnsupportedError("this plan's results have no place for each row of an index")
        reports = [self.report([reply]) for reply in replies]
        if not reports:
            raise InvalidError("no reply is given")
        results = [
            _side_by_side([report.results[place] for report in reports], axis or 0)
            for place, axis in enumerate(index["axes"])
        ]
        return replace(reports[0], results=results)

    def _blocks(self, parts: list[Ciphertext]) -> list[_native.DecryptedBlock]:
        if not parts:
            raise InvalidError("no reply is given")
        whole = math.prod(parts[0].shape) * _BYTES_PER_ENTRY
        _memory.check("the result", whole, "decrypt it with the program, which streams")
        if len(parts) == 1 and parts[0].blocks == 1:
            return [self.decryptor.block(parts[0]._block(), self.threads)]
        return self.decryptor.parts([part._source() for part in parts], self.threads)

    def _reply_columns(self, first: _native.DecryptedBlock) -> list[str]:
        headers = list(first["sealed_columns"])
        if first["columns"]:
            headers.append(("the server's table", first["columns"]))
        # Only the client sees both the sealed names and the server's.
        if not self.by_position:
            _headers.check_order(headers)
        if planned := self.plan._facts["reply_names"]:
            headers.append(("the plan", planned))
        return _headers.agreed(headers)


def _checked_reply(reply: object) -> Ciphertext:
    if isinstance(reply, Kept):
        raise MismatchError(
            "kept data is the server's, and no reply; plan the formula `x` on it to get one"
        )
    return _checks.instance("reply", reply, Ciphertext)


def _joined(answers: list[_native.AnswerFacts], columns: list[str]) -> Result:
    """One result from its row blocks."""
    first = answers[0]
    arrays = [answer["values"] for answer in answers]
    values = np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
    if first["is_boolean"] and values.dtype == np.int64:
        values = values.astype(np.bool_)
    uncertain_rows = []
    start = 0
    for answer in answers:
        uncertain_rows += [start + row for row in answer["uncertain_rows"]]
        start += len(np.atleast_1d(answer["values"]))
    bounds = [answer["error_bounds"] for answer in answers]
    return Result(
        name=first["name"],
        values=values,
        is_integer=first["is_integer"],
        columns=columns if values.shape[-1:] == (len(columns),) else [],
        error_bounds=_joined_bounds(bounds, [array.shape for array in arrays], 0),
        uncertain_rows=uncertain_rows,
    )


def _side_by_side(shards: list[Result], axis: int) -> Result:
    """One result from those of an index's shards."""
    uncertain_rows: set[int] = set()
    start = 0
    for shard in shards:
        uncertain_rows.update(start + row for row in shard.uncertain_rows)
        start += len(shard.values) if axis == 0 else 0
    is_last_axis = axis == shards[0].values.ndim - 1
    bounds = [shard.error_bounds for shard in shards]
    return replace(
        shards[0],
        values=np.concatenate([shard.values for shard in shards], axis),
        columns=[] if is_last_axis else shards[0].columns,
        error_bounds=_joined_bounds(bounds, [shard.values.shape for shard in shards], axis),
        uncertain_rows=sorted(uncertain_rows),
    )


def _joined_bounds(bounds: list[Values], shapes: list[tuple[int, ...]], axis: int) -> Values:
    """The bounds for arrays of these `shapes` that are concatenated along an `axis`."""
    if len(bounds) == 1 or all(own.size == 1 and own == bounds[0] for own in bounds):
        return bounds[0]
    pairs = zip(bounds, shapes, strict=True)
    return np.concatenate([np.broadcast_to(own, shape) for own, shape in pairs], axis)


def _with_rows(results: list[Result], blocks: list[_native.DecryptedBlock]) -> Report:
    """The report on `results`, with the rows that their `blocks` left out."""
    skipped: dict[str, set[int]] = defaultdict(set)
    culprits: dict[str, set[int]] = defaultdict(set)
    bystanders: set[int] = set()
    start = 0
    for block in blocks:
        for operand, rows in block["skipped"]:
            skipped[operand].update(rows)
        for row, layer in block["culprits"]:
            culprits[layer].add(start + row)
        bystanders.update(start + row for row in block["bystanders"])
        start += block["judged_rows"]
    return Report(
        results=results,
        bad_rows={operand: sorted(rows) for operand, rows in skipped.items() if rows},
        culprits={layer: sorted(rows) for layer, rows in culprits.items()},
        bystanders=sorted(bystanders.difference(*culprits.values())),
    )


def _warn_of_rows(report: Report) -> None:
    for result in report.results:
        if result.uncertain_rows:
            subject = f"`{result.name}`" if result.name else "the result"
            message = (
                f"{subject} is uncertain in {listed_rows(result.uncertain_rows)}, where the margin "
                "is inside the error. It has the best guess there; "
                "a smaller tolerance may settle it"
            )
            warn(AccuracyWarning, [message])
    refusals = [
        f"{listed_rows(rows)} left the watched range of {layer}"
        for layer, rows in report.culprits.items()
    ]
    if report.bystanders:
        refusals.append(
            f"{listed_rows(report.bystanders)} shared ciphertexts with a row that left a range; "
            "encrypt again without that row"
        )
    warn(BadRowsWarning, refusals)
