"""What the baselines get from `Neural`, and the schedules that are their own."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from support import blobs
from torch import nn

from corregen import CGCN, DCCAE, DCP, DIVIDE, PVC, ROLL, SURE, CorreGen, GCFAgg, KMeans, Method, MvCLN, Neural
from corregen.errors import InputError
from corregen.methods import _steps as steps
from corregen.nn.history import History
from corregen.nn.progress import Progress
from corregen.numeric.matching import soft_matching
from corregen.numeric.scaling import unit
from corregen.pipeline.settings.config import Configuration

NETWORKS = [DCP, MvCLN, SURE, PVC, GCFAgg, CGCN, ROLL, DCCAE]
VIEWS = blobs(30)[0]


def tiny(kind, **settings):
    few_pairs = {"negatives": 1} if issubclass(kind, MvCLN) else {}
    usual = {"epochs": 4, "widths": (8, 4), "batch_size": 15, "precision": "float32", "device": "cpu", **few_pairs}
    return kind(3, random_state=0, **usual | settings)


def curves(method):
    method._learn(VIEWS, 0, progress := Progress())
    return progress.curves


@pytest.mark.parametrize(
    ("kind", "part", "widths"),
    [
        (DCP, "encoders", [20, 1024, 1024, 1024, 128]),
        (DCP, "decoders", [128, 1024, 1024, 1024, 20]),
        (DCP, "predictors", [128, 128, 256, 128, 256, 128, 128]),
        (MvCLN, "encoders", [20, 1024, 1024, 1024, 10]),
        (SURE, "decoders", [20, 1024, 1024, 1024, 20]),
        (PVC, "encoders", [20, 1024, 1024, 20]),
        (GCFAgg, "decoders", [512, 2000, 500, 500, 20]),
        (CGCN, "encoders", [20, 20, 59, 1024, 32]),
        (CGCN, "decoders", [32, 32, 1024, 59, 20, 20]),
        (ROLL, "encoders", [20, 1024, 1024, 512]),
        (ROLL, "decoders", [1024, 1024, 1024, 20]),
        (DCCAE, "encoders", [20, 1024, 1024, 1024, 15]),
    ],
)
def test_the_networks_have_the_published_shapes(kind, part, widths):
    with torch.device("meta"):
        layers = [x for x in getattr(kind(15)._network([59, 20]), part)[1] if isinstance(x, nn.Linear)]
    assert [layers[0].in_features, *(layer.out_features for layer in layers)] == widths


@pytest.mark.parametrize("kind", NETWORKS)
def test_history_and_a_resume_change_nothing(kind, tmp_path):
    method, saved, before = tiny(kind), tmp_path / "checkpoint", torch.get_rng_state()
    unbroken = method._learn(VIEWS, 0, plain := Progress())
    for stop in (1, 3, 4, 4):
        progress = Progress(lambda epochs, stop=stop: range(epochs.start, stop), saved, interval=0, history={})
        state = method._learn(VIEWS, 0, progress)
    np.testing.assert_equal(state, unbroken)
    assert progress.curves == plain.curves
    assert torch.equal(before, torch.get_rng_state())

    kept = History(progress.history).embeddings()
    assert list(kept) == ([] if kind is GCFAgg else [1, 2, 3, 4])
    if kept:
        encoded = method._encoded(state, [method._fit_scaling(view)(view) for view in VIEWS])
        np.testing.assert_allclose(kept[4], encoded, atol=np.abs(encoded).max() / 127)
        midway, final = steps.read_out_midway(method, encoded, 2, 0), steps.read_out(method, state, VIEWS, 0)
        np.testing.assert_array_equal(midway.labels, final.labels)


@pytest.mark.parametrize("kind", [*NETWORKS, CorreGen])
def test_no_tensor_is_left_on_the_default_device(kind):
    """On a GPU, a tensor that names no device would be on the CPU. Here it would have no values."""
    with torch.device("meta"):
        model = tiny(kind, epochs=3, precision="bfloat16").fit(VIEWS)
        assert np.isfinite(model.transform(VIEWS)).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("kind", NETWORKS)
def test_a_run_on_a_gpu_repeats(kind):
    np.testing.assert_allclose(*(tiny(kind, device="cuda").fit_transform(VIEWS) for _ in range(2)), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "scalar", "present"),
    [
        (DCP, "prediction", [False, True]),
        (GCFAgg, "contrast", [False, True]),
        (ROLL, "pseudo_label", [False, True]),
        (PVC, "matching", [False, True, False]),
    ],
)
def test_the_shortest_run_reaches_every_phase(kind, scalar, present):
    assert [scalar in epoch for epoch in curves(tiny(kind, epochs=len(present)))] == present


def test_roll_rests_in_each_phases_first_epoch():
    trainer, moved = tiny(ROLL, epochs=6)._trainer([view.astype(np.float32) for view in VIEWS], 0), []
    for epoch in range(6):
        before = trainer.network.encoders[0][0].weight.clone()
        trainer._epoch(epoch)
        moved.append(not torch.equal(before, trainer.network.encoders[0][0].weight))
    assert moved == [False, True, False, True, True, True]


def test_mvcln_turns_robust_for_good_after_its_negatives_reach_the_margin():
    course = curves(tiny(MvCLN, epochs=12, negatives=10, batch_size=64, learning_rate=0.03))
    reached = [epoch["negative_distance"] >= epoch["margin"] for epoch in course].index(True)
    assert [epoch["robust"] for epoch in course] == [0] * (reached + 1) + [1] * (11 - reached)


def test_cgcn_stops_once_its_loss_has_settled_but_not_before_halfway():
    assert len(curves(tiny(CGCN, epochs=110, neighbours=1, batch_size=30, learning_rate=1e-12))) == 55


def test_dccae_matches_its_count_of_steps():
    assert [DCCAE()._epoch_count(n_rows) for n_rows in (100, 2100, 50_400)] == [1260, 630, 20]
    assert DCCAE(epochs=50)._epoch_count(2100) == 50


def test_pvc_reads_out_with_the_matching_that_it_was_fitted_to():
    method = tiny(PVC, epochs=3, learning_rate=0.05)
    scaled = [method._fit_scaling(view)(view) for view in VIEWS]
    (trainer := method._trainer(scaled, 0)).run(Progress())
    assert {int(moments["step"]) for moments in trainer.optimizer.state.values()} == {1}
    parts, weights = method._embed_and_pair(method._learn(VIEWS, 0, Progress()), scaled, 0)
    np.testing.assert_allclose(weights[1].toarray(), trainer.memory["matching"], atol=1e-4)
    assert not np.allclose(soft_matching(cdist(*parts, "sqeuclidean")), weights[1].toarray(), atol=1e-3)


def test_sure_can_share_its_networks():
    network = tiny(SURE, shared_networks=True)._network([5, 5])
    assert network.encoders[0] is network.encoders[1]
    assert network.decoders[0] is network.decoders[1]


@pytest.mark.parametrize(
    ("method", "views", "message"),
    [
        *(
            (tiny(kind), [*VIEWS, VIEWS[0]], f"{kind.__name__} is defined for two views, and there are 3")
            for kind in (MvCLN, SURE, PVC, ROLL, DCCAE)
        ),
        (tiny(PVC), blobs(25_001, (1, 1))[0], "at most 25,000, not 25,001"),
        (tiny(SURE, shared_networks=True), VIEWS, r"one width, not \[12, 7\]"),
        (tiny(DCP, scaling="minmax"), VIEWS, "scaling must be zscore, feature-range, view-range or none"),
        *((tiny(kind, scaling="none"), [1e37 * view for view in VIEWS], "stopped being finite") for kind in NETWORKS),
    ],
)
def test_refusals(method, views, message):
    with pytest.raises(InputError, match=message):
        method.fit(views)


@dataclass(eq=False, repr=False, kw_only=True)
class Dropping(Neural):
    """Draws from PyTorch's global generator, as a user's layers do."""

    def _network(self, widths):
        return nn.ModuleList(nn.Sequential(nn.Dropout(), nn.Linear(width, 3)) for width in widths)

    def _encode(self, network, views):
        return [encoder(view) for encoder, view in zip(network, views, strict=True)]

    def _batch_loss(self, trainer, rows):
        trainer.log(step=trainer.step)
        return nn.functional.mse_loss(*self._encode(trainer.network, trainer.inputs(rows)))


def test_a_users_network_is_seeded_and_its_scalars_are_averaged():
    method = Dropping(3, epochs=2, batch_size=7, precision="float32", random_state=0)
    first = curves(method)
    torch.rand(1)
    assert curves(method) == first
    assert [epoch["step"] for epoch in first] == [1.5, 1.5]
    assert method.fit(VIEWS).loss_curve_ == [epoch["loss"] for epoch in first]


class SameSpace(Method):
    def _embed(self, state, scaled):
        return [unit(view) for view in scaled]


class PairsItself(Method):
    def _embed_and_pair(self, state, scaled, seed):
        parts, partners = super()._embed_and_pair(state, scaled, seed)
        return parts, partners[:, ::-1]


@pytest.mark.parametrize("alignment", ["paired", "nearest", "greedy", "soft"])
def test_any_method_can_be_aligned(alignment):
    view, order = np.random.default_rng(0).normal(size=(30, 20)), np.random.default_rng(1).permutation(30)
    found = steps.read_out(SameSpace(3, alignment=alignment), {}, [view, view[order]], 0)
    np.testing.assert_array_equal(found.partners[1], np.arange(30) if alignment == "paired" else order.argsort())


def test_a_method_says_which_alignment_it_has():
    methods = KMeans(), CorreGen(), DIVIDE(own_readout=True), SURE(), PVC(), SameSpace(alignment="soft"), PairsItself()
    assert list(map(steps.alignment, methods)) == ["paired", "nearest", "paired", "greedy", "soft", "soft", "own"]


def test_the_config_aligns_a_users_method_without_training_it_again():
    entry = {"method_catalogue": {"mine": {"estimator": "mine:Mine"}}}
    asked = {"alignment": "greedy", "chunk_size": 64}
    choice = Configuration([entry, {"settings": {"mine": asked}}]).method("mine", "scene15-paper")
    assert (choice.settings, choice.training_settings) == (asked, {})
    assert Configuration([entry]).method("mine", "scene15-paper").settings == {}
    with pytest.raises(InputError, match=r"settings\.mine\.alignment must be paired, nearest, greedy or soft"):
        Configuration([entry, {"settings": {"mine": {"alignment": "closest"}}}])
