from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import ray

import cipherblas as cb
import manual
from cipherblas.ray import Pool
from jobs import assert_within


@pytest.mark.parametrize("workers", [None, 3])
def test_the_default_is_a_local_ray_on_loopback_that_ends_with_the_pool(tall, workers):
    with Pool(tall.plan, w=tall.w, workers=workers) as pool:
        reply = pool.eval(tall.keys, x=tall.request)
        processes = psutil.Process().children(recursive=True)
        sockets = [socket for own in processes for socket in own.net_connections()]
    assert np.array_equal(tall.client.decrypt(reply), tall.expected)
    assert {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets} == {"127.0.0.1"}
    assert not ray.is_initialized()
    with pytest.raises(cb.InvalidError, match="closed"):
        pool.eval(tall.keys, x=tall.request)


def test_the_example_in_the_manual():
    [example] = [own for own in manual.examples("py") if "cipherblas.ray" in own]
    found = SimpleNamespace(**manual.run([*manual.examples("python")[:2], example]))
    assert_within(found.y, found.x @ found.w + found.b, 1e-3)
    assert_within(found.scores, found.x[:1] @ found.w.T, 1e-3)
