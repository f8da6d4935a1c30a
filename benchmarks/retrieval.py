"""Retrieval of 1,000 held-out pairs, after training on partly shuffled ones: python benchmarks/retrieval.py DATA

Each figure is the sum of recall at 1, 5 and 10 in both directions, as a mean over the seeds.
"""

import argparse
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import corregen
import extractors
from corregen.evaluation.noise import Noise
from corregen.methods import _embedding
from corregen.methods import _steps as steps
from corregen.methods._joint_space import JointSpace, NoisyPairs
from corregen.numeric.scaling import directions
from corregen.pipeline.settings.config import Configuration

HELD_OUT = 1000
N_CLUSTERS = 101
# The trust, and so the embedding, does not depend on the number of clusters, and a small one saves time.
FEW_CLUSTERS = 5


@cache
def embeddings(data: Path, dataset: str, text_encoder: str) -> list[np.ndarray]:
    stored = np.load(data / f"vectors/{dataset}-siglip.npz")
    if text_encoder == "siglip":
        return [directions(stored["image"]), directions(stored["text"])]
    if dataset == "recipes5k":
        texts = pd.read_csv(data / "recipes5k/labels.csv")["ingredients"].str.replace(",", ", ")
    else:
        texts = pd.read_csv(data / "vectors/flickr8k-siglip.csv")["caption"]
    return [directions(stored["image"]), directions(extractors.create(text_encoder)(texts.tolist()))]


def recall_sum(images: np.ndarray, texts: np.ndarray) -> float:
    cosines = directions(images) @ directions(texts).T
    given = cosines.diagonal()
    ranks = [(cosines > given[:, None]).sum(1), (cosines > given).sum(0)]
    return sum(100 * float((rank < k).mean()) for rank in ranks for k in (1, 5, 10))


def scores(
    views: list[np.ndarray], is_joint: bool, mismatch: float, seed: int, methods: Sequence[str]
) -> Iterator[tuple[str, float]]:
    test_rows, training_rows = np.split(np.random.default_rng(seed).permutation(len(views[0])), [HELD_OUT])
    noise = Noise.draw(len(training_rows), 2, mismatch, 0, seed)
    training = noise.observed([view[training_rows] for view in views])
    test = [view[test_rows] for view in views]
    for name in methods:
        entry = Configuration().method(name, "recipes5k")
        model = steps.build(entry.estimator, N_CLUSTERS, entry.settings | {"random_state": seed})
        yield name, recall_sum(*model.fit(training).embed(test))
    if methods:
        return

    if is_joint:
        yield "frozen", recall_sum(*test)
    model = corregen.PairMixture(FEW_CLUSTERS, random_state=seed).fit(training)
    yield "pair-mixture", recall_sum(*model.embed(test))

    # The same learner, told to believe some of the pairs and to ignore the others.
    _, fitted = steps.arrays_of(model)
    believed = {
        "all pairs": np.ones(len(training_rows), bool),
        "trusted pairs": model.pair_trust_ >= 0.5,
        "truly right pairs": noise.partners[1] == noise.partners[0],
    }
    for name, rows in believed.items():
        pairs = [view[rows] for view in training]
        trust = np.ones(rows.sum(), np.float32)
        frozen = np.stack(pairs) if is_joint else None
        space = JointSpace.of([NoisyPairs(*_embedding.features(fitted, pairs), trust, frozen, is_joint)])
        yield name, recall_sum(*space.embed(_embedding.features(fitted, test), test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--datasets", nargs="+", default=["recipes5k", "flickr8k"])
    parser.add_argument("--texts", nargs="+", default=["siglip", "minilm"], help="the text encoders")
    parser.add_argument("--mismatch", nargs="+", type=float, default=[0.5, 0.8])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--methods", nargs="+", default=[], help="train these, in place of ours and its references")
    options = parser.parse_args()
    records = []
    for dataset, texts, mismatch, seed in product(options.datasets, options.texts, options.mismatch, options.seeds):
        views = embeddings(options.data, dataset, texts)
        for name, score in scores(views, texts == "siglip", mismatch, seed, options.methods):
            records.append({"data": dataset, "texts": texts, "MR": mismatch, "seed": seed, "row": name, "sum": score})
            print(records[-1], flush=True)
    table = pd.DataFrame(records).pivot_table("sum", "row", ["data", "texts", "MR"], sort=False)
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
