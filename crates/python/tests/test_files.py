import os
import secrets
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cipherblas as cb
from jobs import assert_within


def save_tables(layer):
    for name in "xwb":
        np.save(f"{name}.npy", getattr(layer, name))


def test_the_program_serves_a_python_client(layer, program):
    save_tables(layer)
    layer.plan.save("job.plan")
    layer.keys.save("public.key")
    layer.client.save_secret_key("secret.key")
    layer.client.encrypt("x", layer.x).save("x.ct")
    cb.Server(layer.plan, w=layer.w, b=layer.b, output="job.prepared")
    program("eval job.plan --public public.key -e x=x.ct --prepared job.prepared -o y.ct")
    layer.check(layer.client.decrypt(cb.Ciphertext.load(layer.plan, "y.ct")))
    program("decrypt job.plan y.ct --secret secret.key -o y.npy")
    layer.check(np.load("y.npy"))


def test_python_serves_the_program(layer, program):
    save_tables(layer)
    program("plan x@w+b -e x=6x4:-2.0..2.0 -p w=w.npy -p b=b.npy --tolerance 1e-4 -o job.plan")
    program("keygen job.plan --secret secret.key --public public.key")
    program("encrypt job.plan x=x.npy --key secret.key -o x.ct")
    program("prepare job.plan -p w=w.npy -p b=b.npy -o job.prepared")
    plan = cb.Plan.load("job.plan")
    keys = cb.PublicKeys.load(plan, "public.key")
    server = cb.Server(plan, prepared="job.prepared")
    reply = server.eval(keys, x=cb.Ciphertext.load(plan, "x.ct"), output="y.ct")
    program("decrypt job.plan y.ct --secret secret.key -o y.npy")
    expected = layer.x @ layer.w + layer.b
    assert_within(np.load("y.npy"), expected, plan.error_bound)
    assert_within(cb.Client.load("secret.key").decrypt(reply), expected, plan.error_bound)
    with pytest.raises(cb.MismatchError):
        cb.Server(plan, prepared="job.prepared", w=-layer.w, b=layer.b)


def test_several_replies_and_sealed_names_cross_both_ways(program):
    plan = cb.plan("sum(x, 0), sum(x * x, 0)", {"x": cb.integer((2, 2), 0, 9)})
    client = cb.Client(plan)
    plan.save("job.plan")
    client.save_secret_key("secret.key")
    client.public_keys.save("public.key")
    request = client.encrypt("x", pd.DataFrame({"a": [1, 2], "b": [3, 4]}), output="x.ct")
    program("eval job.plan --public public.key -e x=x.ct -o y.ct")
    sums, squares = client.decrypt(cb.Ciphertext.load(plan, "y.ct"), frame=True)
    assert sums.to_dict() == {"a": 3, "b": 7} and squares.tolist() == [5, 25]
    cb.Server(plan).eval(client.public_keys, x=request, output="y.ct", force=True)
    program("decrypt job.plan y.ct --secret secret.key -o arr_0=sums.csv -o arr_1=squares.npy")
    assert Path("sums.csv").read_text().split() == ["a,b", "3,7"]


def test_parts_from_python_and_from_the_program_join(tall, program):
    np.save("w.npy", tall.w)
    np.save("x.npy", tall.x)
    Path("parts.key").write_bytes(parts_key := secrets.token_bytes(32))
    tall.plan.save("job.plan")
    tall.keys.save("public.key")
    tall.client.save_secret_key("secret.key")
    request = tall.client.encrypt("x", np.load("x.npy", mmap_mode="r"), output="x.ct")
    first = tall.server.eval(
        tall.keys, x=request, blocks=range(1), parts_key=parts_key, output="a.ct"
    )
    program(
        "eval job.plan --public public.key -e x=x.ct -p w=w.npy",
        "--parts-key parts.key --blocks 1.. -o b.ct",
    )
    rest = cb.Ciphertext.open(tall.plan, "b.ct")
    assert np.array_equal(tall.client.decrypt(rest, first), tall.expected)
    program("decrypt job.plan a.ct b.ct --secret secret.key -o y.npy")
    assert np.array_equal(np.load("y.npy"), tall.expected)
    with pytest.raises(cb.MismatchError, match="missing"):
        tall.client.decrypt(rest)
    with pytest.raises(cb.InvalidError, match="parts_key"):
        tall.server.eval(tall.keys, x=request, blocks=range(1))


