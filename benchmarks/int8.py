"""What `precision: int8` costs in accuracy, beside the stored bfloat16 vectors: python benchmarks/int8.py

It extracts Flickr8k's 1,000 photos and all the photos of ten of Recipes5k's dishes, with their texts, and the
pictures of the fashion products.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from planting import real_pairs
from siglip_versions import near_misses, scores

import corregen
import extractors
from corregen.evaluation.scores import clustering_scores
from corregen.numeric.scaling import unit

_N_DISHES = 10


def least_cosine(ours: np.ndarray, stored: np.ndarray) -> str:
    cosines = (unit(ours) * unit(stored)).sum(1)
    return f"least cosine {cosines.min():.4f}, mean {cosines.mean():.4f}, {(cosines < 0.997).mean():.1%} below 0.997"


def accuracy(views: list[np.ndarray], labels: pd.Series) -> str:
    found = [corregen.PairMixture(_N_DISHES, random_state=seed).fit_predict(views) for seed in range(3)]
    own = [clustering_scores(pd.factorize(labels)[0], clusters)["acc"] for clusters in found]
    return f"ACC {np.mean(own):.1f} ± {np.std(own):.1f}"


def main() -> None:
    see, read = (extractors.create(name, precision="int8") for name in ("siglip", "siglip-text"))
    pairs = real_pairs("flickr8k")
    rivals, stored_rivals = near_misses(pairs.table["text"])
    images, texts = see(pairs.table["path"]), read(pairs.table["text"])
    print(f"Flickr8k's photos: {least_cosine(images, pairs.images)}; texts: {least_cosine(texts, pairs.texts)}")
    rows = {"stored": scores(pairs.images, pairs.texts, stored_rivals), "int8": scores(images, texts, read(rivals))}
    print(pd.DataFrame(rows).round(4), flush=True)

    pairs = real_pairs("recipes5k")
    dishes = np.random.default_rng(0).choice(pairs.table["label"].unique(), _N_DISHES, replace=False)
    table = pairs.table[pairs.table["label"].isin(dishes)]
    ours, stored = [see(table["path"]), read(table["text"])], [pairs.images[table.index], pairs.texts[table.index]]
    print(f"{len(table)} photos of Recipes5k: {least_cosine(ours[0], stored[0])}")
    print(f"stored: {accuracy(stored, table['label'])}; int8: {accuracy(ours, table['label'])}")

    pairs = real_pairs("fashion")
    table = pairs.table[[Path(path).is_file() for path in pairs.table["path"]]]
    print(f"{len(table)} products: {least_cosine(see(table['path']), pairs.images[table.index])}")


if __name__ == "__main__":
    main()
