"""Rewrites the library's remedies, which name the program's options, to name keywords."""

import re

_SWITCHES = r"client-steps|exact|hide-plain|plain-http|private-result|public-\w+|share-result"
_SETTINGS = "keep|max-keys|max-memory|(?:measured-)?tolerance|reuse|sample|scheme|security|terms"
_VALUE = r"\d[\d.]*(?:e-?\d+)?(?: ?[kKMGT]i?B)?(?<!\.)|ckks|bfv|unlimited"


def with_keywords(message: str) -> str:
    """The message with `--keep 2` as `keep=2`, and without the alternatives for Rust."""
    if "the size of the column names" in message:
        message += "; pass by_position=True to leave them out"
    message = re.sub(r",? or call `\w+::\w+`", "", message)
    message = re.sub(r"`keygen --reuse`(?: or `Client::reuse`)?", "`Client(reuse=)`", message)
    message = re.sub(
        rf"--limit (\w+)=({_VALUE})?",
        lambda found: f"limits=Limits({_setting(found[1], found[2])})",
        message,
    )
    message = re.sub(
        rf"(?<![\w)])--({_SWITCHES})\b",
        lambda found: _setting(found[1], "True"),
        message,
    )
    return re.sub(
        rf"(?<![\w)])--({_SETTINGS})\b(?: ({_VALUE}))?",
        lambda found: _setting(found[1], found[2]),
        message,
    )


def _setting(option: str, value: str | None) -> str:
    keyword = option.replace("-", "_")
    if value is None:
        return f"`{keyword}`"
    is_text = value[-1] == "B" or value.islower() and value.isalpha()
    return f'{keyword}="{value}"' if is_text else f"{keyword}={value}"