def test_kept_data_crosses_both_ways(program):
    x = np.array([[1, 2], [3, 4]])
    np.save("x.npy", x)
    program("plan x -e x=2x2:0..9 --keep 0 -o store.plan")
    program("keygen store.plan --secret secret.key --public public.key")
    program("encrypt store.plan x=x.npy --key secret.key -o first.ct")
    second = cb.Client.load("secret.key").encrypt("x", 2 * x, output="second.ct")
    parts = [cb.Kept.load("first.ct"), second]
    plan = cb.plan("sum(x, 0)", {"x": parts})
    client = cb.Client(plan, reuse="secret.key")
    assert client.decrypt(cb.Server(plan).eval(client.public_keys, x=parts)).tolist() == [12, 18]
    plan.save("sum.plan")
    client.public_keys.save("sum.key")
    program("eval sum.plan --public sum.key -e x=first.ct -e x=second.ct -o y.ct")
    assert client.decrypt(cb.Ciphertext.load(plan, "y.ct")).tolist() == [12, 18]


def test_a_tall_table_keeps_its_rows_and_its_bad_rows(tall):
    assert np.array_equal(
        tall.client.decrypt(tall.server.eval(tall.keys, x=tall.request)), tall.expected
    )
    x = tall.x.copy()
    x[-2] = 10
    with pytest.raises(cb.OutOfBoundsError) as refusal:
        tall.client.encrypt("x", x)
    assert refusal.value.row == len(x) - 2
    with pytest.warns(cb.BadRowsWarning):
        request = tall.client.encrypt("x", x, bad_rows="skip")
    report = tall.client.decrypt_report(tall.server.eval(tall.keys, x=request))
    assert report.bad_rows == {"x": [len(x) - 2]}
    expected = np.where(x[:, :1] == 10, np.nan, tall.expected)
    assert np.array_equal(report.results[0].values, expected, equal_nan=True)


def test_damaged_bytes_are_refused(layer, tall):
    for stored, load in (
        (layer.plan, cb.Plan.from_bytes),
        (layer.keys, lambda data: cb.PublicKeys.from_bytes(layer.plan, data)),
        (
            layer.client.encrypt("x", layer.x),
            lambda data: cb.Ciphertext.from_bytes(layer.plan, data),
        ),
        (tall.request, lambda data: cb.Ciphertext.from_bytes(tall.plan, data)),
    ):
        data = stored.to_bytes()
        flipped = bytearray(data)
        flipped[-40] ^= 1
        for damaged in (b"", data[:-1], data + b"\0", flipped):
            with pytest.raises(cb.DamagedError):
                load(damaged)


def test_no_file_is_lost_by_default_and_no_secret_key_by_force(layer, tmp_path):
    key = tmp_path / "secret.key"
    layer.client.save_secret_key(key)
    content = key.read_bytes()
    (damaged := tmp_path / "damaged.key").write_bytes(content[:9] + b"?" + content[10:])
    (notes := tmp_path / "notes").write_text("mine")
    for attempt in (
        lambda: cb.Client(layer.plan).save_secret_key(key),
        lambda: layer.plan.save(key, force=True),
        lambda: layer.plan.save(damaged, force=True),
        lambda: layer.client.encrypt("x", layer.x, output=key, force=True),
        lambda: layer.plan.save(notes),
    ):
        with pytest.raises(FileExistsError):
            attempt()
    assert key.read_bytes() == content and notes.read_text() == "mine"
    layer.plan.save(notes, force=True)
    assert cb.inspect(notes).plan == layer.plan.fingerprint
    assert cb.inspect(key).kind == "secret key"
    assert os.name != "posix" or key.stat().st_mode & 0o077 == 0


def test_a_failed_stage_leaves_no_file(tall, tmp_path):
    x = tall.x.copy()
    x[-1] = 10
    with pytest.raises(cb.OutOfBoundsError):
        tall.client.encrypt("x", x, output=tmp_path / "x.ct")
    assert not list(tmp_path.iterdir())
