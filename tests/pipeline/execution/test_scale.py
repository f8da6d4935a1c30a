"""What keeps large work cheap: kept vectors, shared jobs, preemption, and requests that follow the input."""

import json
import multiprocessing
import signal
from pathlib import Path

import numpy as np
import pytest
from support import SMALL_NETWORK, blobs

from corregen import CorreGen
from corregen.evaluation.noise import Noise
from corregen.methods import _steps as steps
from corregen.nn.progress import Progress
from corregen.pipeline.execution import resources
from corregen.pipeline.execution.job_spec import JobSpec
from corregen.pipeline.planning.specs import TrainSpec
from corregen.pipeline.settings.host import Host


def test_another_threshold_fits_nothing_again(here, monkeypatch):
    fits = []
    read_out = steps.read_out
    monkeypatch.setattr(steps, "read_out", lambda *given: fits.append(given) or read_out(*given))
    np.savez("views.npz", *Noise.draw(180, 2, 0.3, 0, 0).observed(blobs()[0]))
    tables = []
    for threshold in (0.5, 0.5, 0):
        here(f"cluster views.npz --clusters 3 --method pair-mixture --out out --threshold {threshold}")
        tables.append(Path("out/suspect_pairs.csv").read_text().splitlines())
    assert len(fits) == 1
    assert tables[0] == tables[1]
    assert len(tables[1]) > 20
    assert len(tables[2]) == 1


def train_until_preempted(checkpoint, alarms):
    def preempted_in_the_third(epochs):
        for epoch in epochs:
            if epoch == 2:
                signal.raise_signal(signal.SIGTERM)
                alarms.value = signal.alarm(0)  # or else a slow disk would decide the test
            yield epoch

    progress = Progress(preempted_in_the_third, checkpoint)
    with progress.saving_on_sigterm():
        CorreGen(3, epochs=8, **SMALL_NETWORK)._learn(blobs()[0], 0, progress)


def test_sigterm_saves_the_epoch_and_ends_the_job(tmp_path):
    """In a process of its own, since these signals end whichever process does not handle them."""
    context, checkpoint = multiprocessing.get_context("spawn"), tmp_path / "checkpoint"
    alarms = context.Value("i", 0)
    job = context.Process(target=train_until_preempted, args=(checkpoint, alarms))
    job.start()
    job.join()
    assert job.exitcode == 128 + signal.SIGTERM
    assert alarms.value > 0
    assert len(json.loads(Progress(checkpoint=checkpoint).resume()["loop/curves"].tobytes())) == 3


def test_requests_grow_with_the_input(tmp_path):
    spec = TrainSpec(dataset="", estimator="", settings={"epochs": 200}, clusters=2, gpu=True)

    def asked(n_rows):
        for name, row_bytes in (("view0-0.h5", 2 * 768 * 4), ("views.safetensors", 56), ("noise.safetensors", 18)):
            with (tmp_path / name).open("wb") as file:
                file.truncate(n_rows * row_bytes)
        inputs, host = list(map(str, tmp_path.iterdir())), Host(tmp_path, tmp_path, "auto", 1)
        order = JobSpec(spec=spec, folder="", inputs=inputs, host=host, raw_bytes=0)
        return np.array([resources.memory_mb(order), resources.minutes(order)])

    assert (asked(10**6) > 5 * asked(5000)).all()
    assert asked(10**6)[0] > 2 * 6144


@pytest.mark.parametrize(("mismatch", "corruption", "shared"), [(0, 0, [1, 1]), (0.5, 0, [1, 0]), (0, 0.5, [0, 0])])
def test_noise_copies_only_the_views_that_it_changes(data, mismatch, corruption, shared):
    noisy = Noise.draw(180, 2, mismatch, corruption, 0).observed(data[0])
    assert list(map(np.shares_memory, noisy, data[0])) == shared
    np.testing.assert_equal(data[0], blobs()[0])
