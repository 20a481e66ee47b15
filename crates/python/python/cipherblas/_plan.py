"""A plan: the public description of one job, which the client and the server share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from . import _checks, _native, _threads
from ._errors import InvalidError
from ._limits import Limits, checked_limits
from ._stored import Stored
from ._tables import Table, Values

SECURITY_LEVELS = (128, 192, 256)


class Sizes(NamedTuple):
    """The bytes that a plan's users exchange, at the declared shapes."""

    keys: int
    input: int
    output: int


class Memory(NamedTuple):
    """The estimated bytes that each stage holds at once."""

    keygen: int
    encrypt: int
    eval: int
    decrypt: int


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What one side demands of a plan, and which risks it accepts."""

    security: int = 128
    tolerance: float | None = None
    measured_tolerance: float | None = None
    share_result: bool = False
    hide_plain: bool = False
    private_result: bool = False
    public_plain: bool = False
    client_steps: bool = False


class Plan(Stored):
    """How a job is computed, and the error that it promises. `cipherblas.plan` makes one.

    It prints as a summary. A plan that was loaded or unpickled has been checked anew, and has
    forgotten which protections its maker waived: `Client` and `Server` must accept those again.
    """

    def __init__(self, native: _native.Plan, limits: Limits) -> None:
        self._native = _checks.instance("native", native, _native.Plan)
        self._limits = limits
        self._facts = native.facts()

    @classmethod
    def load(cls, path: _checks.FilePath, *, limits: Limits | None = None) -> Plan:
        """Reads a plan's file, and derives its bound and its security anew."""
        return cls._read(_checks.path("path", path), limits)

    @classmethod
    def from_bytes(cls, data: bytes, *, limits: Limits | None = None) -> Plan:
        """Reads what `to_bytes` gave, with the checks of `load`."""
        return cls._read(_checks.stored(data), limits)

    @classmethod
    def _read(cls, source: bytes | Path, limits: Limits | None) -> Plan:
        limits = checked_limits(limits)
        return cls(_native.Plan.read(source, limits, _threads.pool()), limits)

    def _write(self, path: Path | None) -> bytes:
        return self._native.write(path, _threads.pool())

    def __reduce__(self) -> tuple[Callable[[bytes, Limits], Plan], tuple[bytes, Limits]]:
        return Plan._read, (self.to_bytes(), self._limits)

    def __str__(self) -> str:
        return self._native.summary()

    def __repr__(self) -> str:
        return f"<Plan {self.fingerprint} for {self.formula!r}, within {self.error_bound:.3g}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @property
    def formula(self) -> str:
        """What it computes. A client that is sent a plan should check this."""
        return self._facts["formula"]

    @property
    def fingerprint(self) -> str:
        """The start of its hash, which its keys and ciphertexts carry."""
        return self._facts["fingerprint"]

    @property
    def error_bound(self) -> float:
        """The largest error in any entry, for any data in bounds. It is 0 for an exact plan."""
        return self._facts["error_bound"]

    @property
    def error_bounds(self) -> Values:
        """The bound of each entry, in an array that broadcasts to the result."""
        return self._native.error_bounds()

    @property
    def measured_error(self) -> float | None:
        """Under a measured tolerance, the largest error on the sample. It is no bound."""
        return self._facts["measured_error"]

    @property
    def bootstraps(self) -> int:
        """The ciphertexts that one evaluation at the declared shapes bootstraps."""
        return self._facts["bootstraps"]

    @property
    def counted_values(self) -> int | None:
        """The decrypted values that may be shown under one key, if the client must count them."""
        return self._facts["counted_values"]

    @property
    def is_exact(self) -> bool:
        """Whether the result is exact integers."""
        return self._facts["is_exact"]

    @property
    def method(self) -> str:
        """The algorithm, such as "blas"."""
        return self._facts["method"]

    @property
    def scheme(self) -> str:
        """The encryption scheme, such as "ckks"."""
        return self._facts["scheme"]

    @property
    def ring_degree(self) -> int | None:
        """The degree of the scheme's ring, if it has one."""
        return self._facts["ring_degree"]

    @property
    def log_q(self) -> int | None:
        """The bits of the ring's modulus, if there is a ring."""
        return self._facts["log_q"]

    @property
    def security_bits(self) -> int:
        """The level that it reaches: 128, 192 or 256."""
        return self._facts["security_bits"]

    @property
    def sizes(self) -> Sizes:
        """The bytes of the public keys, of all inputs and of the reply."""
        return Sizes(*self._facts["sizes"])

    @property
    def protects_replies(self) -> bool:
        """Whether a reply shows only the result. `public_plain` waives that."""
        return self._facts["protects_replies"]

    @property
    def protects_results(self) -> bool:
        """Whether a decrypted result may be shown. `private_result` waives that."""
        return self._facts["protects_results"]

    @property
    def shows_more_than_results(self) -> bool:
        """Whether the client decrypts values that tell more than the results."""
        return self._facts["shows_more_than_results"]

    @property
    def hides_plain(self) -> bool:
        """Whether not even a reply's errors depend on the plain operands."""
        return self._facts["hides_plain"]

    @property
    def shareable(self) -> bool:
        """Whether a decrypted result has no noise at all."""
        return self._facts["shareable"]

    @property
    def uses_kept_data(self) -> bool:
        """Whether its encrypted operands are `Kept`."""
        return self._facts["uses_kept_data"]

    @property
    def keeps_results(self) -> bool:
        """Whether its results are `Kept`, and stay with the server."""
        return self._facts["keeps_results"]

    @property
    def encrypted(self) -> dict[str, tuple[int, ...]]:
        """The declared shape of each encrypted operand."""
        operands = self._facts["operands"]
        return {own["name"]: tuple(own["shape"]) for own in operands if own["is_encrypted"]}

    @property
    def plain(self) -> dict[str, tuple[int, ...]]:
        """The declared shape of each plain operand."""
        operands = self._facts["operands"]
        return {own["name"]: tuple(own["shape"]) for own in operands if not own["is_encrypted"]}

    def column_names(self, operand: str) -> list[str]:
        """The names of an operand's columns, in the order that an array must have. Or none."""
        return list(self._operand(operand)["column_names"])

    def _operand(self, name: str) -> _native.OperandFacts:
        for operand in self._facts["operands"]:
            if operand["name"] == name:
                return operand
        known = ", ".join(f"`{own['name']}`" for own in self._facts["operands"])
        raise InvalidError(f"the plan has no operand `{name}`; its operands are {known}")

    def _on(self, terms: Terms) -> Plan:
        """This plan with the risks that the `terms` accept. It is refused if it is too weak."""
        return Plan(self._native.on_terms(terms), self._limits)

    def _memory(self, rows: int | None = None) -> Memory:
        return Memory(*self._native.memory(rows))

    def _fit(self, table: Table) -> Table:
        """The columns and the rows of a `table` that its operand takes, in the plan's order."""
        operand = self._operand(table.name)
        if table.is_frame and len(operand["shape"]) == 1 and 1 in table.shape:
            table = table.as_vector()
        if operand["column_names"] and table.columns:
            table = table.take(self._native.select_columns(table.name, table.columns), -1)
        if operand["row_names"] and table.row_labels:
            table = table.take(self._native.select_rows(table.name, table.row_labels), 0)
        if table.is_pandas and not table.columns:
            table.check_label_order(-1, operand["column_names"])
        if table.is_frame and not table.row_labels:
            table.check_label_order(0, operand["row_names"])
        return table

    def _unplanned_names(self, table: Table) -> list[str]:
        """The names in a `table`, if a result can use them and the plan lacks them."""
        operand = self._operand(table.name)
        is_planned = _native.overlap(operand["column_names"], table.columns)
        return table.columns if operand["names_reply"] and not is_planned else []
