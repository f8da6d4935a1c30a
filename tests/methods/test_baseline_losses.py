"""Each baseline's whole loss, against its formula written out in loops on the same network's outputs."""

from itertools import combinations, product

import numpy as np
import pytest
import torch
from numpy import exp, log
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score
from support import blobs
from torch import nn

from corregen import BMVC, CGCN, DCCAE, DCP, PVC, ROLL, SURE, GCFAgg, MvCLN
from corregen.methods.gcfagg import Fusion
from corregen.methods.mvcln import margin_loss
from corregen.nn.losses import stacked_loss
from corregen.nn.progress import Progress
from corregen.numeric.matching import soft_matching
from corregen.numeric.scaling import unit

ROWS = [3, 20, 7, 11, 16, 0, 23, 9]
B = len(ROWS)


def at_epoch(kind, epoch, view_widths=(5, 4), **settings):
    """A trainer at the start of that epoch, in evaluation mode so that its layers repeat, and the views."""
    method = kind(3, device="cpu", precision="float32", **{"widths": (16, 6), "batch_size": 8} | settings)
    views = [view.astype(np.float32) for view in blobs(24, view_widths)[0]]
    trainer = method._trainer(views, 0)
    trainer.memory = {name: torch.tensor(array) for name, array in method._first_memory(views, 0).items()}
    trainer.epoch = epoch
    method._start_epoch(trainer, epoch)
    trainer.network.eval()
    return trainer, views


def loss_of(trainer, rows=ROWS):
    return pytest.approx(trainer.method._batch_loss(trainer, torch.tensor(rows)).item(), rel=2e-5)


def through(modules, arrays):
    pairs = zip(modules, arrays, strict=True)
    return [module(torch.tensor(array).float()).detach().double().numpy() for module, array in pairs]


def errors(found, wanted):
    return sum(np.mean((a - b) ** 2) for a, b in zip(found, wanted, strict=True))


def parts(trainer, views):
    inputs = [view[ROWS] for view in views]
    return trainer.network, inputs, through(trainer.network.encoders, inputs)


def information(first, second):
    joint = sum(np.outer(a, b) + np.outer(b, a) for a, b in zip(first, second, strict=True))
    marginal = entropy(joint.sum(1))
    return (2 * marginal - entropy(joint.ravel())) + 9 * 2 * marginal


@pytest.mark.parametrize(("epoch", "weight"), [(99, 0), (100, 0.1)])
def test_dcp(epoch, weight):
    trainer, views = at_epoch(DCP, epoch)
    network, x, z = parts(trainer, views)
    np.testing.assert_allclose(z[0].sum(1), 1, rtol=1e-6)
    rest = 0.1 * errors(through(network.decoders, z), x) + weight * errors(through(network.predictors, z), z[::-1])
    found = trainer.method._batch_loss(trainer, torch.tensor(ROWS)).item()
    assert found == pytest.approx(rest - information(*z), abs=2e-5)


def test_dcp_averages_over_pairs_of_views():
    trainer, views = at_epoch(DCP, 0, (5, 4, 3))
    network, x, z = parts(trainer, views)
    shared = np.mean([information(*pair) for pair in combinations(z, 2)])
    assert 0.1 * errors(through(network.decoders, z), x) - shared == loss_of(trainer)


def test_the_margin_loss_by_hand():
    distances, is_positive = torch.tensor([2.0, 1, 5]), torch.tensor([True, False, False])
    first, second = (margin_loss(distances, is_positive, torch.tensor(4.0), torch.tensor(r)) for r in (False, True))
    assert (first.item(), second.item()) == pytest.approx(((4 + 9 + 0) / 6, (4 + 1 * 9 / 4 + 0) / 6))


