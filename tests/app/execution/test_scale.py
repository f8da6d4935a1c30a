"""What keeps large work cheap: kept vectors, shared jobs, preemption, and requests that follow the input."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from support import SMALL_NETWORK, blobs, save_pairs, save_stripes, write_rows

from corregen import CorreGen
from corregen.app.datasets import raw_files
from corregen.app.execution import resources
from corregen.app.execution.in_process import context_of
from corregen.app.execution.orders import Order
from corregen.app.planning.plan import Plan
from corregen.app.planning.specs import TrainSpec
from corregen.app.settings.config import Configuration
from corregen.app.settings.host import Host, host_of
from corregen.app.stages import manifest
from corregen.evaluation.noise import Noise
from corregen.io.feature_file import read_feature_file
from corregen.io.storage import read_json
from corregen.methods import _steps as steps
from corregen.nn.progress import Progress
from extractors.descriptors.phog import Phog


def test_a_changed_shard_extracts_only_what_is_new(here, monkeypatch):
    read, prepare = [], Phog.prepare
    monkeypatch.setattr(Phog, "prepare", lambda self, item: read.append(item.name) or prepare(self, item))
    rows, line = save_pairs(Path(), 26), "cluster pairs.csv --views phog-40,tfidf --clusters 3 --method kmeans"
    write_rows(Path("pairs.csv"), [["id", "image", "text", "kind"], *rows[:24]])
    here(line)
    rows[0][2] = "a new text"
    save_stripes(Path(rows[1][1]), 2, 99)
    write_rows(Path("pairs.csv"), [["id", "image", "text", "kind"], *rows[::-1]])
    read.clear()
    here(line)
    assert sorted(read) == ["1.png", "24.png", "25.png"]

    newest = {}
    for path in sorted(Path("cache/pairs/features").glob("phog*/features.h5"), key=os.path.getmtime):
        features = read_feature_file(path)
        newest |= dict(zip(features.ids, features.vectors, strict=True))
    np.testing.assert_array_equal([newest[row[0]] for row in rows], Phog(8, 1)([Path(row[1]) for row in rows]))


def test_a_file_that_arrives_late_lends_its_vector_to_no_missing_one(here, monkeypatch):
    rows, line = save_pairs(Path(), 24), "cluster pairs.csv --views phog-40,tfidf --clusters 3 --method kmeans"
    late, prepare = Path(rows[0][1]), Phog.prepare
    late.unlink()
    rows += [[f"gone{number}", f"my images/gone{number}.png", "miso soup", ""] for number in range(4)]
    Path("config").mkdir()
    Path("config/config.yaml").write_text("threads: 1")
    monkeypatch.setattr("corregen.app.datasets.raw_files.shard_of", lambda sample, n_shards: 0)
    monkeypatch.setattr(Phog, "prepare", lambda self, item: save_stripes(late, 0) and prepare(self, item))
    for _ in range(2):
        write_rows(Path("pairs.csv"), [["id", "image", "text", "kind"], *rows])
        assert "4 skipped" in here(line)


def test_many_shards_do_not_each_list_the_source(here, monkeypatch):
    write_rows(Path("pairs.csv"), [["id", "image", "text", "kind"], *save_pairs(Path(), 40)])
    config = Configuration([{"datasets": {"p": {"path": "pairs.csv", "views": ["phog-40", "tfidf"], "shards": 8}}}])
    plan = Plan(config, host_of(config), "p", None)
    jobs, listings, list_samples = plan.manifests, [], raw_files.list_samples
    monkeypatch.setattr(raw_files, "list_samples", lambda *given: listings.append(given) or list_samples(*given))

    def manifests():
        for job in jobs:
            manifest.run(context_of(plan, job))
        return [read_json(job.folder / "manifest.json") for job in jobs]

    kept = manifests()
    assert not listings
    assert sum(len(own["samples"]) for own in kept) == 40
    shutil.rmtree("cache/p/listings")
    assert manifests() == kept
    assert len(listings) == len(jobs)


def test_suspects_are_matched_once_for_each_threshold(here, monkeypatch):
    thresholds, find = [], steps.find_suspects
    monkeypatch.setattr(steps, "find_suspects", lambda *given: thresholds.append(given[-1]) or find(*given))
    np.savez("views.npz", *Noise.draw(180, 2, 0.3, 0, 0).observed(blobs()[0]))
    tables = []
    for threshold in (0.5, 0.5, 0):
        here(f"cluster views.npz --clusters 3 --method pair-mixture --out out --threshold {threshold}")
        tables.append(Path("out/suspect_pairs.csv").read_text().splitlines())
    assert thresholds == [0.5, 0]
    assert tables[0] == tables[1]
    assert len(tables[1]) > 20
    assert len(tables[2]) == 1


def test_sigterm_saves_the_epoch_and_ends_the_job(data, tmp_path):
    def preempted_in_the_third(epochs):
        for epoch in epochs:
            if epoch == 2:
                signal.raise_signal(signal.SIGTERM)
            yield epoch

    progress = Progress(preempted_in_the_third, tmp_path / "checkpoint")
    with pytest.raises(SystemExit, match="143"), progress.saving_on_sigterm():
        CorreGen(3, epochs=8, **SMALL_NETWORK)._learn(data[0], 0, progress)
    assert signal.alarm(0) > 0
    assert len(progress.resume()["loop/losses"]) == 3


def test_requests_grow_with_the_input(tmp_path):
    spec = TrainSpec(dataset="", estimator="", settings={"epochs": 200}, clusters=2, gpu=True)

    def asked(n_rows):
        for name, row_bytes in (("views.safetensors", 2 * 768 * 4), ("noise.safetensors", 18)):
            with (tmp_path / name).open("wb") as file:
                file.truncate(n_rows * row_bytes)
        inputs, host = list(map(str, tmp_path.iterdir())), Host(tmp_path, tmp_path, "auto", 1)
        order = Order(spec=spec, folder="", inputs=inputs, host=host, raw_bytes=0)
        return np.array([resources.memory_mb(order), resources.minutes(order)])

    assert (asked(10**6) > 5 * asked(5000)).all()
    assert asked(10**6)[0] > 2 * 6144


@pytest.mark.parametrize(("mismatch", "corruption", "shared"), [(0, 0, [1, 1]), (0.5, 0, [1, 0]), (0, 0.5, [0, 0])])
def test_noise_copies_only_the_views_that_it_changes(data, mismatch, corruption, shared):
    noisy = Noise.draw(180, 2, mismatch, corruption, 0).observed(data[0])
    assert list(map(np.shares_memory, noisy, data[0])) == shared
    np.testing.assert_equal(data[0], blobs()[0])
