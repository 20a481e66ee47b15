"""Encrypts one table, for a client or for anyone with the public keys."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import _checks, _memory, _native
from ._ciphertext import Ciphertext
from ._kept import Kept
from ._outputs import Encrypted, Output, appending
from ._plan import Plan
from ._tables import Table
from ._warnings import BadRowsWarning, CostWarning, listed_rows, warn

BadRows = Literal["refuse", "skip", "clip"]
# A kept table of fewer rows is as large as one of this many.
_KEPT_BLOCK_ROWS = 4096


def checked_policy(bad_rows: object) -> str:
    """The keyword `bad_rows` of a stage that encrypts."""
    return _checks.choice("bad_rows", bad_rows, ("refuse", "skip", "clip"))


@dataclass(frozen=True, kw_only=True)
class Encryption:
    """The key and the options of one call to `encrypt`."""

    plan: Plan
    sender: _native.Sender
    bad_rows: str
    seals_names: bool
    output: Output
    threads: _native.Threads

    def encrypt(self, table: Table) -> Encrypted:
        """Encrypts the columns of a `table` that the plan takes."""
        table = self.plan._fit(table)
        encrypted: Encrypted
        if self.plan.uses_kept_data:
            encrypted = self._keep(table)
        else:
            encrypted = self._send(table)
        if encrypted.bad_rows:
            verb = "clipped" if self.bad_rows == "clip" else "skipped"
            warn(BadRowsWarning, [f"{verb} {listed_rows(encrypted.bad_rows)} of `{table.name}`"])
        return encrypted

    def _send(self, table: Table) -> Ciphertext:
        plan = self.plan
        cut = _native.Cut(plan._native, table.name, table.shape)
        warn(CostWarning, plan._native.input_warnings(table.name, table.shape))
        height = cut.block_rows()
        is_row_wise = plan._operand(table.name)["is_row_wise"]
        _memory.check("encrypting", plan._memory(height if is_row_wise else None).encrypt)
        names = plan._unplanned_names(table) if self.seals_names else []
        bad_rows: list[int] = []

        def encrypt_block(index: int) -> _native.RowBlock:
            values = table.read(plan._limits, slice(index * height, (index + 1) * height))
            own_names = names if index == 0 else []
            block = self.sender.encrypt_block(cut, index, values, own_names, self.threads)
            bad_rows.extend(block.bad_rows())
            return block

        def stored_blocks() -> Iterator[bytes]:
            for index in range(cut.blocks()):
                stored = encrypt_block(index).write(None, self.threads)
                if index == 0:
                    self.output.check_fits("the ciphertext", len(stored) * cut.blocks())
                yield stored

        if cut.blocks() == 1:
            ciphertext = self.output.also_saved(Ciphertext(plan, encrypt_block(0)))
        else:
            ciphertext = self.output.ciphertext(plan, appending(stored_blocks()))
        ciphertext.bad_rows = tuple(bad_rows)
        return ciphertext

    def _keep(self, table: Table) -> Kept:
        _memory.check("encrypting", self.plan._memory().encrypt)
        values = table.read(self.plan._limits)
        if table.shape:
            planned_rows = max(self.plan._operand(table.name)["shape"][:1] + [_KEPT_BLOCK_ROWS])
            size = self.plan.sizes.input * table.shape[0] // planned_rows
            self.output.check_fits("the kept data", size)
        is_sealed = self.seals_names and not self.plan.column_names(table.name)
        names = table.columns if is_sealed else []
        bad_rows: list[int] = []

        def write(path: Path | None) -> bytes:
            stored, rows = self.sender.keep(table.name, values, names, path, self.threads)
            bad_rows.extend(rows)
            return stored

        kept = self.output.kept(write)
        kept.bad_rows = tuple(bad_rows)
        return kept
