"""Every method and family of extractors on the simulated GPU, against its own result on the CPU."""

import numpy as np
import pytest
import torch
from simulated_gpu import simulated_gpu
from small_methods import ON_GPU, STATIC, small
from support import blobs, save_stripes

import corregen
import extractors
from corregen.errors import InputError
from corregen.nn.spectrum import without_small_singular_values
from corregen.numeric.scaling import unit

VIEWS = blobs(30)[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + torch.ones(3), "both the GPU and the CPU"),
        (lambda x: torch.nn.Linear(3, 1)(x), "both the GPU and the CPU"),
        (lambda x: torch.ones(3)[x.long()], "both the GPU and the CPU"),
        (lambda x: (2 * x)[:2].numpy(), "use .cpu"),
        (lambda x: torch.rand(3, generator=torch.Generator(), device=x.device), "generator of another device"),
    ],
)
def test_the_gpu_refuses_what_a_real_one_does(mistake, message):
    with simulated_gpu(), pytest.raises((RuntimeError, TypeError), match=message):
        mistake(torch.ones(3).to("cuda"))


@pytest.mark.parametrize("name", sorted(ON_GPU - {"corregen-plus"}))
def test_a_network_learns_on_the_gpu_what_it_learns_on_the_cpu(name):
    expected = small(name, device="cpu", dropout=0).fit(VIEWS)  # each device draws dropout's masks in its own way
    with simulated_gpu() as counts:
        found = small(name, dropout=0).fit(VIEWS)
        assert len(found.predict(VIEWS)) == 30
    assert counts["operations"] > 100
    np.testing.assert_allclose(found.loss_curve_, expected.loss_curve_, rtol=1e-3)


@pytest.mark.parametrize("name", ["corregen", "candy", "dcp"])
def test_bfloat16_is_chosen_and_runs(name):
    with simulated_gpu():
        losses = small(name, precision="auto").fit(VIEWS).loss_curve_
    exact = small(name).fit(VIEWS).loss_curve_
    assert losses != exact
    assert losses[0] == pytest.approx(exact[0], rel=0.1)


@pytest.mark.parametrize("name", STATIC)
def test_steps_that_would_share_a_graph_do_the_same_work(name, monkeypatch):
    """The same operations with the same numbers of the host's, and no wait or copy, which a graph cannot hold."""
    costs_by_graph = []

    def recorded(step, *_):
        costs = []
        costs_by_graph.append(costs)

        def counted(rows):
            before = counts.copy()
            result = step(rows)
            costs.append(counts - before)
            return result

        return counted

    with simulated_gpu() as counts, monkeypatch.context() as patches:
        patches.setattr("corregen.nn.training.GraphedStep", recorded)
        small(name, epochs=6, batch_size=7, ramp=1.0).fit(VIEWS)
    # A graph's first step is not captured.
    replayed = [costs[1:] for costs in costs_by_graph if len(costs) > 2]
    assert replayed
    for captured, *later in replayed:
        assert captured["waits"] == captured["bytes sent"] == 0
        assert all(cost == captured for cost in later)


def test_a_subclass_of_a_method_is_not_replayed():
    class Annealed(corregen.CorreGen):
        pass

    with simulated_gpu():
        views = [view.astype(np.float32) for view in VIEWS]
        trainers = [kind(3, widths=(8, 4))._trainer(views, 0) for kind in (corregen.CorreGen, Annealed)]
    assert [trainer.uses_graphs for trainer in trainers] == [True, False]


@pytest.mark.parametrize("seed", range(3))
def test_the_gpus_spectral_cut_is_the_svds(seed):
    """As in CANDY, most singular values lie near the cut."""
    random = np.random.default_rng(seed)
    left, right = np.linalg.qr(random.normal(size=(2, 200, 200)))[0]
    values = np.r_[random.uniform(0, 1.5, 40), 0.2 + random.choice([-1, 1], 160) * np.geomspace(1e-4, 1e-2, 160)]
    with simulated_gpu():
        found = without_small_singular_values(torch.tensor(left * values @ right).float().to("cuda"), 0.2).cpu()
    np.testing.assert_allclose(found, left * (values * (values >= 0.2)) @ right, atol=1e-4)


