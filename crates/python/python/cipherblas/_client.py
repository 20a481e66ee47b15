"""The holder of a secret key."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NoReturn

from . import _checks, _files, _memory, _native, _threads
from ._decryption import Decryption
from ._encryption import BadRows, Encryption, checked_policy
from ._errors import InvalidError
from ._keys import PublicKeys
from ._limits import Limits, checked_limits
from ._outputs import Encrypted, Output
from ._plan import SECURITY_LEVELS, Plan, Terms
from ._reading import Columns, Reading
from ._results import Report, unpacked

RefusedRows = Literal["refuse", "skip"]


class Client:
    """Makes keys for a plan, and encrypts and decrypts with them.

    The secret key stays in native memory, which is wiped when the client is freed. A client cannot
    be pickled or copied: `save_secret_key` is the only way out.

    Args:
        reuse: A client or a secret key's file from an earlier plan. Only the public keys are then
            new, as a question about kept data needs.
        tolerance: Refuse a plan whose error bound is larger.
        exact: Refuse a plan that is not exact.
        security: Refuse a plan with fewer bits of security.
        share_result: Refuse a plan that leaves noise in a result.
        measured_tolerance: Accept a plan whose accuracy was only measured, up to this.
        private_result: Accept a plan under which a result must never be shown or encrypted again.
            Such results spend none of a counted budget.
        threads: The threads to use. The default is one for each core.
    """

    def __init__(
        self,
        plan: Plan,
        *,
        reuse: Client | _checks.FilePath | None = None,
        tolerance: float | None = None,
        exact: bool = False,
        security: int = 128,
        share_result: bool = False,
        measured_tolerance: float | None = None,
        private_result: bool = False,
        threads: int | None = None,
    ) -> None:
        tolerance = _checks.optional_positive("tolerance", tolerance)
        measured_tolerance = _checks.optional_positive("measured_tolerance", measured_tolerance)
        if _checks.switch("exact", exact) and (tolerance or measured_tolerance):
            raise InvalidError("give either `exact` or a tolerance")
        terms = Terms(
            security=_checks.choice("security", security, SECURITY_LEVELS),
            tolerance=0.0 if exact else tolerance,
            measured_tolerance=measured_tolerance,
            share_result=_checks.switch("share_result", share_result),
            private_result=_checks.switch("private_result", private_result),
        )
        self._plan = _checks.instance("plan", plan, Plan)._on(terms)
        self._threads = _threads.pool(threads)
        _memory.check("making the keys", plan._memory().keygen, "plan again with `max_keys`")
        accepted = self._plan._native
        if reuse is None:
            self._native = _native.Client.generate(accepted, self._threads)
        elif isinstance(reuse, Client):
            self._native = reuse._native.reuse(accepted, self._threads)
        else:
            file = _checks.path("reuse", reuse)
            self._native = _native.Client.reuse_file(accepted, file, self._threads)
        self._public_keys: _native.PublicKeys | None = self._native.public_keys(self._threads)

    @classmethod
    def load(
        cls,
        path: _checks.FilePath,
        plan: Plan | None = None,
        *,
        private_result: bool = False,
        limits: Limits | None = None,
        threads: int | None = None,
    ) -> Client:
        """Reads a secret key's file, which holds a copy of its plan.

        A key of format version 1 has no copy. It needs the `plan`, and may need `private_result`.
        The `limits` are for the copy. A plan with `counted_values` counts in a file beside the key.
        """
        file = _checks.path("path", path)
        client = cls.__new__(cls)
        client._threads = _threads.pool(threads)
        if plan is None:
            limits = checked_limits(limits)
            plan = Plan(_native.Plan.read_from_secret_key(file, limits, client._threads), limits)
        terms = Terms(private_result=_checks.switch("private_result", private_result))
        client._plan = _checks.instance("plan", plan, Plan)._on(terms)
        client._native = _native.Client.read(client._plan._native, file, client._threads)
        client._public_keys = None
        return client

    def save_secret_key(self, path: _checks.FilePath, *, force: bool = False) -> None:
        """Writes the secret key, unencrypted, to a file that on Unix only its owner can read.

        With `force` it replaces an existing file, and all that is encrypted under an old key there
        is lost. A key that needs a count of shown values gets a file for it in the same folder, the
        first time that it is saved.
        """
        with _files.staged(path, force, is_private=True, is_secret_key=True) as draft:
            self._native.save(draft, _checks.path("path", path).resolve(), self._threads)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Client holds a secret key, and is never pickled or copied; send its `public_keys`, "
            "or store it with `save_secret_key`"
        )

    def __repr__(self) -> str:
        return f"<Client with key {self._native.fingerprint()} for plan {self._plan.fingerprint}>"

    @property
    def plan(self) -> Plan:
        """The plan that its keys are for."""
        return self._plan

    @property
    def public_keys(self) -> PublicKeys:
        """The keys to give to the server. A network's client that was loaded makes them anew."""
        if self._public_keys is None:
            self._public_keys = self._native.public_keys(self._threads)
        return PublicKeys(self._plan, self._public_keys)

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
        no_header: bool = False,
        private_result: bool = False,
        output: _checks.FilePath | None = None,
        force: bool = False,
    ) -> Encrypted:
        """Encrypts the operand `name`. It gives `Kept` data if the plan uses that.

        Args:
            data: An array, or a pandas object whose columns are found by the plan's names.
            bad_rows: What to do with a row that has a value missing or out of bounds. A skipped
                row is NaN in the result, and sums leave it out.
            columns: Read only these columns of a frame, in this order.
            drop: Leave these columns out.
            by_position: Ignore the names of the columns.
            vector: Read the single row or column of this operand as a vector.
            no_header: Send no column names. Otherwise those that the plan lacks travel sealed.
            private_result: Declare that the result is never shown or encrypted again, so that it
                need not fit the key's counted budget.
            output: Write the ciphertext to this file, a row block at a time.
            force: Let `output` replace a file.

        Raises:
            OutOfBoundsError: If `bad_rows` is "refuse" and a row is bad.
        """
        _checks.instance("name", name, str)
        encryption = Encryption(
            plan=self._plan,
            sender=_native.Sender.owner(self._key(private_result), checked_policy(bad_rows)),
            bad_rows=bad_rows,
            seals_names=not _checks.switch("no_header", no_header),
            output=Output(output, force),
            threads=self._threads,
        )
        tables = Reading(columns, drop, by_position, vector).tables({name: data})
        return encryption.encrypt(tables[name])

    def decrypt(
        self,
        *parts: Encrypted,
        tolerance: float | None = None,
        bad_rows: RefusedRows = "refuse",
        by_position: bool = False,
        private_result: bool = False,
        frame: bool = False,
        id: Any = None,
    ) -> Any:
        """Decrypts a reply, or all its parts in any order. Several results come as a tuple.

        Args:
            tolerance: Accept an error up to this, even in a result that may be noise.
            bad_rows: With "skip", a row that a network refuses is NaN.
            by_position: Accept a result whose operands had the same names in different orders.
            private_result: Declare that the result is never shown or encrypted again. It then
                spends none of the key's counted budget.
            frame: Give pandas objects with the columns' names, in place of arrays.
            id: The index for those pandas objects, with one label for each row. It implies `frame`.

        Raises:
            NoiseError: If nobody gave a tolerance, and the error could swamp the result.
            OutOfBoundsError: If `bad_rows` is "refuse" and a row left a network's range.
            LimitError: If the reply would pass the key's counted budget.
        """
        is_frame = _checks.switch("frame", frame) or id is not None
        report = self._decryption(tolerance, bad_rows, by_position, private_result).report(parts)
        return unpacked(report, is_frame, id)

    def decrypt_report(
        self,
        *parts: Encrypted,
        tolerance: float | None = None,
        bad_rows: RefusedRows = "refuse",
        by_position: bool = False,
        private_result: bool = False,
    ) -> Report:
        """Decrypts as `decrypt` does, and gives each result's bound and the rows left out."""
        return self._decryption(tolerance, bad_rows, by_position, private_result).report(parts)

    def decrypt_shards(
        self,
        replies: Iterable[Encrypted],
        *,
        tolerance: float | None = None,
        private_result: bool = False,
    ) -> Any:
        """Decrypts one reply from each shard of an index, and joins the results in that order."""
        decryption = self._decryption(
            tolerance, "refuse", by_position=False, private_result=private_result
        )
        return unpacked(decryption.report_of_shards(list(replies)), frame=False)

    def _key(self, private_result: bool) -> _native.Client:
        """The native client, with the declaration that one call makes."""
        if _checks.switch("private_result", private_result):
            return self._native.with_private_result()
        return self._native

    def _decryption(
        self, tolerance: float | None, bad_rows: str, by_position: bool, private_result: bool
    ) -> Decryption:
        decryptor = _native.Decryptor(
            self._plan._native,
            self._key(private_result),
            _checks.optional_positive("tolerance", tolerance),
            _checks.choice("bad_rows", bad_rows, ("refuse", "skip")),
        )
        return Decryption(
            plan=self._plan,
            decryptor=decryptor,
            by_position=_checks.switch("by_position", by_position),
            threads=self._threads,
        )
