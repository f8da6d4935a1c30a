"""Training against the baseline and the floor."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import torch
from baseline import Baseline
from sklearn.exceptions import ConvergenceWarning
from timing import DATA, HAS_GPU, Row, in_turn, seconds
from torch.utils.flop_counter import FlopCounterMode

from corregen import CANDY, Contrastive, CorreGen, read_features
from corregen.evaluation.scores import clustering_scores
from corregen.nn.hardware import choose_precision, flushed_denormals
from corregen.numeric.scaling import ZScore

warnings.simplefilter("ignore", ConvergenceWarning)

SIDES = {"cpu": 1024, "cuda": 8192}
"""Of the matrices whose product gives the best rate."""


def synthetic(n_rows: int, widths: tuple[int, int], n_classes: int) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    labels = random.integers(n_classes, size=n_rows)
    return [random.normal(size=(n_classes, d))[labels] + 2 * random.normal(size=(n_rows, d)) for d in widths]


def scene15() -> tuple[str, list[np.ndarray]]:
    if (path := DATA / "features/Scene_15.mat").exists():
        return "Scene15", read_features(path).views[1::-1]
    return "synthetic rows of Scene15's shape", synthetic(4485, (59, 20), 15)


def whole_run(method: Contrastive, views: list[np.ndarray], repeats: int) -> tuple[float, float, float]:
    """The seconds of ours, of the baseline and of the floor, from single epochs of each phase of 200."""
    device = torch.device(method.device)
    ours = method._trainer([ZScore.of(view)(view) for view in views], 0)
    name = type(method).__name__.lower()
    baseline = Baseline(name, views, method.n_clusters, method.batch_size, method.device)
    rate, totals = 0.0, np.zeros(3)
    for first, end in pairwise([0, ours.warmup_epochs, *[100] * (name == "corregen"), 200]):
        # A replayed step would not be counted.
        with flushed_denormals(), patch.object(ours, "uses_graphs", False), FlopCounterMode(display=False) as counter:
            ours._epoch(first)

        def our_epoch(first: int = first) -> None:
            with flushed_denormals():
                ours._epoch(first)

        if ours.uses_graphs:
            our_epoch()  # with the call that warms up, every step has then been captured
        times = in_turn([our_epoch, partial(baseline.epoch, first, ours.warmup_epochs)], repeats)
        totals += (end - first) * np.array([*times, counter.get_total_flops()])
        rate = max(rate, best_rate(device))  # a busy moment must not raise the floor
    return tuple(totals / [1, 1, rate])


def best_rate(device: torch.device) -> float:
    """Operations per second of a large product, in the faster type and its quickest try."""
    side = SIDES[device.type]
    squares = [torch.rand(side, side, device=device).to(kind) for kind in (torch.bfloat16, torch.float32)]
    return 2 * side**3 / min(seconds(partial(torch.mm, square, square)) for square in squares for _ in range(50))


def against_baseline(work: str, method: Contrastive, views: list[np.ndarray], target: int, repeats: int) -> list[Row]:
    if method.device == "cuda" and not HAS_GPU:
        return [Row(work, "unmeasured: no GPU", f"{target}x the baseline", None)]
    ours, baseline, floor = whole_run(method, views, repeats)
    measured = f"{baseline / ours:.1f}x: {ours:.0f} s against {baseline:.0f} s (floor {floor:.0f} s)"
    rows = [Row(work, measured, f"{target}x the baseline", baseline >= target * ours)]
    if isinstance(method, CorreGen) and method.device == "cpu":
        if choose_precision("auto", torch.device("cpu")) == "float32":
            rows = [Row(work, measured, f"{target}x the baseline, with bfloat16", None)]
        rows.append(Row(work, f"{ours / floor:.2f}x the floor", "within 2x", ours <= 2 * floor))
    return rows


def corregen(repeats: int) -> Iterator[Row]:
    name, views = scene15()
    yield from against_baseline(f"CorreGen on {name}, CPU", CorreGen(15, device="cpu"), views, 5, repeats)
    yield from against_baseline(f"CorreGen on {name}, GPU", CorreGen(15, device="cuda"), views, 20, repeats)
    large, views = CorreGen(101, batch_size=1024, warmup=0.25, device="cuda"), synthetic(22_716, (768, 768), 101)
    yield from against_baseline("CorreGen at Food-101's size, synthetic, GPU", large, views, 15, repeats)


def candy(repeats: int) -> Iterator[Row]:
    name, views = scene15()
    for device, where in (("cpu", "CPU"), ("cuda", "GPU")):
        yield from against_baseline(f"CANDY on {name}, {where}", CANDY(15, device=device), views, 3, repeats)


def accuracy(repeats: int) -> Iterator[Row]:
    """Whole runs of both, one for each of `repeats` seeds, with the same read-out."""
    data = read_features(DATA / "features/LandUse_21.mat")
    views, device, scores = data.views[1:], "cuda" if HAS_GPU else "cpu", []
    for seed in range(repeats):
        torch.manual_seed(seed)
        np.random.seed(seed)
        baseline = Baseline("corregen", views, 21, 512, device)
        for epoch in range(200):
            baseline.epoch(epoch)
        (anchors, _), (keys, decoded) = baseline.embed()
        model = CorreGen(21, random_state=seed)
        theirs = model._fuse_and_cluster({}, [anchors, keys], model._align_rows([anchors, decoded], seed), seed).labels
        ours = model.fit(views).labels_
        scores.append([clustering_scores(data.labels, clusters)["acc"] for clusters in (ours, theirs)])
        yield Row(f"ACC on LandUse21, seed {seed}", "{:.1f} against {:.1f}".format(*scores[-1]), "", None)
    means, spreads = np.mean(scores, 0), np.std(scores, 0, ddof=1)
    measured = f"{means[0]:.1f} ± {spreads[0]:.1f} against {means[1]:.1f} ± {spreads[1]:.1f}"
    yield Row("ACC on LandUse21", measured, "within the baseline's spread", means[0] >= means[1] - spreads[1])