@pytest.mark.parametrize("kind", [MvCLN, SURE])
def test_mvcln_and_sure(kind):
    trainer, views = at_epoch(kind, 0, negatives=2)
    partners, margin = trainer.memory["partners"].numpy(), trainer.memory["margin"].item()
    assert partners[:, 0].tolist() == list(range(24))
    assert (partners[:, 1] != partners[:, 2]).all()
    x = [views[0][[place // 3 for place in ROWS]], views[1][partners.ravel()[ROWS]]]
    h = through(trainer.network.encoders, x)
    distances = zip(ROWS, np.linalg.norm(h[0] - h[1] + 1e-6, axis=1), strict=True)
    expected = sum(max(0, margin - d) ** 2 if place % 3 else d**2 for place, d in distances) / (2 * B)
    if kind is SURE:
        expected += 0.5 * errors(through(trainer.network.decoders, [np.hstack(h)] * 2), x)
    assert expected == loss_of(trainer)


def test_mvclns_margin_is_the_rounded_sum_of_the_mean_distances():
    trainer, views = at_epoch(MvCLN, 0, negatives=2, dropout=0, batch_size=72, widths=(16, 40))
    partners = trainer.memory["partners"].numpy()
    h = through(trainer.network.train().encoders, [views[0].repeat(3, 0), views[1][partners.ravel()]])
    distances = np.linalg.norm(h[0] - h[1], axis=1).reshape(24, 3)
    assert trainer.memory["margin"] == round(distances[:, 0].mean() + distances[:, 1:].mean()) > 1


@pytest.mark.parametrize("epoch", [1999, 2000, 4000])
def test_pvc(epoch):
    trainer, views = at_epoch(PVC, epoch)
    rows = list(range(24)) if epoch == 4000 else ROWS
    x = [view[rows] for view in views]
    z = through(trainer.network.encoders, x)
    plan, identity = soft_matching(cdist(*z, "sqeuclidean")), np.eye(len(rows))
    expected = errors(through(trainer.network.decoders, z), x)
    expected += errors([z[0]], [plan @ z[1] if epoch == 4000 else z[1]])
    assert expected + (10 * errors([plan], [identity]) if epoch == 2000 else 0) == loss_of(trainer, rows)


def contrastive(first, second, temperature=1, attention=None):
    rows, total = np.vstack([first, second]), 0
    for a in range(2 * B):
        logits, positive = rows @ rows[a] / temperature, (a + B) % (2 * B)
        spared = np.zeros(B) if attention is None else attention[a % B]
        negatives = sum(exp((1 - spared[b % B]) * logits[b]) for b in range(2 * B) if b not in (a, positive))
        total -= log(exp(logits[positive]) / (exp(logits[positive]) + negatives))
    return total / (2 * B)


@pytest.mark.parametrize("epoch", [199, 200])
def test_gcfagg(epoch):
    trainer, views = at_epoch(GCFAgg, epoch)
    network, x, z = parts(trainer, views)
    expected = errors(through(network.decoders, z), x)
    if epoch == 200:
        fused, attention = network.fusion(torch.tensor(np.hstack(z)).float())
        assert attention.requires_grad
        for view in through([network.projector] * 2, z):
            expected += contrastive(unit(view), fused.detach().numpy(), 0.5, attention.detach().numpy())
    assert expected == loss_of(trainer)


@torch.no_grad()
def test_gcfaggs_fusion_is_pytorchs_layer_and_company_stands_for_a_batch():
    ours, theirs = Fusion(6, 5, 4, 0.1).eval(), nn.TransformerEncoderLayer(6, 1, 5).eval()
    theirs.self_attn, theirs.linear1, theirs.linear2 = ours.attention, ours.feed_forward[0], ours.feed_forward[-1]
    rows = torch.randn(9, 6, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(ours(rows)[0], nn.functional.normalize(ours.output(theirs(rows))))
    torch.testing.assert_close(ours(rows[:3], company=rows[3:])[0][2], ours(rows[2:])[0][0])


@pytest.mark.parametrize(("widths", "distance"), [((5, 4), "euclidean"), ((5, 4, 3), "cosine")])
def test_cgcn(widths, distance):
    trainer, views = at_epoch(CGCN, 0, widths, distance=distance, contrast_weight=2)
    network, x, z = parts(trainer, views)
    every, expected = through(network.encoders, views), errors(through(network.decoders, z), x)
    for r, v, u in product((1, 2, 3), range(len(views)), range(len(views))):
        neighbours = cdist(views[v][ROWS], views[v], distance).argsort(1)[:, r - 1]
        expected += 2 / 3 / (r * (log(3) + 0.5772156649)) * contrastive(every[u][neighbours], z[v])
    assert expected == loss_of(trainer)


def test_the_stacked_losss_gradient():
    rows = torch.randn(2, 5, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    assert torch.autograd.gradcheck(lambda both: 3 * stacked_loss(*both), rows)


@pytest.mark.parametrize(("epoch", "corrected"), [(49, False), (50, False), (50, True)])
def test_roll(epoch, corrected):
    trainer, views = at_epoch(ROLL, epoch, corrected=corrected, contrast_weight=0.3, pseudo_label_weight=2)
    network, x, h = parts(trainer, views)
    h = list(map(unit, h))
    s, expected = h[0] @ h[1].T / 0.5, errors(through(network.decoders, [np.hstack(h)] * 2), x)
    if epoch == 49:
        assert expected - 0.3 * log(softmax(s, 1).diagonal()).mean() == loss_of(trainer)
        return
    expected += 0.3 * sum((0.9 * exp(s[i]).sum() ** 0.1 - exp(0.1 * s[i, i])) / 0.1 for i in range(B))
    centres, labels = trainer.memory["centres"].numpy(), trainer.memory["labels"].numpy()
    shares = [softmax(codes @ centres.T, axis=1 if corrected else 0) for codes in h]
    agreement = (shares[0] * shares[1]).sum(1)
    for v, i in product((0, 1), range(B)):
        logs = log(shares[v][:, labels[v, ROWS[i]]])
        expected -= 2 * agreement[i] / agreement.sum() * (logs[i] if corrected else logs.sum()) / B
    assert expected == loss_of(trainer)
    assert (adjusted_rand_score(blobs(24)[1], labels[0]) > 0.3) == corrected


def canonical_correlations(z, ridge):
    centred = [codes - codes.mean(0) for codes in z]
    roots = [fractional_matrix_power(np.cov(h.T) + ridge * np.eye(3), -0.5) for h in centred]
    return np.linalg.svd(roots[0] @ (centred[0].T @ centred[1] / (len(z[0]) - 1)) @ roots[1], compute_uv=False)


def test_dccae_and_its_projections():
    trainer, views = at_epoch(DCCAE, 0)
    network, x, z = parts(trainer, views)
    correlation = np.sqrt(canonical_correlations(z, 1e-3) ** 2 + 1e-3).sum()
    assert 1e-3 * errors(through(network.decoders, z), x) - correlation == loss_of(trainer)

    trainer.method._before_encoding(trainer)
    first, second = (codes.detach().numpy() for codes in trainer.method._encode(network.eval(), trainer.views)[:2])
    expected = canonical_correlations(through(network.encoders, views), 1e-4)
    np.testing.assert_allclose(first.T @ second / 23, np.diag(expected), atol=1e-4)


def test_bmvc_against_its_updates_with_samples_as_columns():
    views, random = blobs(60)[0], np.random.default_rng(0)
    method, rows, features = BMVC(3, bits=8, landmarks=20), random.permutation(60)[:20], []
    state = method._learn(views, 0, progress := Progress())
    for view in views:
        distances = cdist(view[rows], view)
        phi = exp(-(distances**2) / (2 * (2 * distances.min(0).mean()) ** 2))
        features.append(phi - phi.mean(1, keepdims=True))
    random.permutation(60)
    codes = np.sign(np.linalg.svd(features[0])[0][:, 7::-1].T @ features[0])
    # A principal direction has no sign of its own, so take the model's.
    codes *= np.sign((codes * method._embed(state, views)[0].T).sum(1, keepdims=True))
    centres, alpha = codes[:, random.permutation(60)[:3]], np.full(2, 0.5)
    members = np.eye(3)[:, (centres.T @ codes).argmax(0)]
    for _ in range(7):
        maps = [codes @ phi.T @ np.linalg.inv(0.99 * phi @ phi.T + 0.003 * np.eye(20)) for phi in features]
        fits = [u @ phi for u, phi in zip(maps, features, strict=True)]
        codes = np.where(alpha[0] ** 5 * fits[0] + alpha[1] ** 5 * fits[1] + 1e-5 * centres @ members > 0, 1, -1)
        for _ in range(10):
            centres = np.where(codes @ members.T >= 0, 1, -1)
            for _ in range(3):
                step = (codes @ members.T - 0.001 * np.ones((8, 8)) @ centres) / 0.01
                centres = np.where(centres + step >= 0, 1, -1)
            members = np.eye(3)[:, (centres.T @ codes).argmax(0)]
        norm = np.linalg.norm
        misfits = [norm(codes - fits[v]) ** 2 - 0.01 * norm(fits[v]) ** 2 + 0.003 * norm(maps[v]) ** 2 for v in (0, 1)]
        objective = alpha**5 @ misfits + 1e-5 * norm(codes - centres @ members) ** 2
        alpha = np.power(misfits, -1 / 4) / np.power(misfits, -1 / 4).sum()
    assert progress.losses[-1] == pytest.approx(objective, rel=1e-5)
    np.testing.assert_array_equal(method._read_out(state, views, 0).labels, members.argmax(0))
