"""Jobs that many tests share."""

import numpy as np

import cipherblas as cb


def assert_within(got, expected, bound):
    assert got.shape == np.shape(expected)
    assert np.abs(got - expected).max() <= bound


class Layer:
    """A small `x @ w + b` of reals."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.x = rng.uniform(-2, 2, (6, 4))
        self.w = rng.uniform(-1, 1, (4, 3))
        self.b = rng.uniform(-1, 1, 3)
        self.plan = self.planned()
        self.client = cb.Client(self.plan)
        self.keys = self.client.public_keys
        self.server = cb.Server(self.plan, w=self.w, b=self.b)

    def planned(self, **options):
        encrypted = {"x": cb.real((6, 4), -2, 2)}
        plain = {"w": self.w, "b": self.b}
        return cb.plan("x @ w + b", encrypted, plain, **{"tolerance": 1e-4} | options)

    def answer(self, x, **options):
        request = self.client.encrypt("x", x, **options)
        return self.client.decrypt(self.server.eval(self.keys, x=request))

    def check(self, y, x=None):
        x = self.x if x is None else x
        assert_within(y, x @ self.w + self.b, self.plan.error_bound)


class TallTable:
    """An exact `x @ w` in several row blocks."""

    def __init__(self, rows=140_000):
        self.x = np.random.default_rng(0).integers(0, 10, (rows, 2))
        self.w = np.array([[3], [-4]])
        self.expected = self.x @ self.w
        self.plan = cb.plan("x @ w", {"x": cb.integer((rows, 2), 0, 9)}, {"w": self.w})
        self.client = cb.Client(self.plan)
        self.keys = self.client.public_keys
        self.server = cb.Server(self.plan, w=self.w)
        self.request = self.client.encrypt("x", self.x)
        assert self.request.blocks > 2
