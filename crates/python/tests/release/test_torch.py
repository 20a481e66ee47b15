import numpy as np
import pytest
import torch
from torch import nn

import cipherblas as cb
from jobs import assert_within


def in_the_clear(module, x):
    with torch.no_grad():
        return module.double().eval()(torch.as_tensor(x).double()).numpy()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_module_runs_in_evaluation_mode_and_is_not_changed():
    module = nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
    x = torch.randn(7, 5, requires_grad=True)
    module(x)
    y = cb.run(module, {"x": x}, tolerance=1e-4)
    assert module.training and module[0].weight.dtype == torch.float32
    assert_within(y, in_the_clear(module, x), 1e-4)


def test_a_convolutional_network_runs_between_two_sides(rng):
    module = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Tanh(), nn.Flatten(), nn.Linear(18, 3))
    plan = cb.plan(module, {"images": cb.real((4, 1, 5, 5), 0, 1)}, tolerance=1e-2)
    client = cb.Client(plan)
    server = cb.Server(plan, module)
    for rows in (4, 6):
        x = rng.uniform(0, 1, (rows, 1, 5, 5))
        y = client.decrypt(server.eval(client.public_keys, images=client.encrypt("images", x)))
        assert_within(y, in_the_clear(module, x), 1e-2)


def test_a_module_that_does_not_fit_or_has_no_formula_is_refused():
    with pytest.raises(cb.UnsupportedError):
        cb.run(nn.Linear(5, 4), {"x": np.ones((2, 3))})
    with pytest.raises(cb.UnsupportedError):
        cb.run(nn.LSTM(3, 2), {"x": np.ones((2, 3))})
