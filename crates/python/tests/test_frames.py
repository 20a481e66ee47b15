import numpy as np
import pandas as pd
import pytest

import cipherblas as cb
from jobs import assert_within

PATIENTS = pd.DataFrame(
    {"patient": ["p", "q", "r"], "Dose": [1.5, 2.0, 0.5], "ward": [3, 1, 2], "age": [30, 61, 45]},
    index=[10, 20, 30],
)
WEIGHTS = pd.DataFrame({"risk": [0.5, 2.0], "cost": [-1.0, 3.0]}, index=["age", "dose"])
SCORES = np.array([[18.0, -25.5], [34.5, -55.0], [23.5, -43.5]])


@pytest.fixture(scope="module")
def plan():
    return cb.plan("x @ w", {"x": cb.real((3, 2), 0, 120)}, {"w": WEIGHTS}, tolerance=1e-4)


def answer(plan, x, plain, **options):
    client = cb.Client(plan)
    reply = cb.Server(plan, **plain).eval(client.public_keys, x=client.encrypt("x", x))
    return client.decrypt(reply, **options)


def test_run_finds_the_columns_that_the_weights_name():
    y = cb.run("x @ w", {"x": PATIENTS}, {"w": WEIGHTS}, tolerance=1e-4, frame=True)
    assert_within(y.to_numpy(), SCORES, 1e-4)
    assert list(y.columns) == ["risk", "cost"] and list(y.index) == [10, 20, 30]


@pytest.mark.parametrize("formula", ["x @ w", "x @ w.T"])
def test_series_and_transposed_weights_go_by_name(formula):
    w = WEIGHTS["risk"] if formula == "x @ w" else WEIGHTS[["risk"]].T
    y = cb.run(formula, {"x": PATIENTS}, {"w": w}, tolerance=1e-4)
    assert_within(y.ravel(), SCORES[:, 0], 1e-4)


def test_ids_label_the_result_and_are_no_data():
    y = cb.run("x * 2", {"x": PATIENTS[["ward", "age"]]}, id="ward")
    assert y.to_dict() == {"age": {3: 60, 1: 122, 2: 90}}


def test_both_sides_sort_their_frames_by_the_plan(plan):
    assert plan.column_names("x") == ["age", "dose"]
    y = answer(plan, PATIENTS, {"w": WEIGHTS.iloc[::-1, ::-1]}, id=PATIENTS["patient"])
    assert_within(y.to_numpy(), SCORES, 1e-4)
    assert list(y.columns) == ["risk", "cost"] and list(y.index) == ["p", "q", "r"]


def test_a_missing_or_repeated_column_is_refused(plan):
    client = cb.Client(plan)
    with pytest.raises(cb.InvalidError, match="no column `dose`.*nearest is `doses`"):
        client.encrypt("x", PATIENTS.rename(columns={"Dose": "doses"}))
    with pytest.raises(cb.InvalidError, match="more than one column"):
        client.encrypt("x", PATIENTS.rename(columns={"ward": "age"}))
    with pytest.raises(cb.InvalidError, match="no column `age`"):
        cb.run("x @ w", {"x": PATIENTS.drop(columns="age")}, {"w": WEIGHTS})


def test_names_that_the_plan_lacks_travel_sealed_and_are_compared():
    plan = cb.plan("x - m", {"x": cb.integer((1, 2), 0, 99)}, {"m": cb.integer(2, 0, 99)})
    x = pd.DataFrame({"secret name": [5], "other": [7]})
    assert b"secret name" not in cb.Client(plan).encrypt("x", x).to_bytes()
    assert list(answer(plan, x, {"m": [1, 2]}, frame=True).columns) == ["secret name", "other"]
    swapped = {"m": pd.Series({"other": 1, "secret name": 2})}
    with pytest.raises(cb.InvalidError, match="by_position"):
        answer(plan, x, swapped)
    assert answer(plan, x, swapped, by_position=True).tolist() == [[4, 5]]


