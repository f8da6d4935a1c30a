"""New work gets SigLIP 2, and what began with SigLIP keeps it."""

from pathlib import Path

import numpy as np
import pytest
from support import save_pairs, write_rows

import corregen
from corregen.curate.inputs.siglip_version import in_version
from corregen.io.feature_file import writing_features
from corregen.io.vector_store import VectorStore
from corregen.pipeline.datasets.recipes import STORES
from corregen.pipeline.settings.config import Configuration

NEW = ["siglip2", "siglip2-text"]
OLD = ["siglip", "siglip-text"]


def store_an_embedding(cache, extractor):
    path = cache / f"{extractor}.h5"
    with writing_features(path, ["a"]) as writer:
        writer.add([0], np.ones((1, 4)))
        writer.about = {"spec": {"extractor": Configuration().extractor(extractor)}}
    VectorStore(cache / STORES / f"transformers-image-{extractor}").add(path, np.zeros(1, int), np.ones(1, "u8"), {})


@pytest.mark.parametrize(
    ("extracted", "expected"),
    [
        ([], NEW),
        (["vit"], NEW),
        (["vit", "siglip-fast"], OLD),
        (["siglip", "siglip2"], OLD),
        (["siglip2", "siglip"], NEW),
    ],
)
def test_a_cache_keeps_the_version_that_it_began_with(here, tmp_path, extracted, expected):
    for extractor in extracted:
        store_an_embedding(tmp_path, extractor)
    assert in_version(NEW, Configuration(), tmp_path, []) == expected


def test_a_config_and_then_a_results_folder_keep_their_version(here):
    write_rows(Path("pairs.csv"), [["id", "image", "text", "kind"], *save_pairs(Path(), 24)])
    config = Path("config/config.yaml")
    config.parent.mkdir()
    stand_ins = "siglip: {family: lbp, grid: 1}, siglip-text: {family: tfidf}"
    config.write_text(f"extractors: {{{stand_ins}}}")
    assert corregen.cluster("pairs.csv", 3, out="old", method="kmeans").summary["views"] == OLD

    config.write_text(f"extractors: {{{stand_ins}, {stand_ins.replace('siglip', 'siglip2')}}}")
    assert corregen.cluster("pairs.csv", 3, out="old", method="kmeans").summary["views"] == OLD
    assert corregen.cluster("pairs.csv", 3, out="new", method="kmeans").summary["views"] == NEW
