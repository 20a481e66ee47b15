import contextlib
import inspect
import subprocess
import sys

import numpy as np
import pytest

import cipherblas as cb
from cipherblas._options import PlanOptions


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "stored",
    [
        np.asfortranarray,
        misaligned,
        np.ndarray.tolist,
        np.ma.array,
        memoryview,
        lambda x: x.astype(">f8"),
        lambda x: x.astype(">i2"),
        lambda x: x.astype(np.float16),
        lambda x: x > 0,
        lambda x: x[::-1, ::-1],
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.broadcast_to(x[0], x.shape),
    ],
)
def test_any_layout_of_numbers_is_read_as_numpy_reads_it(stored, layer):
    x = stored(layer.x)
    layer.check(layer.answer(x), np.array(x, dtype=np.float64))


@pytest.mark.parametrize("dtype", [complex, object, str, "datetime64[s]", "m8[s]", "f8,f8"])
def test_other_types_are_refused(dtype, layer):
    with pytest.raises(TypeError, match="has the type"):
        layer.answer(np.zeros((6, 4), dtype))


@pytest.mark.parametrize("value", [np.nan, np.inf, 2.25, np.ma.masked])
def test_a_bad_entry_is_refused_by_its_place_and_not_its_value(value, layer):
    x = np.ma.array(layer.x, copy=True)
    x[4, 1] = value
    for data in (x, list(x)):
        with pytest.raises(cb.OutOfBoundsError) as refusal:
            layer.answer(data)
        assert (refusal.value.row, refusal.value.column) == (4, 1)
        assert "2.25" not in str(refusal.value)


@pytest.mark.parametrize("x", [[2**53 + 1], np.array([2**64 - 1], np.uint64), [-(2**63)]])
def test_integers_that_floats_would_round_are_refused(x):
    with pytest.raises(cb.OutOfBoundsError, match="2\\^53"):
        cb.run("x + 1", {"x": x})
    with pytest.raises(cb.OutOfBoundsError, match="2\\^53"):
        cb.Client(cb.plan("x * 1", {"x": cb.real(1, -1e20, 1e20)})).encrypt("x", x)


@pytest.mark.parametrize("x", [[2**63, -1], [2**64], [0.5, 2**53 + 1]])
def test_a_list_that_no_one_type_holds_is_refused(x):
    with pytest.raises(TypeError, match="has the type object"):
        cb.run("x + 1", {"x": x})


@pytest.mark.parametrize("shape", [(), (0, 4), (6, 0), (4,), (6, 5), (6, 4, 1), (1,) * 40])
def test_a_wrong_shape_is_refused(shape, layer):
    with pytest.raises((cb.InvalidError, cb.LimitError)):
        layer.answer(np.zeros(shape))


def test_huge_shapes_are_refused_before_memory_is_taken(layer):
    huge = np.broadcast_to(0.0, (2**40, 4))
    for attempt in (
        lambda: layer.answer(huge),
        lambda: cb.run("x * 2", {"x": huge}),
        lambda: cb.Server(layer.plan, w=huge, b=layer.b),
        lambda: cb.plan("x * 2", {"x": cb.real((2**63, 2**63), 0, 1)}),
    ):
        with pytest.raises(cb.LimitError):
            attempt()


@pytest.mark.parametrize("formula", ["", "x +", "x @ q", "(" * 4000, "x" + "+x" * 2000, "\0", "é"])
def test_a_bad_formula_is_refused(formula):
    with pytest.raises((cb.InvalidError, cb.LimitError)):
        cb.run(formula, {"x": [1, 2]})


def test_the_deepest_formula_fits_the_stack():
    limits = cb.Limits(nesting=512, formula=65536)
    assert cb.run("(" * 500 + "x" + ")" * 500, {"x": [1, 2]}, limits=limits).tolist() == [1, 2]


