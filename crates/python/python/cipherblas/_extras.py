"""Imports the packages that come with the optional extras."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """The `module`, or an `ImportError` that names the `extra` which has it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs `{error.name}`; install cipherblas with its extra [{extra}]", name=module
        ) from error
