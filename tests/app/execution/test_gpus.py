import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import blobs

from corregen.app.execution.gpus import slots_on
from corregen.app.settings.host import Host

HOLDER = """
import os, sys
from corregen.app.execution.gpus import leased_card
from corregen.app.logs import log
from corregen.app.settings.host import Host
log.info = lambda line: line.startswith("waiting") and print("waiting", flush=True)
slots, most_cards = (int(word) or None for word in sys.argv[1:])
with leased_card(Host(None, None, "auto", 1, slots, most_cards), 1000 if slots else None):
    print(os.environ.get("CUDA_VISIBLE_DEVICES"), flush=True)
    input()
"""
# Training waits until three runs have begun, so it ends only if three share the one card.
MEETING = """
import os, pathlib, time
from dataclasses import dataclass
from corregen import Method

@dataclass
class Meeting(Method):
    device: str = 'auto'
    precision: str = 'auto'

    def _learn(self, views, seed, progress):
        pathlib.Path(f"began-{seed}-on-{os.environ['CUDA_VISIBLE_DEVICES']}").touch()
        for _ in range(1200):
            if len(list(pathlib.Path().glob("began-*"))) == 3:
                return {}
            time.sleep(0.1)
        raise TimeoutError
"""


@pytest.fixture
def start_job(tmp_path):
    jobs = []

    def start(cards=(), slots=0, most_cards=0, **variables):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {' '.join(cards)}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        env = {key: value for key, value in os.environ.items() if key not in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID")}
        env |= {"PATH": str(tmp_path), "TMPDIR": str(tmp_path), **variables}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        jobs.append(subprocess.Popen([sys.executable, "-c", HOLDER, str(slots), str(most_cards)], env=env, **pipes))
        return jobs[-1]

    yield start
    for job in jobs:
        job.kill()
        job.communicate()


def card_of(job):
    return job.stdout.readline().strip()


def test_jobs_get_different_cards_and_a_killed_job_frees_its_own(start_job):
    first = start_job(["0", "1"])
    assert card_of(first) == "0"
    assert card_of(start_job(["0", "1"])) == "1"
    third = start_job(["0", "1"])
    assert card_of(third) == "waiting"
    first.kill()
    assert card_of(third) == "0"


@pytest.mark.parametrize(
    ("cards", "variables", "expected"),
    [
        ([], {}, ["None", "None"]),
        (["0", "1"], {"CUDA_VISIBLE_DEVICES": ""}, ["", ""]),
        (["0", "1"], {"CUDA_VISIBLE_DEVICES": "5,GPU-ab"}, ["5", "GPU-ab"]),
        (["0", "1"], {"SLURM_JOB_ID": "9", "CUDA_VISIBLE_DEVICES": "0"}, ["0", "0"]),
        (["0", "1"], {"SLURM_JOB_ID": "9", "CUDA_VISIBLE_DEVICES": "2,3"}, ["2", "3"]),
    ],
)
def test_an_inherited_choice_is_respected(start_job, cards, variables, expected):
    assert [card_of(start_job(cards, **variables)) for _ in range(2)] == expected


@pytest.mark.parametrize(("most_cards", "expected"), [(0, ["0", "1", "0"]), (1, ["0", "0", "1"])])
def test_trainings_fill_slots_and_extraction_waits_for_a_whole_card(start_job, most_cards, expected):
    assert [card_of(start_job(["0", "1"], 2, most_cards)) for _ in range(3)] == expected
    assert card_of(start_job(["0", "1"])) == "waiting"


@pytest.mark.parametrize(("free", "slots"), [("80000", 8), ("6500", 3), ("100", 1), ("[N/A]", 1)])
def test_a_cards_free_memory_limits_its_slots(tmp_path, monkeypatch, free, slots):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{free}'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**40))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert slots_on("0", Host(tmp_path, tmp_path, "auto", 8), 0) == slots


def test_the_workflow_runs_as_many_trainings_on_a_card_as_it_has_slots(checkout, tmp_path):
    np.savez(checkout.root / "views.npz", *blobs(30)[0])
    (checkout.root / "meeting.py").write_text(MEETING)
    checkout.env |= {"CUDA_VISIBLE_DEVICES": "7", "TMPDIR": str(tmp_path)}
    checkout.configure(
        datasets={"mine": {"path": "views.npz", "clusters": 3}},
        method_catalogue={"meeting": {"estimator": "meeting:Meeting", "gpu": True}},
        methods=["meeting"],
        final_method="meeting",
        seeds=[0, 1, 2],
        precision="float32",
        trainings_per_job=3,
    )
    checkout.run("snakemake --cores 3 --resources gpu=1 train/mine/")
    assert sorted(path.name for path in checkout.root.glob("began-*")) == [f"began-{seed}-on-7" for seed in range(3)]
