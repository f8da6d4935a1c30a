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


def scores(images: np.ndarray, captions: np.ndarray, near_misses: np.ndarray) -> dict[str, float]:
    cosines = unit(images) @ unit(captions).T
    own, missed = cosines.diagonal(), (unit(images) * unit(near_misses)).sum(1)
    is_right = np.arange(2 * len(own)) < len(own)
    return {
        "own caption first": (cosines.argmax(1) == np.arange(len(own))).mean(),
        "beats the near miss": (own > missed).mean(),
        "AUROC, any caption": roc_auc_score(is_right, np.r_[own, np.roll(cosines, 1, axis=1).diagonal()]),
        "AUROC, near miss": roc_auc_score(is_right, np.r_[own, missed]),
    }


def main() -> None:
    pairs, ready = real_pairs("flickr8k"), f"{os.environ['CORREGEN_DATA']}/vectors/flickr8k-siglip"
    table, others = pairs.table[:N_PHOTOS], pd.read_csv(f"{ready}.csv")["caption"][:1000]
    words = TfidfVectorizer().fit(others)
    nearest = (words.transform(table["text"]) @ words.transform(others).T).toarray().argmax(1)
    near_misses = np.load(f"{ready}.npz")["text"][nearest].astype(np.float32)
    rows = {"siglip": scores(pairs.images[:N_PHOTOS], pairs.texts[:N_PHOTOS], near_misses)}
    start = time.process_time()
    create = partial(extractors.create, precision=choose_precision("auto", torch.device("cpu")))
    rows["siglip-fast"] = scores(create("siglip-fast")(table["path"]), pairs.texts[:N_PHOTOS], near_misses)
    images, text_model = create("siglip2")(table["path"]), create("siglip2-text")
    rows["siglip2"] = scores(images, text_model(table["text"]), text_model(others[nearest]))
    print(pd.DataFrame(rows).round(3), f"\n{time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    main()
