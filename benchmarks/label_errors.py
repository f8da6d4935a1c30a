"""`--check` beside cleanlab, on the same embeddings.

    OMP_NUM_THREADS=1 python benchmarks/label_errors.py [EMBEDDINGS]

CORREGEN_DATA must hold the sets, and cleanlab must be installed. It gets the probabilities of a cross-validated
logistic regression. The embeddings that are computed here are kept in the folder EMBEDDINGS, for the next run.
"""

import os
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

import extractors
from corregen.checks import values
from corregen.checks.values.model import COMMON_ROWS
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows
from extractors import catalogue
from extractors.queries import embed_texts

# The constants were tuned on the sets of seeds 0 and 2 to 5.
SEED = 1


@dataclass(frozen=True)
class Labelled:
    name: str
    images: list[np.ndarray]
    given: np.ndarray
    truth: np.ndarray
    text_model: str | None = None
    """The extractor that shares a space with the last view of the images."""
    captions: tuple[pd.Series, np.ndarray] | None = None
    """With their embeddings."""

    @property
    def views(self) -> list[np.ndarray]:
        return [*self.images, self.captions[1]] if self.captions else self.images


def embedded(name: str, extractor: str, images: Sequence[Path], folder: Path) -> np.ndarray:
    path = folder / f"{name}-{extractor}.npz"
    if not path.exists():
        np.savez(path, image=extractors.create(extractor, precision="bfloat16")(images))
    return np.asarray(np.load(path)["image"])


def cifar10n(data: Path, folder: Path) -> Iterator[Labelled]:
    """Crowd workers' own errors."""
    rows = pd.read_parquet(data / "cifar10n/train.parquet")
    truth = pd.read_csv(data / "cifar10n/truth.csv").set_index("id")["true_label"][rows["id"]].to_numpy(str)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{name}.jpg") for name in rows["id"]]
        for path, image in zip(paths, rows["image"], strict=True):
            path.write_bytes(image["bytes"])
        images = [embedded("cifar10n", extractor, paths, folder) for extractor in ("dinov2", "siglip2")]
    labelled = Labelled("CIFAR-10N", images, rows["label"].to_numpy(str), truth, "siglip2-text")
    yield labelled
    yield replace(labelled, name="CIFAR-10N, DINOv2 alone", images=images[:1], text_model=None)
    yield replace(labelled, name="CIFAR-10, clean", given=truth)


def catalogue_sets(data: Path, random: np.random.Generator) -> Iterator[Labelled]:
    """200 values give way to another from the same subCategory."""
    products = pd.read_csv(data / "fashion/products.csv")
    arrays = np.load(data / "vectors/fashion-siglip.npz")
    is_filled = products["baseColour"].notna().to_numpy()
    products = products[is_filled].reset_index(drop=True)
    images, titles = (arrays[view][is_filled].astype(np.float32) for view in ("image", "text"))
    for column in ("articleType", "baseColour"):
        truth = products[column].to_numpy(str)
        given = truth.copy()
        is_mixed = products.groupby("subCategory")[column].transform("nunique") > 1
        for row in random.choice(np.flatnonzero(is_mixed), 200, replace=False):
            is_other = (products["subCategory"] == products["subCategory"][row]) & (truth != truth[row])
            given[row] = random.choice(truth[is_other])
        yield Labelled(f"catalogue, {column}", [images], given, truth, captions=(products["title"], titles))
        yield Labelled(f"catalogue, {column}, images alone", [images], given, truth)


def dishes(data: Path, random: np.random.Generator) -> Iterator[Labelled]:
    """Parts of Recipes5k. An error is more likely to name a dish whose ingredients are alike."""
    arrays = np.load(data / "vectors/recipes5k-siglip.npz")
    classes, names = pd.factorize(pd.read_csv(data / "recipes5k/labels.csv")["class"], sort=True)
    recipes = directions(arrays["text"].astype(np.float32))
    means = directions(pd.DataFrame(recipes - recipes.mean(0)).groupby(classes).mean().to_numpy())
    likeness = softmax(6 * (means @ means.T).astype(float), axis=1) * (1 - np.eye(len(names)))

    def with_errors(name: str, rows: np.ndarray, share: float, weights: np.ndarray | int = 1) -> Iterator[Labelled]:
        given = classes[rows]
        for row in np.flatnonzero(random.random(len(rows)) < share):
            odds = likeness[given[row]] * weights
            given[row] = random.choice(len(names), p=odds / odds.sum())
        images = [arrays["image"][rows].astype(np.float32)]
        truth = classes[rows]
        yield Labelled(name, images, names[given].to_numpy(str), names[truth].to_numpy(str), "siglip-text")
        yield Labelled(f"{name}, numbers for names", images, given.astype(str), truth.astype(str), "siglip-text")

    # From 50 rows down to one.
    sizes = random.permutation(np.ceil(50 ** (1 - np.linspace(0, 1.15, len(names)))).astype(int))
    tail = np.concatenate([random.permutation(np.flatnonzero(classes == k))[:size] for k, size in enumerate(sizes)])
    yield from with_errors("long tail", tail, 0.1, sizes)
    of_few_classes = np.flatnonzero(np.isin(classes, random.choice(len(names), 25, replace=False)))
    yield from with_errors("stray names", random.permutation(of_few_classes)[:1000], 0.36)


