import numpy as np
import pytest

import cipherblas as cb
from jobs import assert_within


@pytest.fixture(scope="module")
def stored():
    x = np.random.default_rng(0).uniform(0, 10, (12, 3))
    owner = cb.Client(cb.plan("x", {"x": cb.real((8, 3), 0, 10)}, keep=1))
    return x, owner, cb.Kept.join([owner.encrypt("x", x[:8]), owner.encrypt("x", x[8:])])


def test_later_plans_ask_about_a_kept_table(stored):
    x, owner, table = stored
    assert (table.shape, table.parts, table.multiplications_left) == ((12, 3), 2, 1)
    w = np.array([0.5, -1.0, 2.0])
    for formula, plain, expected in (("var(x, 0)", {}, x.var(0)), ("x @ w", {"w": w}, x @ w)):
        plan = cb.plan(formula, {"x": table}, plain, tolerance=1e-3)
        client = cb.Client(plan, reuse=owner)
        reply = cb.Server(plan, **plain).eval(client.public_keys, x=table)
        assert_within(client.decrypt(reply), expected, 1e-3)


def test_partial_sums_are_finished_by_their_plan(stored):
    x, owner, table = stored
    plan = cb.plan("mean(x, 0)", {"x": table}, tolerance=1e-3)
    client = cb.Client(plan, reuse=owner)
    server = cb.Server(plan)
    sums = [
        server.eval(client.public_keys, x=table, blocks=own) for own in (range(1), slice(1, None))
    ]
    assert all(own.is_partial_sum for own in sums)
    assert_within(client.decrypt(server.eval(client.public_keys, x=sums)), x.mean(0), 1e-3)
    with pytest.raises(cb.MismatchError, match="no reply"):
        client.decrypt(sums[0])


def test_remedies_name_keywords(stored):
    _, _, table = stored
    with pytest.raises(cb.Error, match="with keep=2 would"):
        cb.plan("x ** 4", {"x": table})
    with pytest.raises(cb.Error, match="pass `reuse` with that secret key$"):
        cb.Client(cb.plan("x", {"x": table}))


def test_a_running_total_counts_its_terms():
    reading = cb.integer(2, 0, 255)
    summing = cb.plan("total + x", {"total": reading, "x": reading}, terms=3)
    sensor = cb.Client(summing)
    server = cb.Server(summing)
    keys = sensor.public_keys
    total = server.eval(keys, x=[sensor.encrypt("x", [20, 3]), sensor.encrypt("x", [21, 4])])
    total = server.eval(keys, total=total, x=sensor.encrypt("x", [1, 1]))
    assert total.terms == 3
    with pytest.raises(cb.Error, match="terms"):
        server.eval(keys, total=total, x=sensor.encrypt("x", [1, 1]))

    plan = cb.plan("x", {"x": total})
    client = cb.Client(plan, reuse=sensor)
    assert client.decrypt(cb.Server(plan).eval(client.public_keys, x=total)).tolist() == [42, 8]
