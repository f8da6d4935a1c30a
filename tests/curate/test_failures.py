"""`corregen cluster` is killed, interrupted, or runs out of disk or memory, at a chosen write and never at a time."""

import json
import multiprocessing
import os
import resource
import signal
import sys
from functools import partialmethod
from pathlib import Path

import numpy as np
import pytest
import torch
from support import blobs

from corregen.cli import main
from corregen.io.storage import read_arrays
from corregen.nn.progress import Progress
from corregen.nn.training import Trainer
from corregen.pipeline.planning.specs import OUTPUTS

LINE = "cluster v.npz --clusters 3 --labels y --out out --method "
CACHED = ("manifest", "features", "join", "screen", "train", "readout", "topics")
# A file of each stage, and two of those in --out.
WRITES = [f"cache/v/{stage}/*/{OUTPUTS[stage][-1]}" for stage in OUTPUTS if stage in CACHED]
WRITES += ["out/.*.partial/report.html", "out/.corregen.json"]
ONE_OF_EACH_FORMAT = [WRITES[index] for index in (0, 1, 3, -1)]
CHECKPOINT = "cache/v/train/*/checkpoint.safetensors"
PRELOADED = [
    "pytest",
    "corregen.nn.training",
    "corregen.curate.cluster",
]


def kill():
    signal.raise_signal(signal.SIGKILL)


def interrupt():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    signal.raise_signal(signal.SIGINT)


def fill_disk():
    """From here on the system refuses to let any file grow past 50 bytes."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))


def command(folder, method, mishap, pattern, turn, terminal):
    """A kill or an interruption comes when the file is all but complete, and a full disk when it is begun."""
    writes = []

    def watch(event, arguments):
        if event == ("open" if mishap is fill_disk else "os.rename") and str(arguments[0]).endswith(".partial"):
            partial = Path(arguments[0])
            if partial.with_name(partial.name[1:].rsplit(".", 2)[0]).match(pattern):
                writes.append(partial)
                if len(writes) == turn:
                    mishap()

    os.chdir(folder)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.dup2(terminal.fileno(), 2)
    Progress.__init__ = partialmethod(Progress.__init__, interval=0)
    sys.addaudithook(watch)
    main((LINE + method).split())


def suffer(mishap, pattern, method="kmeans", turn=1):
    """The command's exit status and its standard error. It is forked from a process that has the libraries loaded."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    screen, terminal = context.Pipe(duplex=False)
    process = context.Process(target=command, args=(Path.cwd(), method, mishap, pattern, turn, terminal))
    with screen:
        with terminal:
            process.start()
        output = b"".join(iter(lambda: os.read(screen.fileno(), 4096), b"")).decode()
    process.join()
    return process.exitcode, output


@pytest.fixture
def work(here, tmp_path):
    (a, b), labels = blobs(30)
    np.savez("v.npz", a=a, b=b, y=labels)
    (tmp_path / "config").mkdir()
    settings = {"corregen": {"widths": [16, 16, 8], "epochs": 8}}
    (tmp_path / "config/config.yaml").write_text(json.dumps({"settings": settings, "precision": "float32"}))
    return tmp_path


@pytest.mark.parametrize("mishap", [kill, interrupt, fill_disk])
def test_after_mishaps_the_same_command_finishes(here, work, mishap):
    for pattern in WRITES if mishap is kill else ONE_OF_EACH_FORMAT:
        status, output = suffer(mishap, pattern)
        assert status == (-signal.SIGKILL if mishap is kill else 1), output
        assert "Traceback" not in output
        assert not list(work.glob(pattern))
        if mishap is fill_disk:
            assert f"{Path(pattern).name}: File too large; free some space" in output.splitlines()[-1]
    assert mishap is kill or not list(work.rglob("*.partial"))
    output = here(LINE + "kmeans")
    assert "ACC 100.0" in output
    assert "Fitting" not in output


def test_killed_training_resumes_to_the_unbroken_result(here, work, monkeypatch):
    assert suffer(kill, CHECKPOINT, "corregen", turn=7)[0] == -signal.SIGKILL
    ran, epoch = [], Trainer._epoch
    monkeypatch.setattr(Trainer, "_epoch", lambda trainer, number: ran.append(number) or epoch(trainer, number))
    here(LINE + "corregen")
    assert ran == [6, 7]
    assert not list(work.glob(CHECKPOINT))

    (work / "cache").rename("first cache")
    here(LINE + "corregen --out unbroken")
    assert ran == [6, 7, *range(8)]
    np.testing.assert_equal(*(read_arrays(work / out / "model.safetensors")[0] for out in ("out", "unbroken")))
    assert (work / "out/clusters.csv").read_text() == (work / "unbroken/clusters.csv").read_text()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: torch.empty(2**60, dtype=torch.uint8), "error: out of memory; use fewer samples"),
        (lambda: np.empty(2**60, np.uint8), "error: out of memory; use fewer samples"),
        (torch.OutOfMemoryError("CUDA out of memory."), "error: out of GPU memory; lower batch_size"),
        (KeyError("ours"), "error: the train stage failed (KeyError('ours')); the details are in cache/v/train/"),
    ],
)
def test_a_failure_in_training_gets_one_line(here, work, monkeypatch, fault, message):
    def fail(*_):
        raise fault if isinstance(fault, Exception) else fault()

    monkeypatch.setattr(Trainer, "_epoch", fail)
    assert here(LINE + "corregen", status=1).splitlines()[-1].startswith(message)
    assert "Traceback" in next(work.glob("cache/v/train/*/train.log")).read_text()
