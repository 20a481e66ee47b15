"""A job as the user gave it, with its operands lined up for the planner."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _checks, _matching, _native
from ._bounds import bounds_of
from ._errors import InvalidError, OutOfBoundsError
from ._kept import Kept, kept_parts
from ._matching import Given
from ._models import feature_names, read_program
from ._operands import Operand
from ._options import Options
from ._plan import Plan
from ._reading import column_places
from ._tables import Table, Values
from ._warnings import CostWarning, warn


class Job:
    """A formula, all its operands and its options."""

    def __init__(self, source: object, encrypted: object, plain: object, options: Options) -> None:
        secret = _checks.by_name("encrypted", encrypted)
        given = _checks.operands("plain", plain, secret)
        if not secret:
            raise InvalidError('a job needs an encrypted operand, as in encrypted={"x": x}')
        if options.any_size and options.any_size not in secret:
            raise InvalidError("`any_size` takes the name of an encrypted operand")
        self.options = options
        self.secret = list(secret)
        # The encrypted operands come first, as they do in the program.
        self.operands = self._opened(secret | given)

        features = [] if options.reading.by_position else feature_names(source)
        if features:
            name = self.secret[0]
            self.operands[name] = _matching.with_features(self.operands[name], features)
        inputs = {name: self.operands[name].shape for name in self.secret}
        program = read_program(source, inputs, options.limits, options.threads)
        program.check_given(given)
        self.formula = program.formula
        for name, values in program.weights.items():
            self.operands.setdefault(name, Table(name, values))
        for name in (options.sample.keys() | options.column_limits.keys()) - self.operands.keys():
            raise InvalidError(f"`sample` or `column_limits` names `{name}`, which is no operand")
        if not options.reading.by_position:
            self._match()

    def plan(self) -> Plan:
        """Chooses the cheapest plan."""
        options = self.options
        job = _native.Job(self.formula, options.for_planner, options.limits, options.threads)
        for name, operand in self.operands.items():
            is_secret = name in self.secret
            bounds = bounds_of(name, operand, is_secret, options)
            job = job.encrypted(name, bounds) if is_secret else job.plain(name, bounds)
            if options.sample:
                job = job.sample(name, self._sample(name))
        if options.explain:
            print(job.explain(options.threads), file=sys.stderr)
        plan = Plan(job.plan(options.threads), options.limits)
        warn(CostWarning, plan._facts["warnings"])
        return plan

    def _opened(self, given: Mapping[str, Any]) -> dict[str, Given]:
        described: dict[str, Given] = {}
        for name, value in given.items():
            if isinstance(value, Operand):
                described[name] = value
            elif parts := kept_parts(value):
                described[name] = self._kept(name, parts)
        data = {name: value for name, value in given.items() if name not in described}
        opened = described | self.options.reading.tables(data)
        return {name: opened[name] for name in given}

    def _kept(self, name: str, parts: list[Kept]) -> Kept:
        if name not in self.secret:
            raise InvalidError(f"`{name}` is kept data, so it belongs in `encrypted`")
        joined = Kept.join(part.result(name) for part in parts)
        # Each message for a running total is a term of its own, and no row of one table.
        return Kept(joined._native.first()) if "terms" in self.options.for_planner else joined

    def _match(self) -> None:
        options = self.options
        shapes = [(name, operand.shape) for name, operand in self.operands.items()]
        for meeting in _native.meetings(self.formula, shapes, options.limits, options.threads):
            _matching.match(self.operands, self.secret, meeting)

    def _sample(self, name: str) -> Values:
        """The typical data of an operand. A plain table is its own sample."""
        options = self.options
        operand = self.operands[name]
        if name not in options.sample:
            if name in self.secret or not isinstance(operand, Table):
                raise InvalidError(f"`{name}` needs a sample too; add it to `sample`")
            return operand.read(options.limits)
        table = options.reading.choose(Table.of(name, options.sample[name]))
        names = _matching.column_names(operand)
        if names and table.columns:
            table = table.take(column_places(table, names), -1)
        values = table.read(options.limits)
        if not np.isfinite(values).all():
            raise OutOfBoundsError(
                f"the sample of `{name}` has a missing or infinite value; leave that row out"
            )
        return values
