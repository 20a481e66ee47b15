import pytest

import cipherblas as cb
from jobs import assert_within


def test_a_key_of_unlimited_depth_is_saved_with_one_count(tmp_path):
    plan = cb.plan("x", {"x": cb.real((2, 1), 0, 1)}, keep="unlimited")
    assert (plan.bootstraps, plan.counted_values) == (0, None)
    owner = cb.Client(plan)
    count = f"key-{owner.public_keys.fingerprint}.count"
    owner.save_secret_key(tmp_path / "secret")
    owner.save_secret_key(tmp_path / "secret", force=True)
    assert {file.name for file in tmp_path.iterdir()} == {"secret", count}


def test_keep_takes_no_other_word():
    with pytest.raises(cb.InvalidError, match='"unlimited"'):
        cb.plan("x", {"x": cb.real((2, 1), 0, 1)}, keep="forever")


def test_a_loaded_client_of_a_network_makes_its_public_keys_again(tmp_path, rng):
    x = rng.uniform(-1, 1, (2, 3))
    w = rng.uniform(-1, 1, (3, 2))
    declared = {"x": cb.real(x.shape, -1, 1)}
    plan = cb.plan("(x @ w) ** 2", declared, {"w": w}, method="network", tolerance=0.01)
    cb.Client(plan).save_secret_key(tmp_path / "secret")
    [secret] = tmp_path.iterdir()
    assert secret.stat().st_size < plan.sizes.keys / 10

    client = cb.Client.load(secret)
    reply = cb.Server(plan, w=w).eval(client.public_keys, x=client.encrypt("x", x))
    assert_within(client.decrypt(reply, private_result=True), (x @ w) ** 2, 0.01)
