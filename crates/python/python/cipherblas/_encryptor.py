"""Encrypting with the public keys alone."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from . import _checks, _native, _threads
from ._encryption import BadRows, Encryption, checked_policy
from ._keys import PublicKeys
from ._outputs import Encrypted, Output
from ._plan import Plan, Terms
from ._reading import Columns, Reading


class Encryptor:
    """Encrypts for the client whose `keys` these are, and can decrypt nothing.

    The plan needs `public_encryption=True` or an additive scheme.

    Args:
        public_plain: Accept a plan under which a reply can reveal this sender's operand.
        threads: The threads to use. The default is one for each core.
    """

    def __init__(
        self,
        plan: Plan,
        keys: PublicKeys,
        *,
        public_plain: bool = False,
        threads: int | None = None,
    ) -> None:
        _checks.switch("public_plain", public_plain)
        self._plan = _checks.instance("plan", plan, Plan)._on(Terms(public_plain=public_plain))
        self._keys = _checks.instance("keys", keys, PublicKeys)
        self._thread_count = threads
        self._threads = _threads.pool(threads)
        # This refuses a plan whose public keys do not encrypt.
        self._sender("refuse")

    def __reduce__(self) -> tuple[Callable[..., "Encryptor"], tuple[Plan, PublicKeys]]:
        # The sender has accepted any unprotected replies, if only by making the plan.
        rebuild = functools.partial(
            Encryptor, public_plain=not self._plan.protects_replies, threads=self._thread_count
        )
        return rebuild, (self._plan, self._keys)

    def __repr__(self) -> str:
        return f"<Encryptor for key {self._keys.fingerprint} of plan {self._plan.fingerprint}>"

    def encrypt(
        self,
        name: str,
        data: Any,
        *,
        bad_rows: BadRows = "refuse",
        columns: Columns = None,
        drop: Columns = None,
        by_position: bool = False,
        vector: str | Iterable[str] = (),
        output: _checks.FilePath | None = None,
        force: bool = False,
    ) -> Encrypted:
        """Encrypts as `Client.encrypt` does. It cannot skip rows, and sends no column names."""
        _checks.instance("name", name, str)
        encryption = Encryption(
            plan=self._plan,
            sender=self._sender(bad_rows),
            bad_rows=bad_rows,
            seals_names=False,
            output=Output(output, force),
            threads=self._threads,
        )
        tables = Reading(columns, drop, by_position, vector).tables({name: data})
        return encryption.encrypt(tables[name])

    def _sender(self, bad_rows: str) -> _native.Sender:
        policy = checked_policy(bad_rows)
        return _native.Sender.anyone(self._plan._native, self._keys._native, policy)
