"""SigLIP 2, `--fast` and SigLIP on the same English pairs: python benchmarks/siglip_versions.py DATA

These are four cases of wrong_pairs.py, on the rows whose images are in DATA: 1,000 of Flickr8k, 674 products and a
sample of 2,000 recipes. SigLIP's embeddings are the stored ones. The others are made in int8, and kept in ./cache.
"""

import argparse
from contextlib import chdir, redirect_stderr
from functools import partial
from io import StringIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from spoilt_pairs import LENDERS, NEAREST, Pairs, catalogue, replaced, shuffled
from wrong_pairs import clustered, verdicts

import extractors

N_PHOTOS = 1000
N_RECIPES = 2000
N_PRODUCTS = 674
CASES = {
    "flickr8k": {
        "19 % replaced": partial(replaced, share=0.19),
        "19 % near misses": partial(replaced, share=0.19, nearest=NEAREST),
    },
    "fashion": {"10 % other colour or gender": partial(catalogue, count=23, n_products=N_PRODUCTS)},
    "recipes5k": {"35 % shuffled": partial(shuffled, name="recipes5k", share=0.35)},
}
SHOWN = ["AUROC, trust", "AUROC, negCLIPLoss", "wrong flagged", "right flagged", "true rate", "rate"]


def subsets(data: Path) -> dict[str, tuple[str, pd.DataFrame]]:
    """By name, the table's file and its chosen rows. They have a `text`, and a `path` unless they only lend texts."""
    photos = pd.read_csv(data / "vectors/flickr8k-siglip.csv")[: LENDERS + N_PHOTOS]
    photos = photos.assign(text=photos["caption"], path="flickr8k/images/" + photos["image"][LENDERS:])
    products = pd.read_csv(data / "fashion/products.csv")
    has_image = products["image"].map(lambda name: (data / "fashion" / name).exists())
    products = products.assign(text=products["title"], path="fashion/" + products["image"][has_image])
    products = pd.concat([products[has_image], products[~has_image]])
    recipes = pd.read_csv(data / "recipes5k/labels.csv")
    recipes = recipes.iloc[np.sort(np.random.default_rng(0).permutation(len(recipes))[:N_RECIPES])]
    recipes = recipes.assign(text=recipes["ingredients"], path="recipes5k/images/" + recipes["image"])
    return {
        "flickr8k": ("vectors/flickr8k-siglip.csv", photos),
        "fashion": ("fashion/products.csv", products),
        "recipes5k": ("recipes5k/labels.csv", recipes),
    }


def embedded(extractor: str, name: str, items: list) -> np.ndarray:
    path = Path(f"cache/siglip-versions/{name}-{extractor}.npy")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, extractors.create(extractor, precision="int8")(items))
    return np.load(path)


def write_data(data: Path, name: str, version: str, folder: Path) -> None:
    """Lay a subset out as spoilt_pairs.py reads it."""
    table_file, table = subsets(data)[name]
    stored = np.load(data / f"vectors/{name}-siglip.npz")
    images = stored["image"][table.index]
    texts = stored["text"][table.index]
    if version != "siglip":
        images[table["path"].notna()] = embedded(version, name, [data / path for path in table["path"].dropna()])
        texts = embedded("siglip2-text", name, table["text"].tolist())
    (folder / "vectors").mkdir()
    (folder / table_file).parent.mkdir(exist_ok=True)
    table.to_csv(folder / table_file, index=False)
    np.savez(folder / f"vectors/{name}-siglip.npz", image=images, text=texts)


def figures(pairs: Pairs) -> dict[str, float]:
    with TemporaryDirectory() as folder, chdir(folder), redirect_stderr(StringIO()):
        return verdicts(pairs, clustered(pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--versions", nargs="+", default=["siglip", "siglip2", "siglip2-fast"])
    parser.add_argument("--sets", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4])
    given = parser.parse_args()
    for version, name in product(given.versions, given.sets):
        with TemporaryDirectory() as folder:
            write_data(given.data, name, version, Path(folder))
            for fault, case in CASES[name].items():
                means = pd.DataFrame(figures(case(Path(folder), seed)) for seed in given.seeds)[SHOWN].mean()
                shown = "; ".join(f"{figure} {mean:.4f}" for figure, mean in means.items())
                print(f"{version}; {name}, {fault}: {shown}", flush=True)


if __name__ == "__main__":
    main()
