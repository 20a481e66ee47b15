import numpy as np
import pytest

import cipherblas as cb
from jobs import assert_within


def test_a_layer_is_within_its_tolerance(layer):
    plain = {"w": layer.w, "b": layer.b}
    y = cb.run("x @ w + b", encrypted={"x": layer.x}, plain=plain, tolerance=1e-3)
    assert_within(y, layer.x @ layer.w + layer.b, 1e-3)
    assert y.dtype == np.float64 and y.flags.writeable


def test_the_separate_sides_are_within_the_bound(layer):
    assert layer.plan.error_bound <= 1e-4
    layer.check(layer.answer(layer.x))


@pytest.mark.parametrize("scheme", [None, "bfv", "ristretto", "p256", "any"])
def test_integers_are_exact(scheme):
    x = np.array([[4, 0, 1], [1, 2, 3]])
    w = np.array([[3, 5], [2, -1], [10, 8]])
    y = cb.run("x @ w", {"x": x}, {"w": w}, scheme=scheme)
    assert y.dtype == np.int64
    assert np.array_equal(y, x @ w)


def test_an_exact_result_beyond_2_to_the_53_keeps_every_digit():
    x = np.array([[2**30 + 1, 3]])
    w = np.array([[2**30 + 1], [1]])
    assert cb.run("x @ w", {"x": x}, {"w": w}).item() == (2**30 + 1) ** 2 + 3


def test_several_results_come_as_a_tuple_with_their_own_types():
    x = np.array([[1, 2], [3, 4], [5, 6]])
    formula = "total = sum(x, 0); total, sum(x * x, 0) / total, total > 10"
    totals, ratios, large = cb.run(formula, {"x": x})
    assert np.array_equal(totals, [9, 12])
    assert_within(ratios, [35 / 9, 56 / 12], 1e-12)
    assert large.dtype == np.bool_ and large.tolist() == [False, True]


def test_scalars_go_in_and_out():
    assert cb.run("sum(x) * k", {"x": [1, 2, 3]}, {"k": 7}) == 42
    assert cb.run("x + 1", {"x": 5}) == 6


def test_a_report_has_the_true_error(layer):
    report = cb.run_report("x @ w", {"x": layer.x}, {"w": layer.w}, tolerance=1e-3)
    [result] = report.results
    error = np.abs(result.values - layer.x @ layer.w).max()
    assert report.max_error == pytest.approx(error, abs=1e-12)
    assert error <= result.error_bound <= 1e-3
    assert list(report.seconds) == ["keygen", "encrypt", "prepare", "eval", "decrypt"]


def test_skipped_rows_are_nan_and_are_left_out_of_means(layer):
    x = layer.x.copy()
    x[2, 1] = np.nan
    with pytest.warns(cb.BadRowsWarning, match="skipped row 2"):
        y = cb.run("x @ w", {"x": x}, {"w": layer.w}, bad_rows="skip", tolerance=1e-4)
    assert np.isnan(y[2]).all()
    assert_within(np.delete(y, 2, 0), np.delete(x, 2, 0) @ layer.w, 1e-4)
    with pytest.warns(cb.BadRowsWarning):
        report = cb.run_report("mean(x, 0)", {"x": x}, bad_rows="skip", tolerance=1e-4)
    assert report.bad_rows == {"x": [2]}
    assert_within(report.results[0].values, np.delete(x, 2, 0).mean(0), 1e-4)


def test_clipped_rows_move_to_their_limits():
    x = np.array([[1.0, 0.5], [9.0, -3.0]])
    with pytest.warns(cb.BadRowsWarning, match="clipped row 1"):
        y = cb.run("x * 2", {"x": x}, column_limits={"x": [4, 1]}, bad_rows="clip", tolerance=1e-4)
    assert_within(y, [[2, 1], [8, -2]], 1e-4)


