import inspect

import cipherblas as cb
import manual
from cipherblas import ray, service


def test_the_examples_pass_their_own_assertions():
    # A smaller layer is quicker. The check of the wheel runs the first examples as they are.
    examples = [own.replace("2048", "32").replace("768", "24") for own in manual.examples("python")]
    assert manual.run(examples)["y"].shape == (32, 24)


def test_the_example_in_the_readme_passes_its_own_assertion():
    assert "secret_y" in manual.run(manual.examples("python", "README.md"))


def test_every_public_name_has_a_docstring():
    for module in (cb, ray, service):
        for name in set(module.__all__) - {"__version__"}:
            value = getattr(module, name)
            members = [own for key, own in vars(value).items() if not key.startswith("_")]
            documented = [own for own in members if callable(own) or isinstance(own, property)]
            assert all(map(inspect.getdoc, [value, *documented])), name