def scenes(data: Path, folder: Path, random: np.random.Generator) -> Iterator[Labelled]:
    """A fifth of the labels are drawn anew. Nothing was tuned on this set."""
    paths = sorted((data / "scene15").glob("*/*/*.jpg"))[::7]
    truth = np.array([path.parent.name for path in paths])
    given = np.where(random.random(len(truth)) < 0.2, random.permutation(truth), truth)
    yield Labelled("Scene15, DINOv2 alone", [embedded("scene15-seventh", "dinov2", paths, folder)], given, truth)


def by_corregen(labelled: Labelled) -> pd.DataFrame:
    captions = labelled.captions[0] if labelled.captions else None
    table = pd.DataFrame({"pair_image": "image", "pair_text": captions}, range(len(labelled.given)), dtype="str")
    table = table.assign(cluster=0, picture_digest=pd.Series(dtype="str"), pair_code=None, pair_trust=np.nan)
    kinds = ["image" if number < len(labelled.images) else "text" for number in range(len(labelled.views))]
    rows = Rows(table, labelled.views, kinds, kinds)
    cells = pd.DataFrame({"label": labelled.given}, dtype="str")
    known = {"label": values.known_values("label", cells["label"])}
    encoder = None
    if labelled.text_model:
        embed = partial(embed_texts, catalogue.entry(labelled.text_model))
        encoder = values.NameEncoder(len(labelled.images) - 1, embed)
    found = values.judge(rows, cells, known, values.learn(rows, cells, known, encoder))
    found = found.rename(columns=lambda name: name.removeprefix("label_"))
    return found.assign(is_marked=found["trust"] < values.LEAST_TRUST)


def by_cleanlab(labelled: Labelled) -> pd.DataFrame:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    numbers, names = pd.factorize(labelled.given)
    points = np.hstack([directions(view) for view in labelled.views])
    folds = KFold(5, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # on classes that a fold lacks
        model = LogisticRegression(C=10, max_iter=200)
        probabilities = cross_val_predict(model, points, numbers, cv=folds, method="predict_proba")
        is_marked = find_label_issues(numbers, probabilities, n_jobs=1)
    trust = get_label_quality_scores(numbers, probabilities)
    return pd.DataFrame({"trust": trust, "is_marked": is_marked, "suggested": names[probabilities.argmax(1)]})


def figures(labelled: Labelled, found: pd.DataFrame) -> dict[str, float]:
    is_wrong = labelled.given != labelled.truth
    sizes = pd.Series(labelled.given).groupby(labelled.given).transform("size")
    is_right_and_rare = ~is_wrong & (sizes < COMMON_ROWS)
    scores = {"rows": len(found), "wrong": is_wrong.sum(), "marked": found["is_marked"].sum()}
    if is_wrong.any():
        scores["AUROC"] = roc_auc_score(is_wrong, -found["trust"].fillna(1))
        scores["F1"] = f1_score(is_wrong, found["is_marked"])
    scores["right and rare"] = is_right_and_rare.sum()
    scores["of those, marked"] = found["is_marked"][is_right_and_rare].sum()
    if "confidence" in found:
        is_taken = found["confidence"] >= 0.9
        scores["relabelled at 0.9"] = is_taken.sum()
        scores["of those, true"] = (found["suggested"] == labelled.truth)[is_taken].sum()
        scores["of those, right before"] = (is_taken & ~is_wrong).sum()
    return scores


def table(data: Path, embeddings: Path | None = None) -> pd.DataFrame:
    """A line for each set and tool."""
    random = np.random.default_rng(SEED)
    lines = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = embeddings or Path(scratch)
        sets = [*cifar10n(data, folder), *catalogue_sets(data, random), *dishes(data, random)]
        sets += scenes(data, folder, random)
    for labelled in sets:
        for tool, judge in {"corregen": by_corregen, "cleanlab": by_cleanlab}.items():
            start = time.process_time()
            found = judge(labelled)
            lines[labelled.name, tool] = figures(labelled, found) | {"CPU s": time.process_time() - start}
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis(["set", "tool"]).round(3)


if __name__ == "__main__":
    print(table(Path(os.environ["CORREGEN_DATA"]), *map(Path, sys.argv[1:2])).to_string(na_rep=""))
