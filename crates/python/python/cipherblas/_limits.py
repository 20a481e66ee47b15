"""How much a job or a loaded plan may ask of this process."""

from dataclasses import dataclass, fields

from . import _checks


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Limits for `plan`, `run` and `Plan.load`. A plan applies them to its keys and ciphertexts.

    A plan's file does not store them, so each side sets its own. A size may be text, as "16GiB".
    """

    file: int | str = 2**33
    """The bytes of a key bundle, or of one row block of a ciphertext."""
    memory: int | str = 2**33
    """A server's estimated memory in bytes, and the size of a table that is read whole."""
    entries: int = 2**32
    """The entries of an operand or a result."""
    rows: int = _checks.LARGEST_COUNT
    """The rows of one encrypted operand."""
    formula: int = 4096
    """The bytes of a formula."""
    nesting: int = 128
    """The depth of a formula."""

    def __post_init__(self) -> None:
        for field in fields(self):
            checked = _checks.size(field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, checked)


def checked_limits(limits: Limits | None) -> Limits:
    """The `limits`, or the default ones."""
    return Limits() if limits is None else _checks.instance("limits", limits, Limits)
