"""Batches that worker processes prepare, against those of threads. The CPU stands in for the GPU."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import save_stripes

import extractors
from corregen.io.digests import content_digest
from corregen.pipeline.datasets.contents import Contents
from extractors.errors import ExtractionError
from extractors.networks import workers
from extractors.sources.sample import Sample


@pytest.fixture
def forking(tiny_checkpoints):
    def create(name):
        extractor = extractors.create(name, model=tiny_checkpoints[name], device="cpu", batch_size=2)
        prepare_batches = extractor._prepare_batches

        def as_on_a_gpu(*arguments):
            with pytest.MonkeyPatch.context() as patches:
                patches.setattr(extractor, "device", torch.device("cuda"))
                return prepare_batches(*arguments)

        extractor._prepare_batches = as_on_a_gpu
        return extractor

    return create


def test_workers_give_the_same_vectors_measures_and_faults(forking, tmp_path):
    paths = [save_stripes(tmp_path / f"{row}.png", row) for row in range(10)]
    for row in (2, 3):
        paths[row].write_text(f"not an image {row}")
    samples = [Sample(path.stem, image=path.name, image_digest=content_digest(path.read_bytes())) for path in paths]
    save_stripes(paths[7], 0, seed=5)
    extractor = forking("vit")

    def extracted(may_fork):
        contents = Contents("image", SimpleNamespace(root=tmp_path), samples)

        def load(row):
            (tmp_path / f"{may_fork}-{os.getpid()}.pid").touch()
            return contents.load(row)

        batches = list(extractor.stream(range(10), 2, load, may_fork))
        failures = {row: reason for batch in batches for row, reason in batch.failures.items()}
        rows = [row for batch in batches for row in batch.rows]
        return np.concatenate([batch.vectors for batch in batches]), contents, (rows, failures)

    vectors, contents, outcome = extracted(may_fork=True)
    expected_vectors, expected_contents, expected_outcome = extracted(may_fork=False)
    assert len(list(tmp_path.glob("True-*"))) == 2
    assert outcome == expected_outcome
    assert list(outcome[1]) == [2, 3, 7]
    np.testing.assert_array_equal(vectors, expected_vectors)
    assert contents.measures.tobytes() == expected_contents.measures.tobytes()
    assert contents.measures["width"][0] == 32
    assert contents.changed == [str(paths[7])]


def test_texts_go_through_workers_too(forking):
    texts = [f"apple &amp; {'pie ' * count}" for count in range(9)]
    extractor = forking("bert")
    found, expected = ([batch.vectors for batch in extractor.stream(texts, 2, may_fork=flag)] for flag in (True, False))
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate(expected))


def test_a_workers_error_keeps_its_message(forking):
    def load(_):
        raise ExtractionError("out of memory while decoding")

    with pytest.raises(ExtractionError, match=r"^out of memory while decoding$"):
        list(forking("vit").stream(range(10), 2, load))


def test_too_little_shared_memory_rules_out_workers(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=64 * 2**20))
    assert not workers.can_fork(4, 128 * 3 * 224 * 224)
    assert workers.can_fork(4, 0)
