"""Linear algebra on encrypted data, with a promised error bound.

`run` plays both sides in one process:

    y = cipherblas.run("x @ w + b", encrypted={"x": x}, plain={"w": w, "b": b}, tolerance=1e-3)

Between two parties, `plan` chooses the cryptography, a `Client` encrypts and decrypts, and a
`Server` computes. `cipherblas.service` talks to a running service, and `cipherblas.ray` shares an
evaluation among workers.
"""

from ._ciphertext import Ciphertext
from ._client import Client
from ._encryptor import Encryptor
from ._errors import (
    DamagedError,
    Error,
    InternalError,
    InvalidError,
    LimitError,
    MismatchError,
    NoiseError,
    OutOfBoundsError,
    ServiceError,
    ToleranceError,
    UnsupportedError,
    VersionError,
    WorkerError,
)
from ._inspect import FileInfo, inspect
from ._kept import Kept
from ._keys import PublicKeys
from ._limits import Limits
from ._native import VERSION as __version__
from ._operands import Operand, any_size, integer, real
from ._plan import Plan, Sizes
from ._planning import plan
from ._results import Report, Result
from ._run import RunReport, run, run_report
from ._server import Server
from ._warnings import AccuracyWarning, BadRowsWarning, CipherblasWarning, CostWarning

__all__ = [
    "AccuracyWarning",
    "BadRowsWarning",
    "CipherblasWarning",
    "Ciphertext",
    "Client",
    "CostWarning",
    "DamagedError",
    "Encryptor",
    "Error",
    "FileInfo",
    "InternalError",
    "InvalidError",
    "Kept",
    "LimitError",
    "Limits",
    "MismatchError",
    "NoiseError",
    "Operand",
    "OutOfBoundsError",
    "Plan",
    "PublicKeys",
    "Report",
    "Result",
    "RunReport",
    "Server",
    "ServiceError",
    "Sizes",
    "ToleranceError",
    "UnsupportedError",
    "VersionError",
    "WorkerError",
    "__version__",
    "any_size",
    "inspect",
    "integer",
    "plan",
    "real",
    "run",
    "run_report",
]
