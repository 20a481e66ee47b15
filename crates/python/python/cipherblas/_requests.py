"""Checks what a server is asked to evaluate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _checks
from ._ciphertext import Ciphertext
from ._errors import InvalidError, MismatchError, UnsupportedError
from ._kept import Kept, kept_parts
from ._plan import Plan

_LEAST_KEY_BYTES = 32
# The program reads no more than this of its `--parts-key`.
_MOST_KEY_BYTES = 4096


@dataclass(frozen=True)
class Portion:
    """The row blocks that one process takes."""

    start: int
    stop: int
    parts_key: bytes | None = field(repr=False)


def portion(plan: Plan, blocks: object, parts_key: object) -> Portion | None:
    """The keywords `blocks` and `parts_key`."""
    if blocks is None:
        if parts_key is not None:
            raise InvalidError("`parts_key` is only for `blocks`")
        return None
    if not isinstance(blocks, range | slice) or blocks.step not in (None, 1):
        raise _checks.wrong_type("blocks", "a range or a slice with a step of 1", blocks)
    if plan.keeps_results and not plan._facts["sums_kept_rows"]:
        raise UnsupportedError(
            "a kept result is not made in blocks; give each process its own parts"
        )
    start = _checks.whole("blocks", blocks.start or 0)
    stop = _checks.whole("blocks", _checks.LARGEST_COUNT if blocks.stop is None else blocks.stop)
    if parts_key is None:
        if plan.plain and plan.protects_replies:
            raise InvalidError(
                "parts carry a hash of the plain operands, which needs a secret key; make one with "
                "`secrets.token_bytes(32)`, and pass it as `parts_key` in every process"
            )
        return Portion(start, stop, None)
    key = _checks.instance("parts_key", parts_key, bytes)
    if len(key) < _LEAST_KEY_BYTES:
        raise InvalidError(f"`parts_key` needs {_LEAST_KEY_BYTES} random bytes")
    return Portion(start, stop, key[:_MOST_KEY_BYTES])


def ciphertexts(plan: Plan, operands: Mapping[str, Any]) -> list[Ciphertext]:
    """The `operands` of a plan that uses no kept data."""
    for name, value in operands.items():
        plan._operand(name)
        if kept_parts(value):
            raise MismatchError(f"`{name}` is kept data, but this plan was not made for that")
        ciphertext = _checks.instance(name, value, Ciphertext)
        if ciphertext.operand != name:
            held = "a result" if ciphertext.operand is None else f"`{ciphertext.operand}`"
            raise MismatchError(f"the ciphertext that is given as `{name}` holds {held}")
    for name in plan.encrypted.keys() - operands.keys():
        raise InvalidError(f"the plan needs the encrypted `{name}`, which is not given")
    row_wise = [own for name, own in operands.items() if plan._operand(name)["is_row_wise"]]
    if len({(own.shape[:1], own.blocks) for own in row_wise}) > 1:
        raise InvalidError("shape mismatch: the formula needs as many rows in each encrypted table")
    return list(operands.values())


def kept(plan: Plan, operands: Mapping[str, Any]) -> list[tuple[str, Kept]]:
    """The `operands` of a plan that uses kept data, with each part after its operand's name."""
    named = []
    for name, value in operands.items():
        plan._operand(name)
        if isinstance(value, Ciphertext):
            raise MismatchError(f"this plan takes kept data, but `{name}` is of another plan")
        parts = kept_parts(value)
        if not parts:
            raise _checks.wrong_type(name, "Kept data or a list of its parts", value)
        named += [(name, part) for part in parts]
    return named


def reply_size(plan: Plan, inputs: list[Ciphertext]) -> int:
    """The estimated bytes of the reply to tall `inputs`. One row block counts as nothing."""
    tall = max(inputs, key=lambda own: own.blocks)
    if tall.blocks == 1:
        return 0
    # A reply for fewer rows than a block's is mostly padding, so its size does not scale.
    planned_rows = max(plan.encrypted[str(tall.operand)][0], tall.shape[0] // tall.blocks)
    return plan.sizes.output * tall.shape[0] // planned_rows
