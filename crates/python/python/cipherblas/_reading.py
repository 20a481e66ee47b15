"""The options that say which columns of a table are data."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from . import _checks, _native
from ._errors import InvalidError
from ._tables import Table

Columns = str | Iterable[str] | Mapping[str, str | Iterable[str]] | None
"""Names of columns, for every table that has them or by operand."""


class Reading:
    """The keywords `columns`, `drop`, `by_position` and `vector`."""

    def __init__(
        self,
        columns: Columns = None,
        drop: Columns = None,
        by_position: bool = False,
        vector: str | Iterable[str] = (),
    ) -> None:
        self._columns = _Choice("columns", columns)
        self._drop = _Choice("drop", drop)
        self._vectors = _checks.names("vector", vector)
        self.by_position = _checks.switch("by_position", by_position)

    def tables(self, operands: Mapping[str, Any]) -> dict[str, Table]:
        """The chosen columns of all `operands`. It refuses an option that applies to none."""
        given = [Table.of(name, data) for name, data in operands.items()]
        self._columns.check_applies(given)
        self._drop.check_applies(given)
        for name in self._vectors:
            if name not in operands:
                raise InvalidError(f"`vector` names `{name}`, which is none of the tables")
        return {table.name: self.choose(table) for table in given}

    def choose(self, table: Table) -> Table:
        """The chosen columns of one table."""
        dropped = self._drop.names_for(table)
        if dropped:
            places = range(len(table.columns))
            left_out = set(column_places(table, dropped))
            table = table.take([place for place in places if place not in left_out], -1)
        wanted = self._columns.names_for(table)
        if wanted:
            table = table.take(column_places(table, wanted), -1)
        if table.name in self._vectors:
            table = table.as_vector()
        return replace(table, has_names=not self.by_position)


def column_places(table: Table, wanted: list[str]) -> list[int]:
    """The place of each column that is `wanted`. Case and surrounding spaces do not count."""
    return _native.places(wanted, table.columns, f"`{table.name}`", "column")


class _Choice:
    """The value of `columns` or `drop`."""

    def __init__(self, keyword: str, value: Columns) -> None:
        self._keyword = keyword
        self._shared: list[str] = []
        self._own: dict[str, list[str]] = {}
        if isinstance(value, Mapping):
            self._own = {name: _checks.names(keyword, own) for name, own in value.items()}
        elif value is not None:
            self._shared = _checks.names(keyword, value)

    def names_for(self, table: Table) -> list[str]:
        if table.name in self._own or not self._shared:
            return self._own.get(table.name, [])
        columns = table.columns
        present = [name for name in self._shared if _native.overlap([name], columns)]
        # A table that has some of the wanted columns must have them all.
        return self._shared if present and self._keyword == "columns" else present

    def check_applies(self, tables: list[Table]) -> None:
        for name in self._own.keys() - {table.name for table in tables}:
            raise InvalidError(f"`{self._keyword}` names `{name}`, which is none of the tables")
        for name in self._shared:
            if not any(_native.overlap([name], table.columns) for table in tables):
                raise InvalidError(f"`{self._keyword}` has the column {name!r}, but no table has")
