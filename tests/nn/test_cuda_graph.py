"""Replayed steps against plain ones, on a real GPU."""

import numpy as np
import pytest
import torch
from small_methods import STATIC, small
from support import blobs

from corregen.nn.progress import Progress

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
VIEWS = [view.astype(np.float32) for view in blobs(200)[0]]


def method_for(name, precision="float32"):
    return small(name, device="cuda", epochs=16, batch_size=48, widths=(32, 32, 32, 8), precision=precision)


def assert_same_run(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", [*STATIC, "corregen-no-virtual", "roll-corrected"])
def test_replaying_changes_no_weight_and_no_record(name, precision, monkeypatch):
    def train():
        progress = Progress(history={})
        state = method_for(name, precision)._learn(VIEWS, 0, progress)
        curves = {f"{key} {epoch}": value for epoch, row in enumerate(progress.curves) for key, value in row.items()}
        return state | progress.history | curves

    replays = []
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    replayed = train()
    assert len(replays) > 30
    monkeypatch.setattr("corregen.methods.neural.Neural._has_static_step", lambda _: False)
    assert_same_run(replayed, train())


@pytest.mark.parametrize("name", ["corregen", "sure"])
def test_a_resumed_run_ends_as_an_unbroken_one(name, tmp_path):
    checkpoint = tmp_path / "checkpoint.safetensors"
    method_for(name)._learn(VIEWS, 0, Progress(lambda epochs: epochs[:10], checkpoint, interval=0))
    resumed = method_for(name)._learn(VIEWS, 0, Progress(checkpoint=checkpoint))
    assert_same_run(resumed, method_for(name)._learn(VIEWS, 0, Progress()))
