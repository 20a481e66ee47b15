import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from jobs import Layer, TallTable

# These need PyTorch and Ray, and run only when their folder is named.
collect_ignore = ["release"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C. A process that a script started in the background would ignore it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="session")
def layer():
    return Layer()


@pytest.fixture(scope="session")
def tall():
    return TallTable()


@pytest.fixture(scope="session")
def program_path():
    built = Path(__file__).parents[3] / "target/debug/cipherblas"
    path = Path(os.environ.get("CIPHERBLAS_PROGRAM", built)).absolute()
    assert path.is_file(), "build the program, or name it in CIPHERBLAS_PROGRAM"
    return path


@pytest.fixture
def program(program_path, tmp_path, monkeypatch):
    """Runs the program in a new working directory, and gives its output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        words = " ".join(arguments).split()
        done = subprocess.run([program_path, *words], check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
