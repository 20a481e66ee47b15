import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
import ray

import cipherblas as cb
from cipherblas.ray import Index, Pool
from cipherblas.ray._cluster import local_environment
from jobs import TallTable, assert_within

# Starts two nodes with a CPU each, prints their address, and stops them when its input ends.
CLUSTER = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "object_store_memory": 200_000_000}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
try:
    second = cluster.add_node(**node)
    cluster.wait_for_nodes()
    print(cluster.address, flush=True)
    if sys.stdin.readline():
        cluster.remove_node(second)
        print("removed", flush=True)
        sys.stdin.read()
finally:
    cluster.shutdown()
"""


def placed(pool):
    """The process and the node of each worker."""

    def place(_):
        return os.getpid(), ray.get_runtime_context().get_node_id()

    return ray.get([worker.actor.__ray_call__.remote(place) for worker in pool._workers])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    environment = local_environment(tmp_path_factory.mktemp("home"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as process:
            process.address = process.stdout.readline().strip()
            assert process.address.startswith("127.0.0.1:")
            yield process


@pytest.fixture(scope="module")
def table():
    return TallTable(rows=1_300_000)


@pytest.fixture(scope="module")
def pool(cluster, table):
    with Pool(table.plan, w=table.w, address=cluster.address, timeout=120) as pool:
        yield pool


def test_a_file_is_evaluated_on_both_nodes(pool, table, program):
    assert len({node for _, node in placed(pool)}) == 2
    table.request.save("x.ct")
    pool.eval(table.keys, x=cb.Ciphertext.open(table.plan, "x.ct"), output="y.ct")
    table.client.save_secret_key("secret.key")
    program("decrypt secret.key y.ct --secret secret.key -o y.npy")
    assert np.array_equal(np.load("y.npy"), table.expected)


def test_a_worker_is_killed_on_the_way(pool, table, monkeypatch):
    before = placed(pool)
    span = table.request._span

    def kill_midway(index):
        if index == table.request.blocks // 2:
            os.kill(before[1][0], signal.SIGKILL)
        return span(index)

    monkeypatch.setattr(table.request, "_span", kill_midway)
    reply = pool.eval(table.keys, x=table.request)
    assert np.array_equal(table.client.decrypt(reply), table.expected)
    assert placed(pool)[1][0] != before[1][0]


def test_refusals_keep_their_types_and_the_pool_stays_up(pool, table, layer, tmp_path):
    with pytest.raises(cb.MismatchError, match="wrong key"):
        pool.eval(cb.Client(table.plan).public_keys, x=table.request)
    damaged = bytearray(table.request.to_bytes())
    damaged[-100] ^= 1
    (tmp_path / "x.ct").write_bytes(damaged)
    with pytest.raises(cb.DamagedError):
        pool.eval(table.keys, x=cb.Ciphertext.open(table.plan, tmp_path / "x.ct"))
    with pytest.raises(cb.OutOfBoundsError):
        Pool(layer.plan, w=100 * layer.w, b=layer.b, workers=1)
    with pytest.raises(cb.InvalidError, match="another Ray"):
        Pool(layer.plan, w=layer.w, b=layer.b, address="local")
    reply = pool.eval(table.keys, x=table.request)
    assert np.array_equal(table.client.decrypt(reply), table.expected)


def test_no_secret_key_can_reach_a_worker(pool, table):
    with pytest.raises(TypeError, match="PublicKeys"):
        pool.eval(table.client, x=table.request)
    with pytest.raises(TypeError):
        ray.put(table.client)
    with pytest.raises(TypeError):
        pickle.dumps(pool)

    def count_clients(_):
        import gc

        return sum(isinstance(value, cb.Client) for value in gc.get_objects())

    counts = [worker.actor.__ray_call__.remote(count_clients) for worker in pool._workers]
    assert ray.get(counts) == [0, 0]


def test_a_short_operand_goes_with_every_block(pool, tall):
    declared = {"x": cb.integer(tall.x.shape, 0, 9), "v": cb.integer((2, 1), -9, 9)}
    plan = cb.plan("x @ v", declared)
    client = cb.Client(plan)
    inputs = {"x": client.encrypt("x", tall.x), "v": client.encrypt("v", tall.w)}
    assert inputs["x"].blocks > inputs["v"].blocks
    with Pool(plan) as other:
        reply = other.eval(client.public_keys, **inputs)
    assert np.array_equal(client.decrypt(reply), tall.expected)


def test_shards_of_an_index_survive_a_killed_worker(pool, rng):
    q = rng.uniform(-1, 1, (2, 16))
    d = rng.uniform(-1, 1, (1001, 16))
    declared = cb.real((2000, 16), -1, 1)
    plan = cb.plan("q @ d.T", {"q": cb.real((2, 16), -1, 1)}, {"d": declared}, tolerance=1e-3)
    client = cb.Client(plan)
    with Index(plan, d=d, shards=3) as index:
        os.kill(placed(index)[0][0], signal.SIGKILL)
        replies = index.eval(client.public_keys, q=client.encrypt("q", q))
    assert [reply.shape[1] for reply in replies] == [333, 334, 334]
    assert_within(client.decrypt_shards(replies), q @ d.T, 1e-3)
    with pytest.raises(cb.InvalidError, match="1 to 2000 rows"):
        Index(plan, d=np.tile(d, (2, 1)))


@pytest.mark.parametrize("shared_files", [False, True])
def test_kept_tables_are_summed_and_scored(pool, rng, tmp_path, shared_files):
    x = rng.uniform(0, 10, (30, 3))
    owner = cb.Client(cb.plan("x", {"x": cb.real((10, 3), 0, 10)}, keep=1))
    parts = [
        owner.encrypt("x", rows, output=tmp_path / f"{place}.ct")
        for place, rows in enumerate(np.split(x, 3))
    ]
    w = np.array([0.5, -1.0, 2.0])
    for formula, plain, expected in (("var(x, 0)", {}, x.var(0)), ("x @ w", {"w": w}, x @ w)):
        plan = cb.plan(formula, {"x": parts}, plain, tolerance=1e-3)
        client = cb.Client(plan, reuse=owner)
        with Pool(plan, **plain) as kept_pool:
            reply = kept_pool.eval(client.public_keys, x=parts, shared_files=shared_files)
        assert_within(client.decrypt(reply), expected, 1e-3)


def test_a_table_that_is_read_twice_goes_to_one_worker(pool, rng):
    x = rng.uniform(0, 10, (8, 2))
    owner = cb.Client(cb.plan("x", {"x": cb.real((4, 2), 0, 10)}, keep=1))
    parts = [owner.encrypt("x", rows) for rows in np.split(x, 2)]
    plan = cb.plan("x - mean(x, 0)", {"x": parts}, tolerance=1e-3)
    client = cb.Client(plan, reuse=owner)
    with Pool(plan) as kept_pool, pytest.warns(cb.CostWarning, match="one worker"):
        reply = kept_pool.eval(client.public_keys, x=parts)
    assert_within(client.decrypt(reply), x - x.mean(0), 1e-3)


def test_a_worker_that_cannot_be_placed_times_out(pool, layer):
    with pytest.raises(cb.WorkerError, match="no worker answered"):
        Pool(layer.plan, w=layer.w, b=layer.b, timeout=1, actor_options={"num_cpus": 64})


def test_the_work_of_a_lost_node_moves_to_the_other(cluster, pool, table):
    print(file=cluster.stdin, flush=True)
    assert cluster.stdout.readline() == "removed\n"
    reply = pool.eval(table.keys, x=table.request)
    assert np.array_equal(table.client.decrypt(reply), table.expected)
    assert len({node for _, node in placed(pool)}) == 1