LOW_ON_MEMORY = """
import mmap, resource, numpy as np, cipherblas as cb
x = np.ones((20_000, 768))
mapped = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (mapped + 400_000_000, resource.RLIM_INFINITY))
cb.run("x @ w", {"x": x}, {"w": x[:768]}, threads=1)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_job_that_passes_the_memory_of_its_process_is_refused():
    command = [sys.executable, "-c", LOW_ON_MEMORY]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    assert "LimitError" in done.stderr and done.returncode == 1


def test_a_switch_takes_only_true_or_false(layer):
    with pytest.raises(TypeError, match="True or False"):
        layer.planned(public_plain="no")
    with pytest.raises(TypeError, match="nearest is `tolerance`"):
        layer.planned(tolerence=1)
    with pytest.raises(cb.InvalidError, match="only one"):
        layer.planned(exact=True)


def test_objects_of_another_plan_key_or_purpose_are_refused(layer):
    request = layer.client.encrypt("x", layer.x)
    reply = layer.server.eval(layer.keys, x=request)
    stranger = cb.Client(layer.plan)
    other = cb.Client(layer.planned(tolerance=1e-2))
    for attempt in (
        lambda: stranger.decrypt(reply),
        lambda: layer.client.decrypt(request),
        lambda: layer.client.decrypt(reply, reply),
        lambda: layer.server.eval(layer.keys, x=reply),
        lambda: layer.server.eval(stranger.public_keys, x=request),
        lambda: layer.server.eval(other.public_keys, x=other.encrypt("x", layer.x)),
        lambda: cb.Ciphertext.from_bytes(other.plan, request.to_bytes()),
        lambda: cb.Plan.from_bytes(request.to_bytes()),
    ):
        with pytest.raises(cb.MismatchError):
            attempt()


ODD_VALUES = [
    *(None, True, -1, 0, 2**31, 2**64, 10**400, -0.5, 1e308, float("nan"), 1j),
    *("", "x", "\ud800", b"", object(), int, range(2), slice(3, 1)),
    *([], [[]], [[1], [1, 2]], [None], {}, {"x": None}, {"x": []}, {1: 2}, {"x"}),
    *(np.zeros(0), np.zeros((2, 2)), np.array("x"), cb.real((), 0, 1), cb.any_size(0)),
]


def calls(layer):
    """Public functions, each with arguments that work and the names of any further keywords."""
    request = layer.client.encrypt("x", layer.x)
    reply = layer.server.eval(layer.keys, x=request)
    job = {"formula": "x * w", "encrypted": {"x": [1, 2]}, "plain": {"w": [3, 4]}}
    bounds = {"shape": (2, 2), "low": 0, "high": 1}

    def plan_real(**bounds):
        return cb.plan("x @ x", {"x": cb.real(**bounds)})

    def plan_integer(**bounds):
        return cb.plan("x * 2", {"x": cb.integer(**bounds)})

    def declared(x, w):
        return cb.plan("x * w", {"x": x}, {"w": w}, public_bounds=True)

    return [
        (cb.plan, [], job | {"public_bounds": True}, PlanOptions.__annotations__),
        (cb.run, [], job, []),
        (declared, [], {"x": [1], "w": [2]}, []),
        (plan_real, [], bounds, inspect.signature(cb.real).parameters),
        (plan_integer, [], bounds, []),
        (cb.Limits, [], {}, []),
        (cb.inspect, [], {"source": reply.to_bytes()}, []),
        (cb.Client, [], {"plan": layer.plan}, []),
        (cb.Client.load, [], {"path": "missing"}, []),
        (cb.Encryptor, [], {"plan": layer.plan, "keys": layer.keys}, []),
        (cb.Server, [layer.plan], {"w": layer.w, "b": layer.b}, []),
        (cb.Kept.join, [], {}, []),
        (cb.Kept.open, [], {}, []),
        (cb.Ciphertext.from_bytes, [], {"plan": layer.plan, "data": reply.to_bytes()}, []),
        (layer.client.encrypt, [], {"name": "x", "data": layer.x}, []),
        (layer.client.decrypt, [reply], {}, []),
        (layer.client.decrypt_shards, [], {"replies": [reply]}, []),
        (layer.server.eval, [layer.keys], {"x": request}, []),
    ]


@pytest.mark.filterwarnings("ignore")
def test_no_argument_causes_more_than_a_refusal(layer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faults = []
    for function, positional, working, further in calls(layer):
        for name in {*inspect.signature(function).parameters, *working, *further}:
            for value in ODD_VALUES:
                try:
                    with contextlib.suppress(TypeError, OSError, UnicodeError):
                        function(*positional, **working | {name: value})
                except Exception as error:  # noqa: BLE001
                    if isinstance(error, cb.InternalError) or not isinstance(error, cb.Error):
                        faults.append((function.__qualname__, name, value, error))
    assert not faults