def test_plain_frames_in_two_orders_are_refused_if_the_plan_has_no_names():
    plain = {"m": cb.real(2, 0, 99), "w": cb.real((2, 2), -9, 9)}
    plan = cb.plan("(x - m) @ w", {"x": cb.real((3, 2), 0, 120)}, plain)
    with pytest.raises(cb.InvalidError, match="share names"):
        cb.Server(plan, m=pd.Series({"dose": 1.0, "age": 40.0}), w=WEIGHTS)


def test_a_frame_and_its_statistics_may_have_different_orders():
    m = pd.Series({"age": 40.0, "dose": 1.0})
    y = cb.run("(x - m) @ w", {"x": PATIENTS}, {"m": m, "w": WEIGHTS}, tolerance=1e-4)
    assert_within(y, SCORES - [22, -37], 1e-4)


def test_an_order_that_is_in_doubt_is_refused():
    with pytest.raises(cb.InvalidError, match="`m` has none of them"):
        cb.run("(x - m) @ w", {"x": PATIENTS}, {"m": [40.0, 1.0], "w": WEIGHTS})
    with pytest.raises(cb.InvalidError, match="goes by their places"):
        cb.run("x @ w + w[0]", {"x": PATIENTS[["Dose", "age"]]}, {"w": WEIGHTS})


def test_shuffled_labels_that_are_no_text_are_refused():
    x = pd.DataFrame([[1, 2]], columns=[2023, 2024])
    m = pd.Series({2023: 10, 2024: 20})
    assert cb.run("x - m", {"x": x}, {"m": m}).tolist() == [[-9, -18]]
    plan = cb.plan("x - m", {"x": x}, {"m": m}, public_bounds=True)
    for attempt in (
        lambda: cb.run("x - m", {"x": x}, {"m": m.iloc[::-1]}),
        lambda: cb.run("x @ w", {"x": x}, {"w": m.iloc[::-1].to_frame()}),
        lambda: cb.Server(plan, m=m.iloc[::-1]),
    ):
        with pytest.raises(cb.InvalidError, match="another order"):
            attempt()


def test_options_choose_columns():
    assert cb.run("sum(x, 0)", {"x": PATIENTS}, columns=["age", "ward"]).tolist() == [136, 6]
    totals = cb.run("sum(x, 0)", {"x": PATIENTS}, drop={"x": ["patient", "dose"]}, frame=True)
    assert totals.to_dict() == {"ward": 6, "age": 136}
    assert cb.run("x * 2", {"x": PATIENTS[["age"]]}, vector="x").tolist() == [60, 122, 90]
    x = PATIENTS[["Dose", "age"]]
    y = cb.run("x @ w", {"x": x}, {"w": WEIGHTS}, by_position=True, tolerance=1e-4)
    assert_within(y, x.to_numpy() @ WEIGHTS.to_numpy(), 1e-4)
    with pytest.raises(cb.InvalidError, match="no table has"):
        cb.run("x * 2", {"x": x}, drop="weight")


def test_a_column_of_text_is_refused_by_name():
    with pytest.raises(TypeError, match="'patient'.*`drop`"):
        cb.run("x * 2", {"x": PATIENTS})


def test_a_nullable_column_has_missing_values():
    x = pd.DataFrame({"a": pd.array([1, None, 3], dtype="Int64"), "b": [True, False, True]})
    with pytest.raises(cb.OutOfBoundsError):
        cb.run("x * 2", {"x": x})
    with pytest.warns(cb.BadRowsWarning):
        y = cb.run("x * 2", {"x": x}, bad_rows="skip")
    assert np.array_equal(y, [[2, 2], [np.nan, np.nan], [6, 2]], equal_nan=True)


def test_limits_for_columns_go_by_name():
    limits = pd.DataFrame({"dose": [0, 4], "age": [0, 120]})
    x = cb.real((3, 2), 0, 120, names=["age", "dose"])
    client = cb.Client(cb.plan("x.T @ x", {"x": x}, column_limits={"x": limits}))
    assert client.encrypt("x", PATIENTS).shape == (3, 2)
    with pytest.raises(cb.OutOfBoundsError, match="dose"):
        client.encrypt("x", PATIENTS.assign(Dose=50.0))
