import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cipherblas as cb


@pytest.fixture(scope="module")
def slow():
    """A job whose evaluation is one long native call."""
    w = np.random.default_rng(0).integers(-(2**20), 2**20, (16, 400))
    declared = {"x": cb.integer((16, 16), 0, 1)}
    plan = cb.plan("x @ w", declared, {"w": w}, scheme="p256", method="schoolbook")
    client = cb.Client(plan)
    request = client.encrypt("x", np.ones((16, 16), int))
    server = cb.Server(plan, w=w, threads=1)
    return lambda: server.eval(client.public_keys, x=request)


def is_in_native_eval(thread):
    frame = sys._current_frames()[thread.ident]
    return frame.f_code is cb.Server.eval.__code__


def test_ctrl_c_cancels_while_another_thread_runs(slow, layer, ctrl_c):
    main = threading.current_thread()
    has_started = threading.Event()
    ended = threading.Event()

    def interrupt():
        has_started.wait()
        # This thread can get here only while the evaluation has released the GIL.
        if is_in_native_eval(main):
            ctrl_c()
        ended.set()

    interval = sys.getswitchinterval()
    threading.Thread(target=interrupt).start()
    sys.setswitchinterval(1000)
    try:
        with pytest.raises(KeyboardInterrupt):
            has_started.set()
            slow()
    finally:
        sys.setswitchinterval(interval)
    assert ended.wait(10)
    layer.check(layer.answer(layer.x))


def test_threads_share_a_client_and_a_server(layer, rng):
    tables = rng.uniform(-2, 2, (16, 6, 4))
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(tables, pool.map(layer.answer, tables), strict=True):
            layer.check(y, x)


def test_an_array_that_changes_meanwhile_is_checked_as_it_is_encrypted(layer):
    x = layer.x.copy()
    is_done = threading.Event()

    def flip():
        while not is_done.wait(1e-4):
            x[0, 0] = 1e6 if x[0, 0] != 1e6 else layer.x[0, 0]

    flipper = threading.Thread(target=flip)
    flipper.start()
    answers = []
    try:
        while len(answers) < 20:
            try:
                answers.append(layer.answer(x))
            except cb.OutOfBoundsError:
                pass
    finally:
        is_done.set()
        flipper.join()
    for y in answers:
        layer.check(y)


def test_a_server_keeps_its_own_copy_of_the_weights(layer):
    w = layer.w.copy()
    server = cb.Server(layer.plan, w=w, b=layer.b)
    w[:] = 0
    layer.check(layer.client.decrypt(server.eval(layer.keys, x=layer.client.encrypt("x", layer.x))))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_starts_its_own_threads(layer):
    layer.answer(layer.x)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: layer.check(layer.answer(layer.x)), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
