"""How still the number of clusters holds, and how true the catalogue's names are: python benchmarks/cluster_names.py"""

import re
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from planting import real_pairs

import corregen
from corregen.numeric.scaling import unit
from corregen.trust.choose_k import choose_cluster_count


def counts(name: str) -> dict[str, int]:
    pairs, random = real_pairs(name), np.random.default_rng(0)
    views = [unit(pairs.images), unit(pairs.texts)]
    wrong, shuffled = random.choice(len(views[1]), len(views[1]) // 5, replace=False), views[1].copy()
    shuffled[wrong] = shuffled[np.roll(wrong, 1)]
    cases = {f"seed {seed}": (views, seed) for seed in range(2)}
    cases["rounded again"] = ([view.astype(np.float16).astype(np.float32) for view in views], 0)
    cases["a fifth wrong"] = ([views[0], shuffled], 0)
    return {case: choose_cluster_count(*own)[0] for case, own in cases.items()}


def stems(text: str) -> set[str]:
    """So that "t-shirt" is a word of "Tshirts", and "watch" of "Watches"."""
    words = re.findall("[a-z]+", re.sub(r"\bt[- ]shirt", "tshirt", text.lower()))
    return {re.sub("e?s$|e$", "", word) for word in words if len(word) > 2}


def catalogue_names() -> pd.DataFrame:
    """From the titles and the precomputed embeddings alone."""
    pairs = real_pairs("fashion")
    with TemporaryDirectory() as folder, chdir(folder):
        run = corregen.cluster(pairs.table[["id", "text"]], vectors=[pairs.images, pairs.texts])
        table = pairs.table.merge(run.table[["id", "cluster_name"]])
    found = table.groupby("cluster_name")[["articleType", "subCategory"]].agg(lambda own: own.mode()[0])
    return found.assign(holds=[bool(stems(name) & stems(" ".join(own))) for name, own in found.iterrows()])


if __name__ == "__main__":
    names = catalogue_names()
    print(names.to_string(), f"\n{names['holds'].sum()} of {len(names)} names hold a word of either", flush=True)
    for data_set in ("fashion", "flickr8k", "recipes5k"):
        print(data_set, counts(data_set), flush=True)
