import contextlib
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cipherblas as cb
import manual
from cipherblas.service import Remote

TOKEN = "a-token-that-is-long-enough-for-any-service"
TLS = Path(__file__).parents[2] / "service/tests/tls"


@pytest.fixture(scope="module")
def url(program_path, layer, tall, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "tokens").write_text(TOKEN + "\n")
    layer.plan.save(folder / "layer.plan")
    tall.plan.save(folder / "tall.plan")
    cb.Server(layer.plan, w=layer.w, b=layer.b, output=folder / "layer.prepared")
    cb.Server(tall.plan, w=tall.w, output=folder / "tall.prepared")
    arguments = ["layer.plan", "tall.plan", "--token-file=tokens"]
    arguments += ["--prepared=layer=layer.prepared", "--prepared=tall=tall.prepared"]
    with serving(program_path, arguments, folder) as url:
        yield url


@contextlib.contextmanager
def serving(program_path, arguments, folder):
    """Runs a service on loopback, and gives its URL."""
    command = [program_path, "serve", "--listen=127.0.0.1:0", *arguments]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as service:
        try:
            yield next(line for line in service.stderr if "Listening on" in line).split()[-1]
        finally:
            service.kill()


@contextlib.contextmanager
def listening():
    """A socket on loopback that nobody answers on, and its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_a_client_gets_its_plan_and_its_answers_from_the_service(url, layer, rng):
    remote = Remote(url, token=TOKEN)
    assert remote.names() == ["layer", "tall"]
    client = cb.Client(remote.plan("layer"), tolerance=1e-4)
    tables = rng.uniform(-2, 2, (8, 6, 4))
    with remote.register("layer", client.public_keys) as server, ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda x: server.eval(x=client.encrypt("x", x)), tables))
    for x, reply in zip(tables, replies, strict=True):
        layer.check(client.decrypt(reply), x)


def test_the_example_in_the_manual(url, layer, rng):
    [example] = [own for own in manual.examples("py") if "cipherblas.service" in own]
    variables = {"cb": cb, "token": TOKEN, "x": rng.uniform(-2, 2, (6, 4))}
    exec(example.replace("https://example.org", url), variables)  # noqa: S102
    layer.check(variables["y"], variables["x"])


def test_a_tall_table_streams_from_file_to_file(url, tall, tmp_path):
    tall.request.save(tmp_path / "x.ct")
    with Remote(url, token=TOKEN).register("tall", tall.keys) as server:
        server.eval(x=cb.Ciphertext.open(tall.plan, tmp_path / "x.ct"), output=tmp_path / "y.ct")
    reply = cb.Ciphertext.load(tall.plan, tmp_path / "y.ct")
    assert np.array_equal(tall.client.decrypt(reply), tall.expected)


def test_tls_trusts_only_the_given_authority(program_path, tmp_path):
    cb.plan("x + 1", {"x": cb.integer(2, 0, 9)}).save(tmp_path / "next.plan")
    arguments = ["next.plan", f"--tls-cert={TLS}/localhost.pem", f"--tls-key={TLS}/localhost.key"]
    with serving(program_path, arguments, tmp_path) as url:
        assert Remote(url, tls_ca=TLS / "authority.pem").names() == ["next"]
        with pytest.raises(cb.ServiceError):
            Remote(url).names()


def test_a_refusal_has_its_status(url, layer):
    for status, attempt in (
        (401, lambda: Remote(url).plan("layer")),
        (404, lambda: Remote(url, token=TOKEN).plan("other")),
        (422, lambda: Remote(url, token=TOKEN).register("tall", layer.keys)),
    ):
        with pytest.raises(cb.ServiceError) as refusal:
            attempt()
        assert refusal.value.status == status


def test_bad_settings_are_refused_before_anything_is_sent():
    with pytest.raises(cb.InvalidError, match="plain_http=True"):
        Remote("http://service.invalid", token=TOKEN)
    for url, settings in (("localhost", {}), ("http://127.0.0.1", {"timeout": -1})):
        with pytest.raises(cb.InvalidError):
            Remote(url, **settings)


def test_a_silent_service_times_out():
    with listening() as (_, url), pytest.raises(cb.ServiceError, match="silent") as refusal:
        Remote(url, timeout=0.2).names()
    assert refusal.value.status is None


def test_ctrl_c_drops_the_connection(ctrl_c):
    def interrupt(listener):
        connection, _ = listener.accept()
        with connection:
            ctrl_c()
            while connection.recv(4096):
                pass

    with listening() as (listener, url):
        service = threading.Thread(target=interrupt, args=[listener], daemon=True)
        service.start()
        with pytest.raises(KeyboardInterrupt):
            Remote(url, timeout=60).names()
        service.join(30)
        assert not service.is_alive()
