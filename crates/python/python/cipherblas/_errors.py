"""The package's exceptions. None holds a key or a secret operand's value."""

from collections.abc import Mapping

from ._wording import with_keywords


class Error(Exception):
    """A refusal by cipherblas.

    An argument of the wrong type raises `TypeError` instead, and a file that cannot be read or
    written raises `OSError`.
    """


class InvalidError(Error, ValueError):
    """The request is malformed: bad syntax, an unknown name, or shapes that do not fit."""


class UnsupportedError(Error):
    """The request makes sense, but no method computes it."""


class OutOfBoundsError(Error, ValueError):
    """An operand has a value that is missing, or that the plan's bounds exclude."""

    row: int | None = None
    """The row at fault, counting from 0, if there is one."""
    column: int | None = None
    """The column at fault, in the plan's order, if there is one."""


class ToleranceError(Error):
    """The tolerance cannot be met."""

    best: float | None = None
    """The least tolerance that has a plan. It is None where a measured tolerance failed on data."""


class NoiseError(Error):
    """No tolerance was given, and the plan's error could swamp the result."""

    bound: float
    """The plan's error bound."""
    accepting: float
    """The least `tolerance` under which `decrypt` gives the result."""


class LimitError(Error):
    """The request passes one of the `Limits`, or the memory of this machine."""


class MismatchError(Error):
    """A key, ciphertext or plan is sound, but belongs to another plan, key or purpose."""


class DamagedError(Error):
    """A file or a pickle is truncated, corrupt, or not one of ours."""


class VersionError(Error):
    """A file was written by a later release."""


class ServiceError(Error):
    """A service could not be reached, or refused a request."""

    status: int | None = None
    """The HTTP status of a refusal."""


class WorkerError(Error):
    """Ray could not get the work done, even after its retries."""


class InternalError(Error):
    """A check inside cipherblas failed. Please report it."""


def from_native(name: str, message: str, details: Mapping[str, object]) -> Error:
    """The exception of the class `name`. The native module calls this for each refusal."""
    classes = {subclass.__name__: subclass for subclass in Error.__subclasses__()}
    error = classes.get(name, Error)(with_keywords(message))
    vars(error).update(details)
    return error
