"""Starts a local Ray, or joins a cluster."""

import contextlib
import functools
import os
import shutil
import site
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from .. import _checks, _extras
from .._errors import InvalidError, WorkerError


class Connection:
    """This process's one connection to Ray, which all pools share.

    One that the program has made itself is used as it is, and is never closed.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._users = 0
        self._address: str | None = None
        self._shutdown: Callable[[], None] | None = None

    def acquire(self, address: str | None) -> Any:
        """Connects if that is needed, and gives the module `ray`."""
        if address is not None:
            _checks.instance("address", address, str)
        ray = _extras.require("ray", "ray")
        with self._lock:
            if not ray.is_initialized():
                self._connect(ray, address)
            elif address not in (None, self._address, ray.get_runtime_context().gcs_address):
                raise InvalidError(
                    "this process is connected to another Ray; leave out `address` to use that"
                )
            self._users += 1
        return ray

    def release(self) -> None:
        """Ends one use. After the last, it closes a connection that it has made."""
        with self._lock:
            self._users -= 1
            if self._users == 0 and self._shutdown is not None:
                self._shutdown()
                self._shutdown = None
                self._address = None

    def _connect(self, ray: Any, address: str | None) -> None:
        try:
            if address in (None, "local"):
                _start_local(ray, Path(self._home.name))
            else:
                ray.init(address=address)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise WorkerError(f"Ray could not be started or reached: {error}") from error
        self._shutdown = ray.shutdown
        self._address = address

    # Ray remembers a token that it has made there, so all starts in one process share a home.
    @functools.cached_property
    def _home(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="cipherblas-ray-")


def local_environment(home: Path) -> dict[str, str]:
    """The variables under which Ray's processes talk to nothing outside this machine.

    Even without usage statistics, Ray asks the clouds' metadata addresses where it runs, unless
    its user's home has a cluster's configuration. So it gets an empty one in this `home`.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    # A user's token for Ray is among these settings.
    with contextlib.suppress(FileNotFoundError):
        shutil.copytree(Path.home() / ".ray", home / ".ray", dirs_exist_ok=True)
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        # Workers must still find the packages that are installed under the true home.
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        # In spite of its name, this is what makes Ray listen only on loopback, on Linux too.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def _start_local(ray: Any, home: Path) -> None:
    # Ray has read the variable for loopback when it was imported.
    with (
        mock.patch.dict(os.environ, local_environment(home)),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        ray.init(address="local", include_dashboard=False)


CONNECTION = Connection()
