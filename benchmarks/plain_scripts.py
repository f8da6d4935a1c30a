"""The nearest peers of our commands, each as a user would write it: python benchmarks/plain_scripts.py NAME ARGUMENT...

They need faiss-cpu, cleanlab and cleanvision. Each imports only what it uses, since that time is part of the wait.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_MODEL = "google/siglip-base-patch16-224"
_BATCH_SIZE = 8
_DUPLICATE_COSINE = 0.98
_WORST_SHARE = 0.1
_SEARCHED_IN_FULL = 10_000


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _embedded(paths: Sequence[str], texts: Sequence[str]) -> list[np.ndarray]:
    """In bfloat16, which is three times as fast as float32 where the processor has it."""
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoProcessor

    model = AutoModel.from_pretrained(_MODEL, dtype=torch.bfloat16, local_files_only=True)
    processor = AutoProcessor.from_pretrained(_MODEL, local_files_only=True)

    def of_images(batch: Sequence[str]) -> Any:
        pixels = processor(images=[Image.open(path).convert("RGB") for path in batch], return_tensors="pt")
        return model.vision_model(pixels["pixel_values"].bfloat16())

    def of_texts(batch: Sequence[str]) -> Any:
        return model.text_model(**processor(text=batch, padding="max_length", truncation=True, return_tensors="pt"))

    @torch.inference_mode()
    def in_batches(encode: Callable[[Sequence[str]], Any], items: Sequence[str]) -> np.ndarray:
        outputs = [encode(items[start : start + _BATCH_SIZE]) for start in range(0, len(items), _BATCH_SIZE)]
        return _unit(torch.cat([output.pooler_output for output in outputs]).float().numpy())

    return [in_batches(encode, items) for encode, items in [(of_images, paths), (of_texts, texts)] if items]


def embed_and_cluster(table: str) -> None:
    import pandas as pd

    products = pd.read_csv(table)
    images, texts = _embedded(products["image"].tolist(), products["title"].tolist())
    np.save("img.npy", images)
    np.save("txt.npy", texts)
    cluster(table)


def cluster(table: str) -> None:
    """k-means, near duplicates by the cosine, and a flag on the pairs with the lowest cosines."""
    import faiss
    import pandas as pd

    rows = pd.read_csv(table) if table.endswith(".csv") else pd.read_parquet(table)
    images = _unit(np.load("img.npy"))
    texts = _unit(np.load("txt.npy"))
    kmeans = faiss.Kmeans(images.shape[1], 10, spherical=True)
    kmeans.train(images)
    rows["cluster"] = kmeans.assign(images)[1]

    kind = "Flat" if len(rows) <= _SEARCHED_IN_FULL else f"IVF{int(len(rows) ** 0.5)},Flat"
    index = faiss.index_factory(images.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    index.train(images)
    index.add(images)
    rows["is_duplicate"] = index.search(images, 2)[0][:, 1] > _DUPLICATE_COSINE
    faiss.write_index(index, "images.faiss")

    rows["cosine"] = np.vecdot(images, texts)
    rows["is_flagged"] = rows["cosine"] < rows["cosine"].quantile(_WORST_SHARE)
    rows.to_csv("plain.csv")


def search(text: str) -> None:
    (query,) = _embedded([], [text])
    _print_nearest(query)


def search_like(row: str) -> None:
    _print_nearest(_unit(np.load("img.npy", mmap_mode="r")[[int(row)]]))


def _print_nearest(query: np.ndarray) -> None:
    import faiss

    print(faiss.read_index("images.faiss").search(query, 3))


def predict(table: str) -> None:
    import pandas as pd

    products = pd.read_csv(table)
    print(np.vecdot(*_embedded(products["image"].tolist(), products["title"].tolist())))


def check_labels(table: str, column: str) -> None:
    """cleanlab, on the probabilities of a cross-validated logistic regression."""
    import pandas as pd
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict

    rows = pd.read_csv(table) if table.endswith(".csv") else pd.read_parquet(table)
    labels = pd.factorize(rows[column], use_na_sentinel=False)[0]
    points = np.hstack([_unit(np.load(name)) for name in ("img.npy", "txt.npy")])
    model = LogisticRegression(C=10, max_iter=200)
    folds = KFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(model, points, labels, cv=folds, method="predict_proba")
    print(find_label_issues(labels, probabilities, n_jobs=1).sum())


def check_images(table: str) -> None:
    """cleanvision's checks of quality, and its duplicates."""
    import pandas as pd
    from cleanvision import Imagelab

    Imagelab(filepaths=pd.read_csv(table)["image"].tolist()).find_issues(n_jobs=1)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
