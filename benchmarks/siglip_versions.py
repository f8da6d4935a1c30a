"""`siglip-fast` and SigLIP 2 beside the default on Flickr8k's photos: python benchmarks/siglip_versions.py

Each photo has its own caption, and as rivals the other photos' captions. A near miss is the caption, among 1,000 of
photos outside the set, that shares the most tf-idf weight with the true one, so that neither model picks it.
"""

import os
import time
from functools import partial

import numpy as np
import pandas as pd
import torch
from planting import real_pairs
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

import extractors
from corregen.nn.hardware import choose_precision
from corregen.numeric.scaling import unit

N_PHOTOS = 1000


def scores(images: np.ndarray, captions: np.ndarray, rivals: np.ndarray) -> dict[str, float]:
    cosines = unit(images) @ unit(captions).T
    own, missed = cosines.diagonal(), (unit(images) * unit(rivals)).sum(1)
    is_right = np.arange(2 * len(own)) < len(own)
    return {
        "own caption first": (cosines.argmax(1) == np.arange(len(own))).mean(),
        "beats the near miss": (own > missed).mean(),
        "AUROC, any caption": roc_auc_score(is_right, np.r_[own, np.roll(cosines, 1, axis=1).diagonal()]),
        "AUROC, near miss": roc_auc_score(is_right, np.r_[own, missed]),
    }


def near_misses(captions: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """With their stored vectors."""
    ready = f"{os.environ['CORREGEN_DATA']}/vectors/flickr8k-siglip"
    others = pd.read_csv(f"{ready}.csv")["caption"][:1000]
    words = TfidfVectorizer().fit(others)
    nearest = (words.transform(captions) @ words.transform(others).T).toarray().argmax(1)
    return others[nearest], np.load(f"{ready}.npz")["text"][nearest].astype(np.float32)


def main() -> None:
    pairs = real_pairs("flickr8k")
    table = pairs.table[:N_PHOTOS]
    rival_texts, rivals = near_misses(table["text"])
    rows = {"siglip": scores(pairs.images[:N_PHOTOS], pairs.texts[:N_PHOTOS], rivals)}
    start = time.process_time()
    create = partial(extractors.create, precision=choose_precision("auto", torch.device("cpu")))
    rows["siglip-fast"] = scores(create("siglip-fast")(table["path"]), pairs.texts[:N_PHOTOS], rivals)
    images, text_model = create("siglip2")(table["path"]), create("siglip2-text")
    rows["siglip2"] = scores(images, text_model(table["text"]), text_model(rival_texts))
    print(pd.DataFrame(rows).round(3), f"\n{time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    main()
