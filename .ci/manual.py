"""Usage: manual.py PROGRAM PAGE...
       manual.py --links

The second form checks the links of the whole manual. The first runs each PAGE's examples as a
reader would: in order, in a new folder, with PROGRAM as `cipherblas`.

- An `sh` block runs in bash. One that starts a service is left running for the later blocks, on a
  free port of this machine.
- A `text` block lists lines that the `sh` block before it must have printed.
- A `python` block runs if it starts by importing numpy and does not use our package, whose own
  tests run the others.
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SERVICE_URL = re.compile(r"http://127\.0\.0\.1:8080|https://host\.example:8443")
CERTIFICATES = """
new_key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req -x509 $new_key -subj /CN=authority -keyout authority.key -out authority.pem
openssl req -x509 $new_key -subj /CN=service -keyout key.pem -out chain.pem \
    -CA authority.pem -CAkey authority.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
"""


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    broken = []
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page}: the link to {path}#{anchor} is broken")
    return broken


def write_model(path: Path, w: np.ndarray, v: np.ndarray) -> None:
    """Writes `relu(x @ w) @ v` as an ONNX file."""
    from onnx import TensorProto, helper, numpy_helper, save  # Slow to import, and seldom needed.

    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "w"], ["h"]),
            helper.make_node("Relu", ["h"], ["a"]),
            helper.make_node("MatMul", ["a", "v"], ["y"]),
        ],
        "model",
        [helper.make_tensor_value_info("x", TensorProto.DOUBLE, ["rows", len(w)])],
        [helper.make_tensor_value_info("y", TensorProto.DOUBLE, ["rows", v.shape[1]])],
        [numpy_helper.from_array(w, "w"), numpy_helper.from_array(v, "v")],
    )
    save(helper.make_model(graph), path)


def write_inputs(folder: Path, text: str) -> None:
    """Makes the files that the page `text` takes for the reader's own."""
    (folder / "crates").symlink_to(ROOT / "crates")
    rng = np.random.default_rng(0)
    x = rng.uniform(-0.4, 0.4, (16, 768))
    w = rng.normal(0, 0.05, (768, 4))
    b = rng.normal(size=4)
    v = rng.normal(size=(4, 2))
    for name, values in {"x": x, "images": x, "sample": x, "w": w, "b": b, "v": v}.items():
        np.save(folder / name, values)
    if "tall.npy" in text:
        np.save(folder / "tall", rng.uniform(-1, 1, (200_000, 4)))
    if "model.onnx" in text:
        write_model(folder / "model.onnx", w, v)

    np.savez(folder / "model", w=[[0.5], [2.0]], b=[1.0])
    (folder / "train.csv").write_text("age,dose,label\n30,1.5,0\n61,2.5,1\n")
    (folder / "export.csv").write_text(",patient,dose,age,label\n0,p,2.0,44,1\n1,q,1.0,52,0\n")


class Reader:
    """Follows one page in `folder`. Its services stop when `services` closes."""

    def __init__(self, folder: Path, program: Path, services: ExitStack) -> None:
        self.folder = folder
        self.services = services
        self.url: str | None = None
        (folder / "bin").mkdir()
        (folder / "bin/cipherblas").symlink_to(program)
        self.environment = os.environ | {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "SSL_CERT_FILE": f"{folder}/authority.pem",
        }

    def start(self, command: list[str]) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, command: list[str]) -> str:
        process = self.start(command)
        printed, _ = process.communicate()
        if process.returncode != 0:
            sys.exit(f"{command[-1]}\nfailed:\n{printed}")
        return printed

    def shell(self, script: str) -> str:
        if SERVICE_URL.search(script):
            if self.url is None:
                sys.exit(f"{script}\nasks a service that the page has not started")
            script = SERVICE_URL.sub(self.url, script)
        return self.run(["bash", "-euo", "pipefail", "-c", script])

    def serve(self, command: str) -> None:
        if "--tls-cert" in command:
            self.shell(CERTIFICATES)
        command = re.sub(r"--listen \S+", "", command).strip()
        server = self.start(["bash", "-c", f"exec {command} --listen 127.0.0.1:0"])
        self.services.enter_context(server)
        self.services.callback(server.terminate)
        printed = ""
        for line in server.stdout or []:
            if line.startswith("Listening on "):
                self.url = line.split()[-1]
                return
            printed += line
        sys.exit(f"{command}\ndid not start:\n{printed}")

    def follow(self, text: str) -> None:
        printed = ""
        for language, code in BLOCK.findall(text):
            if language == "sh" and code.startswith("cipherblas serve"):
                self.serve(code)
            elif language == "sh":
                printed = self.shell(code)
            elif language == "text" and not set(code.splitlines()) <= set(printed.splitlines()):
                sys.exit(f"The page shows\n{code}but the command printed\n{printed}")
            elif language == "python" and code.startswith("import numpy") and "cb." not in code:
                self.run([sys.executable, "-c", code])


def check_links() -> None:
    manual = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    if broken := [link for page in manual for link in broken_links(page)]:
        sys.exit("\n".join(broken))


def follow_pages(program: str, *pages: str) -> None:
    for page in pages:
        text = Path(page).read_text()
        with tempfile.TemporaryDirectory() as folder, ExitStack() as services:
            write_inputs(Path(folder), "".join(code for _, code in BLOCK.findall(text)))
            Reader(Path(folder), Path(program).resolve(), services).follow(text)
        print(f"Followed {page}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--links"]:
        check_links()
    else:
        follow_pages(*sys.argv[1:])
