"""Trust beside the cosine and negCLIPLoss, on pairs made wrong on purpose: python benchmarks/wrong_pairs.py DATA

docs/results.md says which files the folder DATA must hold. Figures are means over the seeds.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

import extractors
from corregen import CorreGenPlus, PairMixture, read_features
from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import clustering_scores
from corregen.numeric.scaling import unit

# Of the Flickr8k rows, the first 1,000 only lend their captions, so that a replaced caption's own photo is absent.
LENDERS, FLICKR_CLUSTERS, NEAREST, PHOTOS_WITH_FIVE = 1000, 40, 20, 300
BOILERPLATE = [
    "Click here to subscribe to our newsletter",
    "This site uses cookies to improve your experience",
    "All rights reserved. Terms of use and privacy policy",
    "Sorry, this page could not be found",
    "IMG_2041.JPG",
]
PLACEHOLDERS = [("No image", "lightgrey"), ("404", "white"), ("Photo coming soon", "wheat"), ("", "grey")]


class Pairs(NamedTuple):
    views: list[np.ndarray]
    wrong: np.ndarray
    labels: np.ndarray | None = None


@cache
def load(data: Path, name: str) -> Pairs:
    if name.endswith(".mat"):
        found = read_features(data / name)
        views, labels = found.views[1:3] if "LandUse" in name else found.views[:2], found.labels
    else:
        arrays = np.load(data / f"vectors/{name}-siglip.npz")
        views, labels = [arrays[view].astype(np.float32) for view in ("image", "text")], arrays.get("labels")
    classes = None if labels is None else np.unique(labels, return_inverse=True)[1]
    return Pairs(list(views), np.zeros(len(views[0]), bool), classes)


def replaced(data: Path, seed: int, share: float, nearest: int = LENDERS) -> Pairs:
    """A share of the captions give way to one of the `nearest` lent captions."""
    (images, texts), random = load(data, "flickr8k").views, np.random.default_rng(seed)
    lent, texts = texts[:LENDERS], texts[LENDERS:].copy()
    wrong = random.random(len(texts)) < share
    by_nearness = np.argsort(-unit(texts[wrong]) @ unit(lent).T, axis=1)
    texts[wrong] = lent[by_nearness[np.arange(wrong.sum()), random.integers(nearest, size=wrong.sum())]]
    return Pairs([images[LENDERS:], texts], wrong)


def reused(data: Path, seed: int) -> Pairs:
    """Each of 330 captions is on its own photo, and on one of the three other photos that are most like it."""
    (images, texts), random = load(data, "flickr8k").views, np.random.default_rng(seed)
    own, rest = np.split(random.permutation(len(images)), [330])
    by_nearness = np.argsort(-unit(images[own]) @ unit(images[rest]).T, axis=1)
    alike = rest[by_nearness[np.arange(330), random.integers(3, size=330)]]
    return Pairs([images[np.r_[own, alike]], texts[np.r_[own, own]]], np.arange(660) >= 330)


def five_captions(data: Path, seed: int) -> Pairs:
    kept = Path("cache/flickr8k-five-captions.npz")
    if not kept.exists():
        photos = pd.read_csv(data / "vectors/flickr8k-siglip.csv")["image"][LENDERS : LENDERS + PHOTOS_WITH_FIVE]
        row_of = dict(zip(photos, photos.index, strict=True))
        lines = (line.split("\t") for line in (data / "flickr8k/Flickr8k.token.txt").read_text().splitlines())
        pairs = [(row_of[photo], text) for name, text in lines if (photo := name.split("#")[0]) in row_of]
        images = load(data, "flickr8k").views[0][[row for row, _ in pairs]]
        kept.parent.mkdir(exist_ok=True)
        np.savez(kept, image=images, text=extractors.create("siglip-text")(text for _, text in pairs))
    views = list(np.load(kept).values())
    return Pairs(views, np.zeros(len(views[0]), bool))


@cache
def junk_vectors(view: int) -> np.ndarray:
    if view == 1:
        return extractors.create("siglip-text")(BOILERPLATE)
    with TemporaryDirectory() as folder:
        for number, (words, colour) in enumerate(PLACEHOLDERS):
            image = Image.new("RGB", (320, 240), colour)
            ImageDraw.Draw(image).text((160, 120), words, fill="black", anchor="mm", font_size=32)
            image.save(Path(folder, f"{number}.png"))
        return extractors.create("siglip")(sorted(Path(folder).iterdir()))


def with_junk(data: Path, seed: int, view: int) -> Pairs:
    views, random = [side[LENDERS:].copy() for side in load(data, "flickr8k").views], np.random.default_rng(seed)
    wrong = random.random(len(views[0])) < 0.1
    views[view][wrong] = random.choice(junk_vectors(view), wrong.sum())
    return Pairs(views, wrong)


def shuffled(data: Path, seed: int, name: str, share: float) -> Pairs:
    (anchors, sides), wrong, labels = load(data, name)
    partners = Noise.draw(len(wrong), 2, share, 0, seed).partners[1]
    return Pairs([anchors, sides[partners]], partners != np.arange(len(wrong)), labels)


def swapped_in_class(data: Path, seed: int, name: str) -> Pairs:
    (anchors, sides), wrong, labels = load(data, name)
    chosen, partners = np.random.default_rng(seed).permutation(len(wrong))[: len(wrong) // 10], np.arange(len(wrong))
    for label in np.unique(labels):
        members = chosen[labels[chosen] == label]
        partners[members] = np.roll(members, 1)
    return Pairs([anchors, sides[partners]], partners != np.arange(len(wrong)), labels)


CASES: dict[str, Callable[[Path, int], Pairs]] = {
    "Flickr8k, 19 % near misses": partial(replaced, share=0.19, nearest=NEAREST),
    **{f"Flickr8k, {share} % replaced": partial(replaced, share=share / 100) for share in (0, 19, 50)},
    "Flickr8k, five captions a photo": five_captions,
    "Flickr8k, captions reused": reused,
    "Flickr8k, 10 % boilerplate": partial(with_junk, view=1),
    "Flickr8k, 10 % placeholders": partial(with_junk, view=0),
    "LandUse21, 10 % swapped in class": partial(swapped_in_class, name="features/LandUse_21.mat"),
    "UCI digits, 10 % swapped in class": partial(swapped_in_class, name="mat-layouts/UCI_X1toX3_T.mat"),
    "Recipes5k, 10 % swapped in class": partial(swapped_in_class, name="recipes5k"),
    **{f"Recipes5k, {n} % shuffled": partial(shuffled, name="recipes5k", share=n / 100) for n in (35, 0, 50)},
}


def simple_filters(images: np.ndarray, texts: np.ndarray) -> dict[str, np.ndarray]:
    """negCLIPLoss has all the rows as its batch."""
    logits = unit(images) @ unit(texts).T / 0.01
    rivals = (logsumexp(logits, axis=0) + logsumexp(logits, axis=1)) / 2
    return {"cosine": logits.diagonal(), "negCLIPLoss": logits.diagonal() - rivals}


def figures(pairs: Pairs, estimator: type[PairMixture], seed: int) -> dict[str, float]:
    views, wrong, labels = pairs
    model = estimator(FLICKR_CLUSTERS if labels is None else labels.max() + 1, random_state=seed).fit(views)
    flagged = (model.pair_trust_ < 0.5) & model.reliable_
    low, high = model.mismatch_interval_ or (np.nan, np.nan)
    found = {"right flagged": flagged[~wrong].mean(), "true rate": wrong.mean(), "rate": model.mismatch_rate_}
    found |= {"low": low, "high": high}
    if wrong.any():
        scores = {"trust": model.pair_trust_} | (simple_filters(*views) if views[0].shape == views[1].shape else {})
        found |= {f"AUROC, {name}": roc_auc_score(wrong, -score) for name, score in scores.items()}
        found["wrong flagged"] = flagged[wrong].mean()
    return found if labels is None else found | {"ACC": clustering_scores(labels, model.labels_)["acc"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    parser.add_argument("--pair-mixture", action="store_true", help="instead of corregen-plus")
    given = parser.parse_args()
    estimator = PairMixture if given.pair_mixture else CorreGenPlus
    for name, case in CASES.items():
        if given.only in name:
            runs = pd.DataFrame(figures(case(given.data, seed), estimator, seed) for seed in range(given.seeds))
            means = runs.mean(skipna=False)
            print(f"{name}: " + "; ".join(f"{figure} {mean:.4f}" for figure, mean in means.items()), flush=True)


if __name__ == "__main__":
    main()
