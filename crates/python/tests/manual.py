"""The examples in `docs/python.md` and in the README."""

import re
from pathlib import Path


def examples(language, page="docs/python.md"):
    """Those in `python` run anywhere, and those in `py` need a service or Ray."""
    text = (Path(__file__).parents[3] / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run(examples):
    """Runs `examples` one after the other, and gives their variables."""
    variables = {}
    exec("\n".join(examples), variables)  # noqa: S102
    return variables
