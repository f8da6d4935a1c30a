import os
import subprocess
import sys

import pytest

HOLDER = """
import os
from corregen.app.execution.gpus import leased_card
with leased_card():
    print(os.environ.get("CUDA_VISIBLE_DEVICES"), flush=True)
    input()
"""


@pytest.fixture
def start_job(tmp_path):
    jobs = []

    def start(cards=(), **variables):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {' '.join(cards)}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        env = {key: value for key, value in os.environ.items() if key not in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID")}
        env |= {"PATH": str(tmp_path), "TMPDIR": str(tmp_path), **variables}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        jobs.append(subprocess.Popen([sys.executable, "-c", HOLDER], env=env, **pipes))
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
    with pytest.raises(subprocess.TimeoutExpired):
        third.wait(1)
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