def test_rows_of_any_size_have_bounds_of_their_own(layer):
    x = layer.x * np.logspace(-3, 6, 6)[:, None]
    report = cb.run_report("x @ w", {"x": x}, {"w": layer.w}, any_size="x", tolerance=1e-5)
    [result] = report.results
    assert (np.abs(result.values - x @ layer.w) <= result.error_bounds).all()
    assert result.error_bounds[0].max() < 1e-4


def test_an_uncertain_class_is_a_warning_at_the_callers_line():
    x = np.array([[1.0, 1.0], [0.0, 1.0]])
    options = {"client_steps": True, "tolerance": 1e-3}
    with pytest.warns(cb.AccuracyWarning, match="uncertain in row 0") as caught:
        classes = cb.run("argmax(x @ w, 1)", {"x": x}, {"w": np.eye(2)}, **options)
    assert caught[0].filename == __file__
    assert classes[1] == 1


def test_an_unplanned_number_of_rows_is_a_warning(layer):
    x = np.tile(layer.x, (20, 1))
    with pytest.warns(cb.CostWarning):
        layer.check(layer.answer(x), x)


def test_noise_is_refused_unless_it_is_accepted():
    plan = cb.plan("x * x", {"x": cb.real(4, -1e9, 1e9)})
    client = cb.Client(plan)
    reply = cb.Server(plan).eval(client.public_keys, x=client.encrypt("x", np.ones(4)))
    with pytest.raises(cb.NoiseError, match="tolerance=") as refusal:
        client.decrypt(reply)
    with pytest.warns(cb.AccuracyWarning):
        y = client.decrypt(reply, tolerance=refusal.value.accepting)
    assert_within(y, np.ones(4), refusal.value.bound)


def test_anyone_encrypts_with_the_public_keys(layer):
    plan = layer.planned(public_encryption=True)
    client = cb.Client(plan)
    request = cb.Encryptor(plan, client.public_keys).encrypt("x", layer.x)
    reply = cb.Server(plan, w=layer.w, b=layer.b).eval(client.public_keys, x=request)
    assert_within(client.decrypt(reply), layer.x @ layer.w + layer.b, plan.error_bound)
    with pytest.raises(cb.Error, match="only the secret key"):
        cb.Encryptor(layer.plan, layer.keys)


def test_operands_may_be_named_like_keywords():
    plan = cb.plan("output * threads", {"output": cb.integer(2, 0, 9)}, {"threads": [2, 3]})
    client = cb.Client(plan)
    server = cb.Server(plan, plain={"threads": [2, 3]})
    request = {"output": client.encrypt("output", [4, 5])}
    assert client.decrypt(server.eval(client.public_keys, encrypted=request)).tolist() == [8, 15]


def test_fixed_masks_serve_repeated_requests(rng):
    w = rng.uniform(-1, 1, (128, 128))
    plan = cb.plan("x @ w", {"x": cb.real((2048, 128), -1, 1)}, {"w": w}, tolerance=1e-3)
    assert "fixed masks" in str(plan).lower()
    client = cb.Client(plan)
    server = cb.Server(plan, w=w)
    for x in rng.uniform(-1, 1, (2, 2048, 128)):
        y = client.decrypt(server.eval(client.public_keys, x=client.encrypt("x", x)))
        assert_within(y, x @ w, plan.error_bound)


@pytest.mark.parametrize("formula", ["q @ d.T", "d @ q.T", "sigmoid(q @ d.T)"])
def test_shards_of_an_index_answer_one_request(formula, rng):
    q = rng.uniform(-1, 1, (2, 8))
    d = rng.uniform(-1, 1, (50, 8))
    plan = cb.plan(formula, {"q": cb.real((2, 8), -1, 1)}, {"d": cb.real((64, 8), -1, 1)})
    client = cb.Client(plan)
    request = client.encrypt("q", q)
    replies = [cb.Server(plan, d=own).eval(client.public_keys, q=request) for own in (d[:9], d[9:])]
    expected = eval(formula, {"q": q, "d": d, "sigmoid": lambda z: 1 / (1 + np.exp(-z))})
    assert_within(client.decrypt_shards(replies), expected, plan.error_bound)
