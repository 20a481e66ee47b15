"""The client of a service, such as one that `cipherblas serve` runs.

remote = Remote("https://example.org", token=token)
plan = remote.plan("layer")
client = cipherblas.Client(plan, tolerance=1e-3)
with remote.register("layer", client.public_keys) as server:
    y = client.decrypt(server.eval(x=client.encrypt("x", x)))
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn, Self

from . import _checks, _native, _requests
from ._ciphertext import Ciphertext
from ._errors import InvalidError, ServiceError, UnsupportedError
from ._keys import PublicKeys
from ._limits import Limits, checked_limits
from ._outputs import Encrypted, Output
from ._plan import Plan

__all__ = ["Remote", "RemoteServer"]

_LONGEST_WAIT = timedelta(days=365)


@dataclass(frozen=True, kw_only=True, repr=False)
class _Settings:
    token: str | None
    plain_http: bool
    authorities: bytes | None
    timeout: timedelta
    retry_for: timedelta
    limits: Limits


class Remote:
    """A service. Nothing is sent until a method is called, and threads may share it.

    Args:
        url: Where the service is mounted, such as "http://127.0.0.1:8080".
        token: Send this bearer token with each request.
        token_file: Read the token from this file.
        plain_http: Accept that the token goes to another machine without TLS.
        tls_ca: Trust only the certificate authorities in this PEM file.
        timeout: Give up on a service that is silent for this many seconds, as it is while it
            computes.
        retry_for: Send a request again for up to this many seconds while the service is busy.
        limits: Load the service's plans under these limits.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        token_file: _checks.FilePath | None = None,
        plain_http: bool = False,
        tls_ca: _checks.FilePath | None = None,
        timeout: float = 600,
        retry_for: float = 60,
        limits: Limits | None = None,
    ) -> None:
        self._limits = checked_limits(limits)
        if token_file is not None:
            if token is not None:
                raise InvalidError("give either `token` or `token_file`")
            token = _checks.path("token_file", token_file).read_text().strip()
        pem = None if tls_ca is None else _checks.path("tls_ca", tls_ca).read_bytes()
        settings = _Settings(
            token=None if token is None else _checks.instance("token", token, str),
            plain_http=_checks.switch("plain_http", plain_http),
            authorities=pem,
            timeout=_duration("timeout", timeout),
            retry_for=_duration("retry_for", retry_for),
            limits=self._limits,
        )
        self._native = _native.Remote(_checks.instance("url", url, str), settings)
        self._url = url

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Remote may hold a token, and is never pickled; make one in each process")

    def __repr__(self) -> str:
        return f"<Remote at {self._url}>"

    def names(self) -> list[str]:
        """The names of the service's plans."""
        return self._native.names()

    def plan(self, name: str) -> Plan:
        """Fetches a plan, and checks that it is sound.

        It may still be weak or compute something else. So look at its `formula`, and give `Client`
        the `tolerance` that you need.
        """
        return Plan(self._native.plan(_checks.instance("name", name, str)), self._limits)

    def register(self, name: str, keys: PublicKeys) -> "RemoteServer":
        """Sends a client's public `keys` for the plan `name`."""
        _checks.instance("name", name, str)
        plan = _checks.instance("keys", keys, PublicKeys)._plan
        if plan.uses_kept_data:
            raise UnsupportedError("a service does not evaluate kept data")
        return RemoteServer(plan, self._native.register(name, plan._native, keys._native))


class RemoteServer:
    """One plan of a service, for one client. `Remote.register` gives it.

    If the service has forgotten the keys, it sends them again. At the end of a `with` block, it
    lets the service free them.
    """

    def __init__(self, plan: Plan, native: _native.RemoteServer) -> None:
        self._plan = plan
        self._native = _checks.instance("native", native, _native.RemoteServer)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a RemoteServer may hold a token, and is never pickled; register again")

    def __repr__(self) -> str:
        return f"<RemoteServer for plan {self._plan.fingerprint}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # After a failure or Ctrl-C, the service may not answer. It frees old keys by itself.
        if failure is None:
            with contextlib.suppress(ServiceError):
                self.unregister()

    def eval(
        self,
        /,
        *,
        encrypted: Mapping[str, Any] | None = None,
        output: _checks.FilePath | None = None,
        force: bool = False,
        **operands: Encrypted,
    ) -> Ciphertext:
        """Has the service compute the formula, with the keywords of `Server.eval`.

        Ctrl-C drops the connection, and the service then stops its work.

        Raises:
            ServiceError: If the service cannot be reached, or refuses.
        """
        plan = self._plan
        inputs = _requests.ciphertexts(plan, _checks.operands("encrypted", encrypted, operands))
        destination = Output(output, force)
        if all(own.blocks == 1 for own in inputs):
            reply = self._native.eval([own._block() for own in inputs])
            return destination.also_saved(Ciphertext(plan, reply))
        destination.check_fits("the reply", _requests.reply_size(plan, inputs))
        sources = [own._source() for own in inputs]
        return destination.ciphertext(plan, lambda path: self._native.eval_stored(sources, path))

    def unregister(self) -> None:
        """Lets the service free the keys now."""
        self._native.unregister()


def _duration(keyword: str, seconds: object) -> timedelta:
    checked = _checks.number(keyword, seconds)
    if checked < 0:
        raise InvalidError(f"`{keyword}` takes seconds from 0 up")
    return timedelta(seconds=min(checked, _LONGEST_WAIT.total_seconds()))