@pytest.mark.parametrize("name", ["pair-mixture", "corregen-plus"])
def test_our_own_methods_give_the_same_verdicts_on_the_gpu(name, monkeypatch):
    monkeypatch.setattr("corregen.methods.pair_mixture.MIN_ROWS_FOR_GPU", 0)
    monkeypatch.setattr("corregen.numeric.axes._MANY_ROWS", 0)
    monkeypatch.setattr("corregen.methods.corregen_plus._FEWEST_FOR_NETWORK", 0)
    monkeypatch.setattr("corregen.methods.corregen_plus._mixture_wins", lambda *_: False)
    images = blobs(120, widths=[12])[0][0]
    views = [images, (images + np.random.default_rng(0).normal(0, 0.3, images.shape))[[119, *range(1, 119), 0]]]
    expected = small(name, device="cpu", epochs=1).fit(views)
    with simulated_gpu() as counts:
        found = small(name, epochs=1).fit(views)
        np.testing.assert_allclose(found.score_pairs(views), expected.score_pairs(views), atol=0.02)
    assert counts["operations"] > 500
    np.testing.assert_array_equal(found.labels_, expected.labels_)


def test_a_gpu_that_is_asked_for_must_be_there(monkeypatch):
    monkeypatch.setattr("corregen.methods.pair_mixture.MIN_ROWS_FOR_GPU", 0)
    with pytest.raises(InputError, match="sees no such GPU"):
        corregen.PairMixture(3, device="cuda:9").fit(VIEWS)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["vit", "bert", "resnet50", "alexnet"])
def test_an_extractor_gives_the_cpus_vectors(name, precision, tiny_checkpoints, tmp_path):
    own = {"model": tiny_checkpoints[name]} if name in tiny_checkpoints else {"pretrained": False}
    own |= {"model": "test_resnet"} if name == "resnet50" else {}
    items = ["apple pie", "miso"] if name == "bert" else [save_stripes(tmp_path / f"{k}.png", k) for k in range(2)]
    expected = extractors.create(name, device="cpu", precision="float32", **own)(items)
    with simulated_gpu() as counts:
        extractor = extractors.create(name, device="auto", precision=precision, **own)
        sent = counts["bytes sent"]
        found = extractor(items)
        if name != "bert":
            assert counts["bytes sent"] - sent <= 2 * extractor.prepare(items[0]).numel() + 24
    assert extractor.batch_size == (64 if name == "alexnet" else 128)
    assert extractor.facts()["device"] == "cuda"
    assert counts["operations"] > 10
    assert (unit(found) * unit(expected)).sum(1).min() > 0.999


def test_the_gpu_has_its_next_batch_while_the_host_stores_the_last(tiny_checkpoints, tmp_path):
    """Whole batches of missing files stand at the start, between the others, and at the end."""
    rows = [2, 3, 6, 8, 9]
    items = [save_stripes(tmp_path / f"{row}.png", row) if row in rows else tmp_path / "gone.png" for row in range(12)]
    settings = {"model": tiny_checkpoints["vit"], "precision": "float32"}
    expected = extractors.create("vit", device="cpu", **settings)([items[row] for row in rows])
    with simulated_gpu() as counts:
        extractor, events, batches = extractors.create("vit", device="auto", batch_size=2, **settings), [], []
        waits = counts["waits"]
        extractor.network.register_forward_hook(lambda *_: events.append(f"launch, {counts['waits'] - waits} fetched"))
        for batch in extractor.stream(items, threads=2):
            assert not torch.is_inference_mode_enabled()
            events.append("store"), batches.append(batch)
    assert events[:5] == ["launch, 0 fetched", "launch, 1 fetched", "store", "launch, 2 fetched", "store"]
    assert [row for batch in batches for row in batch.rows] == rows
    assert [row for batch in batches for row in batch.failures] == [0, 1, 4, 5, 7, 10, 11]
    np.testing.assert_allclose(np.concatenate([batch.vectors for batch in batches]), expected, atol=1e-4)
