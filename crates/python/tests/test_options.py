import inspect
import re

import numpy as np
import pytest

import cipherblas as cb
from cipherblas._options import PlanOptions, RunOptions
from cipherblas.service import Remote, RemoteServer
from jobs import assert_within


def keywords(*functions):
    return {name for function in functions for name in inspect.signature(function).parameters}


CLIENT = keywords(cb.Client, cb.Client.load, cb.Client.encrypt, cb.Client.decrypt)
KEYWORDS = {
    "run": keywords(cb.run) | set(RunOptions.__annotations__),
    "plan": keywords(cb.plan, cb.Plan.save) | set(PlanOptions.__annotations__),
    "keygen": keywords(cb.Client, cb.Client.save_secret_key),
    "encrypt": keywords(cb.Client.encrypt, cb.Client.load, cb.Encryptor),
    "prepare": keywords(cb.Server),
    "eval": keywords(cb.Server, cb.Server.eval),
    "decrypt": keywords(cb.Client.decrypt, cb.Client.load),
    "ask": keywords(Remote, Remote.register, RemoteServer.eval) | CLIENT,
}

# These name a file that is an object here, or say how text is read, or how a result is printed.
ARGUMENTS = {
    "help",
    "json",
    "limit",
    "secret",
    "public",
    "key",
    "header_row",
    "decimal",
    "separator",
}
OF_RESULT_FILES = {"output", "force", "no_header"}
OTHERS = {"run": OF_RESULT_FILES, "decrypt": OF_RESULT_FILES, "plan": {"output"}}


@pytest.mark.parametrize("command", KEYWORDS)
def test_every_option_of_the_program_has_its_keyword(command, program):
    listed = re.findall(r"^ +(?:-\w, )?--([\w-]+)", program(command, "--help"), re.MULTILINE)
    options = {option.replace("-", "_") for option in listed}
    assert "threads" in options
    assert options - ARGUMENTS - OTHERS.get(command, set()) <= KEYWORDS[command]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"tolerance": 1e-2, "security": 192}, "--tolerance 0.01 --security 192"),
        ({"relative_tolerance": 1e-3}, "--relative-tolerance 0.001"),
        ({"least": "traffic", "max_keys": "500kB"}, "--least traffic --max-keys 500kB"),
        ({"least": "time", "requests": 1}, "--least time --requests 1"),
        ({"method": "diagonal", "max_memory": "1GB"}, "--method diagonal --max-memory 1GB"),
        ({"scheme": "ristretto", "tolerance": 0.1}, "--scheme ristretto --tolerance 0.1"),
        ({"public_plain": True, "private_result": True}, "--public-plain --private-result"),
        ({"hide_plain": True}, "--hide-plain"),
        ({"share_result": True}, "--share-result"),
        ({"public_encryption": True, "margin": 3}, "--public-encryption --margin 3"),
        ({"keep": 1}, "--keep 1"),
    ],
)
def test_keywords_give_the_plan_that_options_do(options, flags, layer, program):
    np.save("w.npy", layer.w)
    program("plan x@w -e x=6x4:-2.0..2.0:norm=3 -p w=w.npy -o job.plan", flags)
    plan = cb.plan("x@w", {"x": cb.real((6, 4), -2, 2, norm=3)}, {"w": layer.w}, **options)
    assert plan == cb.Plan.load("job.plan")


def test_declarations_give_the_plan_that_the_program_does(program):
    program(
        "plan x@w@v -e x=6x2:-8.0..8.0:limits=8,0.5:names=a,b -p w=2x2:-1.0..1.0:spectral=1",
        "-p v=2x2:0..1:norm1=1 -o job.plan",
    )
    x = cb.real((6, 2), -8, 8, limits=[8, 0.5], names=["a", "b"])
    plain = {"w": cb.real((2, 2), -1, 1, spectral=1), "v": cb.integer((2, 2), 0, 1, norm1=1)}
    assert cb.plan("x@w@v", {"x": x}, plain) == cb.Plan.load("job.plan")


def test_a_secret_table_gives_no_bounds_by_default(layer):
    with pytest.raises(cb.InvalidError, match="public_bounds=True"):
        cb.plan("x * 2", {"x": layer.x})
    assert cb.plan("x * 2", {"x": layer.x}, public_bounds=True).encrypted == {"x": (6, 4)}


def test_each_side_accepts_its_own_risk_in_a_loaded_plan(layer):
    made = layer.planned(public_plain=True, private_result=True)
    plan = cb.Plan.from_bytes(made.to_bytes())
    with pytest.raises(cb.Error, match="pass private_result=True$"):
        cb.Client(plan)
    with pytest.raises(cb.Error, match="pass public_plain=True$"):
        cb.Server(plan, w=layer.w, b=layer.b)
    client = cb.Client(plan, private_result=True)
    server = cb.Server(plan, w=layer.w, b=layer.b, public_plain=True)
    y = client.decrypt(server.eval(client.public_keys, x=client.encrypt("x", layer.x)))
    assert_within(y, layer.x @ layer.w + layer.b, plan.error_bound)


@pytest.mark.parametrize(
    "demand", [{"tolerance": 1e-12}, {"exact": True}, {"share_result": True}, {"security": 256}]
)
def test_a_client_refuses_a_weaker_plan(demand, layer):
    with pytest.raises(cb.MismatchError):
        cb.Client(layer.plan, **demand)


def test_a_server_refuses_a_plan_that_does_not_hide_its_weights(layer):
    with pytest.raises(cb.MismatchError):
        cb.Server(layer.plan, w=layer.w, b=layer.b, hide_plain=True)


def test_a_refused_tolerance_comes_with_one_that_works(layer):
    with pytest.raises(cb.ToleranceError) as refusal:
        layer.planned(tolerance=1e-30)
    assert layer.planned(tolerance=refusal.value.best).error_bound <= refusal.value.best


def test_limits_hold_for_a_loaded_plan(layer):
    plan = cb.Plan.from_bytes(layer.plan.to_bytes(), limits=cb.Limits(rows=6))
    with pytest.raises(cb.LimitError):
        cb.Client(plan).encrypt("x", np.zeros((7, 4)))


def test_explain_lists_the_candidates(layer, capsys):
    plan = layer.planned(explain=True)
    assert plan.method in capsys.readouterr().err


def test_a_formula_may_be_a_file(tmp_path):
    (tmp_path / "job.formula").write_text("y = x * 3\ny + 1\n")
    assert cb.run(tmp_path / "job.formula", {"x": [1, 2]}).tolist() == [4, 7]
