import inspect

import cipherblas as cb
import manual
from cipherblas import ray, service


def test_the_examples_pass_their_own_assertions():
    assert manual.run(manual.examples("python"))["y"].shape == (2048, 768)


def test_every_public_name_has_a_docstring():
    for module in (cb, ray, service):
        for name in set(module.__all__) - {"__version__"}:
            value = getattr(module, name)
            members = [own for key, own in vars(value).items() if not key.startswith("_")]
            documented = [own for own in members if callable(own) or isinstance(own, property)]
            assert all(map(inspect.getdoc, [value, *documented])), name
