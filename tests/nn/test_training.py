import copy

import numpy as np
import pytest
import torch
from support import SMALL_NETWORK, blobs
from torch import nn
from torch.nn.functional import normalize

from corregen import CorreGen
from corregen.errors import InputError
from corregen.nn.layers import dropout_mask
from corregen.nn.network import Network
from corregen.nn.progress import Progress
from corregen.nn.training import phase_start, schedule


def trainer_for(n_rows=128, **settings):
    method = CorreGen(3, device="cpu", **SMALL_NETWORK | settings)
    return method._trainer([view.astype(np.float32) for view in blobs(n_rows)[0]], 0)


def test_the_network_has_the_published_shape():
    branch = Network([59, 20], CorreGen().widths, 0.2).branches[0]
    linear = [module for module in branch.encoder.modules() if isinstance(module, nn.Linear)]
    assert [tuple(layer.weight.shape) for layer in linear] == [(1024, 59), (1024, 1024), (1024, 1024), (128, 1024)]
    assert sum(p.numel() for p in branch.encoder.parameters()) == 1024 * (59 + 2048 + 128 + 6)
    assert sum(p.numel() for p in branch.decoder.parameters()) == 2 * 128 * 512 + 512 + 128
    assert not any(p.requires_grad for p in branch.target.parameters())


def test_dropout_drops_its_share_and_keeps_the_mean():
    mask = dropout_mask(torch.empty(999, 1001), 0.2, torch.Generator().manual_seed(0))
    assert mask.unique().tolist() == [0, 1.25]
    for lane in range(4):
        assert float((mask.flatten()[lane::4] == 0).float().mean()) == pytest.approx(0.2, abs=0.004)


def plain_target(cosine, rho):
    """The E-step with the border written out, and uniform masses."""
    size = len(cosine)
    kernel = nn.functional.pad(torch.exp((cosine.double() - 1) / 0.03), (0, 1, 0, 1), value=float(rho > 0))
    kernel[-1, -1] = 0
    mass = torch.tensor([1 / size] * size + [rho], dtype=torch.float64)
    w = torch.ones_like(mass)
    for _ in range(50):
        u = mass / (kernel @ w).clamp_min(1e-300)
        w = mass / (kernel.T @ u).clamp_min(1e-300)
    return ((u[:, None] * kernel * w)[:-1, :-1] * size / (1 - rho)).float()


def test_a_step_computes_the_papers_loss_and_gradient():
    trainer = trainer_for(dropout=0)
    rows = torch.arange(0, 128, 2)
    trainer._epoch(0)  # so that the target encoder lags
    twin = copy.deepcopy(trainer.network)
    twin.zero_grad()
    trainer.epoch = trainer.warmup_epochs
    loss = trainer._step(rows).scalars[-1]["loss"]

    z, p, k = [], [], []
    for branch, view in zip(twin.branches, trainer.views, strict=True):
        for slow, fast in zip(branch.target.parameters(), branch.encoder.parameters(), strict=True):
            slow.data = 0.98 * slow.data + 0.02 * fast.data
        code = branch.encoder(view[rows])
        z.append(normalize(code))
        p.append(normalize(branch.decoder(code)))
        k.append(normalize(branch.target(view[rows])))
    expected = 0
    for v in (0, 1):
        within, across = z[v] @ k[v].T, p[v] @ k[1 - v].T
        targets = 0.5 * torch.eye(64) + 0.5 * plain_target(within.detach(), 0), plain_target(across.detach(), 0.2)
        for cosine, target in zip((within, across), targets, strict=True):
            expected = expected - (target.flatten() * (cosine / 0.5).flatten().log_softmax(0)).sum() / 64**2 / 2
    expected.backward()
    torch.testing.assert_close(loss, expected)
    for ours, plain in zip(trainer.network.parameters(), twin.parameters(), strict=True):
        if ours.requires_grad:
            torch.testing.assert_close(ours.grad, plain.grad, atol=1e-6, rtol=1e-3)


def test_the_schedule():
    trainer = trainer_for(epochs=20)
    steps, step = [], trainer._step

    def spy(rows):
        result = step(rows)
        steps.append((trainer.optimizer.param_groups[0]["lr"], trainer.phase == "warm-up", bool(trainer.memory)))
        return result

    trainer._step = spy
    trainer.run(Progress())
    rates, warming, guided = zip(*steps, strict=True)
    np.testing.assert_allclose(rates, 5e-4 * 64 / 256 * np.array([0.25, 0.5, 0.75] + [1] * 37))
    assert warming == (True,) * 4 + (False,) * 36
    assert guided == (False,) * 20 + (True,) * 20


def test_a_short_run_reaches_every_phase():
    assert [phase_start(share, 2) for share in (0, 0.1, 0.5, 0.9, 1)] == [0, 1, 1, 1, 2]
    assert [phase_start(share, 200) for share in (0.05, 0.1, 0.25, 0.5)] == [10, 20, 50, 100]


@pytest.mark.parametrize(
    ("starts", "epochs", "lengths"),
    [
        ((0, 2000 / 4200, 4000 / 4200), 4200, [2000, 2000, 200]),
        ((0, 2000 / 4200, 4000 / 4200), 3, [1, 1, 1]),
        ((0, 0.01, 0.02), 4, [1, 1, 2]),
        ((0, 0.01, 0.02), 2, [0, 1, 1]),
        ((0, 0), 5, [0, 5]),
        ((0, 1), 5, [5, 0]),
        ((0, 0.9), 1, [0, 1]),
    ],
)
def test_phases_share_out_a_run_of_any_length(starts, epochs, lengths):
    phases = schedule({str(index): start for index, start in enumerate(starts)}, epochs).values()
    assert [len(phase) for phase in phases] == lengths
    assert [epoch for phase in phases for epoch in phase] == list(range(epochs))


@pytest.mark.parametrize(("n_rows", "steps", "size"), [(30, 1, 30), (65, 1, 64), (95, 1, 64), (96, 2, 64)])
def test_a_last_batch_is_dropped_under_half_and_else_filled(n_rows, steps, size):
    trainer = trainer_for(n_rows)
    assert [len(rows) for rows in trainer.method._batches(trainer)] == [size] * steps


def test_a_resumed_run_equals_an_unbroken_one(data, tmp_path):
    method, checkpoint = CorreGen(3, epochs=8, **SMALL_NETWORK), tmp_path / "checkpoint"
    unbroken = method._learn(data[0], 0, Progress())
    method._learn(data[0], 0, Progress(lambda epochs: epochs[:6], checkpoint, "run", interval=0))
    for identity, expected in [("another run", range(8)), ("run", range(6, 8))]:
        ran = []
        state = method._learn(
            data[0], 0, Progress(lambda epochs, ran=ran: ran.append(epochs) or epochs, checkpoint, identity)
        )
        assert ran == [expected]
        assert all(np.array_equal(state[name], unbroken[name]) for name in unbroken)


def test_a_loss_that_stops_being_finite_is_an_error(data):
    with pytest.raises(InputError, match="stopped being finite"):
        CorreGen(3, epochs=3, temperature=1e-45, **SMALL_NETWORK).fit(data[0])
