"""Orion on three dense layers with squares. It reads an image, its scores and then the weights."""

import contextlib
import sys
from importlib.metadata import version

import orion
import torch
from orion import nn

from protocol import Run, largest_error, read_operand, serve, timed

# The parameters of Orion's own example of this network.
LOG_DEGREE = 13
CHAIN = [34, 26, 26, 26, 26, 26]
SPECIAL = [34]
SETTINGS = {
    "ckks_params": {
        "LogN": LOG_DEGREE,
        "LogQ": CHAIN,
        "LogP": SPECIAL,
        "LogScale": 26,
        # Two in three coefficients of a uniform ternary secret are not zero.
        "H": 2 * 2**LOG_DEGREE // 3,
        "RingType": "ConjugateInvariant",
    },
    "orion": {
        "margin": 2,
        "embedding_method": "hybrid",
        "backend": "lattigo",
        "fuse_modules": True,
        "debug": False,
        "io_mode": "none",
    },
}


def read_layer() -> nn.Linear:
    weights = torch.tensor(read_operand(), dtype=torch.float32)
    layer = nn.Linear(*weights.shape)
    layer.weight.data = weights.T.contiguous()
    layer.bias.data = torch.tensor(read_operand()[0], dtype=torch.float32)
    return layer


class Perceptron(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.first = read_layer()
        self.first_square = nn.Quad()
        self.second = read_layer()
        self.second_square = nn.Quad()
        self.last = read_layer()

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        hidden = self.first_square(self.first(image))
        return self.last(self.second_square(self.second(hidden)))


def main() -> None:
    print(f"Orion {version('orion-fhe')}")
    image = torch.tensor(read_operand(), dtype=torch.float32)
    want = read_operand()[0]
    # Orion logs to standard output, which carries only the answers.
    with contextlib.redirect_stdout(sys.stderr):
        orion.init_scheme(SETTINGS)
        network = Perceptron()
        network.eval()
        orion.fit(network, image)
        level = orion.compile(network)
        network.he()

    def run(_: str) -> Run:
        with contextlib.redirect_stdout(sys.stderr):
            request = orion.encrypt(orion.encode(image, level))
            reply, seconds = timed(lambda: network(request))
            scores = reply.decrypt().decode().flatten().double().numpy()
        ring = (2**LOG_DEGREE, sum(CHAIN + SPECIAL))
        return Run(seconds, largest_error(scores, want), ring=ring)

    serve(run)


main()
