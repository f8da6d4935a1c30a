"""How well trust names wrong pairs: python benchmarks/wrong_pairs.py cache/recipes5k/join/<digest>

The folder holds a labelled set's joined image and text views. With SigLIP's, trust is also compared with their cosine
on four faults. Figures are means over the seeds.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.metrics import roc_auc_score

import extractors
from corregen import CorreGenPlus
from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import clustering_scores
from corregen.io.storage import read_arrays, read_json
from corregen.numeric.scaling import unit
from corregen.trust.choose_k import choose_cluster_count

SEEDS, RATES = (0, 1, 2), (0, 0.2, 0.35, 0.5, 0.8)
FAULTY_SHARE = 0.1
BOILERPLATE = [
    "Click here to subscribe to our newsletter",
    "This site uses cookies to improve your experience",
    "All rights reserved. Terms of use and privacy policy",
    "Sorry, this page could not be found",
    "Share this recipe with your friends",
    "IMG_2041.JPG",
]
PLACEHOLDERS = [("No image", "lightgrey"), ("404", "white"), ("Photo coming soon", "wheat"), ("", "grey")]


def shuffles(views: list[np.ndarray], labels: np.ndarray) -> Iterator[tuple[dict[str, float], pd.DataFrame]]:
    """Each run's figures, and its rows."""
    for rate, seed in product(RATES, SEEDS):
        noise = Noise.draw(len(labels), 2, rate, 0, seed)
        noisy, moved = noise.observed(views), noise.partners[1] != np.arange(len(labels))
        model = CorreGenPlus(labels.max() + 1, random_state=seed).fit(noisy)
        across, flagged = labels[noise.partners[1]] != labels, model.pair_trust_ < 0.5
        figures = {
            "MR": rate,
            "ACC": clustering_scores(labels, model.labels_)["acc"],
            "estimated MR": model.mismatch_rate_,
            "flagged": flagged.mean(),
            "chosen K": choose_cluster_count(noisy, seed)[0],
        }
        if rate:
            figures["AUROC"] = roc_auc_score(across, -model.pair_trust_)
            figures |= {"precision": moved[flagged].mean(), "recall": flagged[moved].mean()}
        yield figures, pd.DataFrame({"MR": rate, "trust": model.pair_trust_, "right": ~moved})


def placeholder_vectors() -> np.ndarray:
    with TemporaryDirectory() as folder:
        for number, (words, colour) in enumerate(PLACEHOLDERS):
            image = Image.new("RGB", (320, 240), colour)
            ImageDraw.Draw(image).text((160, 120), words, fill="black", anchor="mm", font_size=32)
            image.save(Path(folder, f"{number}.png"))
        return extractors.create("siglip")(sorted(Path(folder).iterdir()))


def faults(
    views: list[np.ndarray], labels: np.ndarray, junk: list[np.ndarray], seed: int
) -> Iterator[tuple[str, list[np.ndarray], np.ndarray]]:
    """The name of each fault, the views with it, and the faulty rows."""
    random, (images, texts) = np.random.default_rng(seed), views
    rows = np.arange(len(labels))
    across = Noise.draw(len(labels), 2, 0.35, 0, seed).partners[1]
    across = np.where(labels[across] != labels, across, rows)
    yield "swaps across classes", [images, texts[across]], across != rows
    chosen, inside = random.permutation(rows)[: int(FAULTY_SHARE * len(rows))], rows.copy()
    for label in np.unique(labels):
        members = chosen[labels[chosen] == label]
        inside[members] = np.roll(members, 1)
    yield "swaps inside a class", [images, texts[inside]], inside != rows
    for name, view in (("boilerplate text", 1), ("placeholder images", 0)):
        spoilt = [images.copy(), texts.copy()]
        spoilt[view][chosen] = random.choice(junk[view], len(chosen))
        yield name, spoilt, np.isin(rows, chosen)


def against_the_cosine(views: list[np.ndarray], labels: np.ndarray) -> Iterator[dict[str, object]]:
    junk = [placeholder_vectors(), extractors.create("siglip-text")(BOILERPLATE)]
    for seed in SEEDS:
        for name, spoilt, faulty in faults(views, labels, junk, seed):
            trust = CorreGenPlus(labels.max() + 1, random_state=seed).fit(spoilt).pair_trust_
            yield {
                "fault": name,
                "AUROC of the cosine": roc_auc_score(faulty, -(unit(spoilt[0]) * unit(spoilt[1])).sum(1)),
                "AUROC of trust": roc_auc_score(faulty, -trust),
                "faulty flagged": (trust[faulty] < 0.5).mean(),
                "others flagged": (trust[~faulty] < 0.5).mean(),
            }


def main(folder: Path) -> None:
    arrays, samples = read_arrays(folder / "views.safetensors")[0], read_json(folder / "samples.json")
    views, labels = [arrays["view0"], arrays["view1"]], np.unique(samples["labels"], return_inverse=True)[1]
    figures, tables = zip(*shuffles(views, labels), strict=True)
    print(pd.DataFrame(figures).groupby("MR").mean().round(3).to_string(), end="\n\n")
    rows = pd.concat(tables).query("MR > 0")
    bins = rows.groupby(pd.cut(rows["trust"], [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], include_lowest=True), observed=True)
    print(bins.agg(pairs=("right", "size"), mean=("trust", "mean"), right=("right", "mean")).round(3), end="\n\n")
    if samples["spec"]["views"] == ["siglip", "siglip-text"]:
        print(pd.DataFrame(against_the_cosine(views, labels)).groupby("fault", sort=False).mean().round(4).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
