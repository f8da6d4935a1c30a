"""A matrix file as a source. It may be gigabytes, so it is loaded only when it must be."""

import numpy as np

from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.datasets.matrix import Matrix
from corregen.pipeline.settings.schema import Dataset


def test_its_roles_are_known_without_loading_it(tmp_path, monkeypatch):
    path = tmp_path / "pairs.npz"
    images, texts = np.random.default_rng(0).normal(size=(2, 20, 5))
    np.savez(path, images=images, texts=texts)
    entry = Dataset(source="matrix", path=str(path))
    listed_roles = open_source(entry, path).listing.columns
    source = open_source(entry, path)
    monkeypatch.delattr(Matrix, "load")
    assert source.roles == listed_roles
