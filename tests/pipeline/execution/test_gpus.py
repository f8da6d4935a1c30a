import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import blobs, save_pairs

import corregen
from corregen.pipeline.execution import gpus
from corregen.pipeline.execution.fetching import fetch_models
from corregen.pipeline.execution.gpus import slots_on
from corregen.pipeline.execution.nvidia_smi import Gpu, visible_gpus
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import Host, host_of

# The job's PyTorch takes every GPU for available, but has no kernels for one whose id ends in "old".
HOLDER = """
import os, sys
from types import SimpleNamespace as Some
cuda = Some(is_available=lambda: "OLD_DRIVER" not in os.environ, is_initialized=lambda: False, empty_cache=lambda: None)
sys.modules["torch"] = Some(cuda=cuda, version=Some(cuda="13.0"), Tensor=None, allclose=lambda *_, **__: True)
from corregen.pipeline.execution import gpus
from corregen.pipeline.logs import log
from corregen.pipeline.settings.host import Host
from extractors import gpu_probe

def compute(device):
    if device != "cpu" and os.environ["CUDA_VISIBLE_DEVICES"].endswith("old"):
        raise RuntimeError("CUDA error: no kernel image is available")

gpu_probe._computed_on = compute
gpus._passes_probe = lambda gpu: not gpu.id.endswith("old")
log.info = lambda line: line.startswith("waiting") and print("waiting", flush=True)
log.warning = lambda line: print(line, flush=True)
slots, max_gpus = (int(word) or None for word in sys.argv[1:])
with gpus.leased_card(Host(None, None, "auto", 1, slots, max_gpus), 1000 if slots else None):
    print(os.environ.get("CUDA_VISIBLE_DEVICES"), flush=True)
    input()
"""
A = Gpu("GPU-a", "H100", 80000)
B = Gpu("GPU-b", "H100", 80000)
OLD = Gpu("GPU-old", "V100", 16000)
# Training waits until three runs have begun, so it ends only if three share the one GPU.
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
        print('seed', seed, 'has begun')
        for _ in range(1200):
            if len(list(pathlib.Path().glob("began-*"))) == 3:
                return {}
            time.sleep(0.1)
        raise TimeoutError
"""


def write_nvidia_smi(folder, gpus):
    fields = dict(zip(["uuid", "name", "memory.free"], zip(*gpus, strict=True), strict=False))
    fields["driver_version"] = ["550.54"] * len(gpus)
    fields["compute_mode"] = ["Exclusive_Process" if gpu.is_exclusive else "Default" for gpu in gpus]
    cases = [f"*={field}) printf '%s\\n' {shlex.join(map(str, values))};;" for field, values in fields.items()]
    sliced = [f"GPU 0: {c.name} (UUID: {c.id})\n  MIG 1g.10gb     Device  0: (UUID: MIG{c.id[3:]}1)" for c in gpus]
    cases.append(f"-L) printf '%s\\n' {shlex.join(sliced)};;")
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\ncase $1 in {' '.join(cases)} esac\n")
    (folder / "nvidia-smi").chmod(0o755)


@pytest.fixture
def start_job(tmp_path):
    jobs = []

    def start(gpus=(A, B), slots=0, max_gpus=0, **variables):
        write_nvidia_smi(tmp_path, gpus)
        env = {key: value for key, value in os.environ.items() if key not in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID")}
        env |= {"PATH": str(tmp_path), "TMPDIR": str(tmp_path), **variables}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        jobs.append(subprocess.Popen([sys.executable, "-c", HOLDER, str(slots), str(max_gpus)], env=env, **pipes))
        return jobs[-1]

    yield start
    for job in jobs:
        job.kill()
        job.communicate()


def gpu_of(job):
    return job.stdout.readline().strip()


def test_jobs_get_different_gpus_and_a_killed_job_frees_its_own(start_job):
    first = start_job()
    assert gpu_of(first) == A.id
    assert gpu_of(start_job()) == B.id
    third = start_job()
    assert gpu_of(third) == "waiting"
    first.kill()
    assert gpu_of(third) == A.id


@pytest.mark.parametrize(
    ("gpus", "variables", "expected"),
    [
        ([], {}, ["None", "None"]),
        ([A, B], {"CUDA_VISIBLE_DEVICES": ""}, ["", ""]),
        ([A, B], {"CUDA_VISIBLE_DEVICES": "5,GPU-ab"}, ["5", "GPU-ab"]),
        ([A, B], {"CUDA_VISIBLE_DEVICES": "1"}, [B.id, "waiting"]),
        ([A, B._replace(name="A100")], {"CUDA_VISIBLE_DEVICES": "1"}, ["1", "waiting"]),
        ([A, B], {"SLURM_JOB_ID": "9", "CUDA_VISIBLE_DEVICES": "0"}, ["0", "0"]),
        ([A, B], {"SLURM_JOB_ID": "9", "CUDA_VISIBLE_DEVICES": "2,3"}, ["2", "3"]),
    ],
)
def test_an_inherited_choice_is_respected(start_job, gpus, variables, expected):
    assert [gpu_of(start_job(gpus, **variables)) for _ in range(2)] == expected


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (A._replace(free_megabytes=100), [B.id, "waiting"]),
        (A._replace(free_megabytes=9000), [B.id, A.id]),
        (A._replace(free_megabytes="[N/A]"), [B.id, A.id]),
        (OLD, [B.id, "waiting"]),
    ],
)
def test_the_emptiest_gpu_comes_first_and_a_full_or_old_one_never(start_job, first, expected):
    assert [gpu_of(start_job([first, B])) for _ in range(2)] == expected


@pytest.mark.parametrize(
    ("gpus", "variables", "cause"),
    [
        ([OLD], {}, "no kernel image"),
        ([OLD], {"SLURM_JOB_ID": "9", "CUDA_VISIBLE_DEVICES": OLD.id}, "no kernel image"),
        ([A], {"OLD_DRIVER": "1"}, "built for CUDA 13.0, and the driver is 550.54"),
        ([A], {"OLD_DRIVER": "1", "SLURM_JOB_ID": "9"}, "built for CUDA 13.0, and the driver is 550.54"),
    ],
)
def test_a_gpu_that_pytorch_cannot_use_is_named_with_the_cure(start_job, gpus, variables, cause):
    line = gpu_of(start_job(gpus, **variables))
    assert line.startswith("running on the CPU")
    assert cause in line
    assert "README" in line


@pytest.mark.parametrize(("max_gpus", "expected"), [(0, [A.id, B.id, A.id]), (1, [A.id, A.id, B.id])])
def test_trainings_fill_slots_and_extraction_waits_for_a_whole_gpu(start_job, max_gpus, expected):
    assert [gpu_of(start_job([A, B], 2, max_gpus)) for _ in range(3)] == expected
    assert gpu_of(start_job()) == "waiting"


@pytest.mark.parametrize("later", [[A._replace(free_megabytes=70000), B], [A._replace(free_megabytes=10)]])
def test_a_second_lease_takes_the_gpu_that_cuda_has_started_on(tmp_path, monkeypatch, later):
    monkeypatch.setattr("tempfile.gettempdir", lambda: tmp_path)
    monkeypatch.setattr(gpus, "_last_leased", None)
    monkeypatch.setattr(gpus, "_report", lambda *_: None)
    monkeypatch.setattr("torch.cuda.empty_cache", lambda: None)
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("it waits for its own memory"))
    for visible, has_started in [([A, B], False), (later, True)]:
        monkeypatch.setattr(gpus, "gpus_to_share", lambda visible=visible: visible)
        monkeypatch.setattr("torch.cuda.is_initialized", lambda has_started=has_started: has_started)
        with gpus.leased_card(Host(tmp_path, tmp_path, "auto", 1)):
            assert os.environ["CUDA_VISIBLE_DEVICES"] == A.id


def test_a_gpu_in_exclusive_mode_has_one_slot(start_job):
    assert [gpu_of(start_job([A._replace(is_exclusive=True)], 4)) for _ in range(2)] == [A.id, "waiting"]


def test_a_slice_of_a_gpu_has_its_own_memory(tmp_path, monkeypatch):
    write_nvidia_smi(tmp_path, [A, OLD])
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-old")
    assert visible_gpus() == [Gpu("MIG-old1", "V100, 1g.10gb", 9500)]


@pytest.mark.parametrize(("free", "slots"), [(80000, 8), (6500, 3), (100, 1), (None, 1)])
def test_a_gpus_free_memory_limits_its_slots(tmp_path, monkeypatch, free, slots):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**40))
    assert slots_on(A._replace(free_megabytes=free), Host(tmp_path, tmp_path, "auto", 8), 0) == slots


def test_work_without_a_network_leases_no_gpu(here, monkeypatch):
    monkeypatch.setattr("corregen.pipeline.execution.gpus.gpus_to_share", lambda: pytest.fail("a GPU was sought"))
    np.savez("views.npz", *blobs(30)[0])
    assert "3 clusters" in here("cluster views.npz --clusters 3 --out run")
    assert "Read 30 pairs" in here("predict run views.npz")


def test_cluster_says_that_it_waits(here, monkeypatch, tmp_path):
    looks = iter([[A], [A._replace(free_megabytes=100)], [A]])
    monkeypatch.setattr("corregen.pipeline.execution.gpus.gpus_to_share", lambda: next(looks))
    monkeypatch.setattr("tempfile.gettempdir", lambda: tmp_path)
    np.savez("views.npz", *blobs(30)[0])
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text("epochs: 1\nsettings: {infonce: {widths: [4, 4]}}")
    assert "waiting for a GPU" in here("cluster views.npz --clusters 3 --method infonce")


def test_only_jobs_that_use_a_gpu_go_to_its_partition(checkout):
    np.savez(checkout.root / "views.npz", *blobs(30)[0])
    checkout.configure(datasets={"mine": {"path": "views.npz", "clusters": 3}}, partitions={"cpu": "c", "gpu": "g"})
    jobs = re.findall(r"^rule (\w+):$.*?slurm_partition=(\w)", checkout.run("snakemake -n readout/mine/"), re.M | re.S)
    assert {("train", "g"), ("train", "c")} < set(jobs)
    assert {rule for rule, partition in jobs if partition == "g"} == {"train", "readout"}


def test_the_submitting_machine_loads_the_models_that_are_still_needed(tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr("extractors.catalogue.build", lambda entry, *_: loaded.append(entry["model"]))
    monkeypatch.chdir(tmp_path)
    config = Configuration([{"data_dir": str(tmp_path), "datasets": {"digits": {"views": ["vit", "phog"]}}}])
    fetch_models([Plan(config, host_of(config), "digits", None)])
    assert loaded == ["google/vit-base-patch16-224"]


def test_cluster_spreads_its_extraction_over_the_gpus(here, tmp_path, tiny_checkpoints, monkeypatch):
    """PyTorch cannot use these GPUs, so each job names the one that it leased, and runs on the CPU."""
    rows = save_pairs(tmp_path, 30)
    Path("crawl").mkdir()
    for shard in range(2):
        with tarfile.open(f"crawl/{shard}.tar", "w") as archive:
            for key, image, text, _ in rows[shard::2]:
                Path(f"{key}.txt").write_text(text)
                archive.add(image, f"{key}.png"), archive.add(f"{key}.txt")
    Path("config").mkdir()
    Path("config/config.yaml").write_text(f"extractors: {{vit: {{model: '{tiny_checkpoints['vit']}'}}}}")
    line = "cluster crawl --views vit,tfidf --clusters 3 --method kmeans --precision float32"
    here(line, "--out", "alone")
    expected = corregen.load("alone").vectors[0]
    shutil.rmtree("cache")
    write_nvidia_smi(tmp_path, [A, B])
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"{A.id},{B.id}")
    assert "in 2 jobs, on 2 GPUs" in here(line, "--out", "spread")
    logs = [path.read_text() for path in Path("cache/crawl/features").glob("vit*/features.log")]
    assert len(logs) == 2 and all(re.search("GPU GPU-[ab]", log) for log in logs)
    np.testing.assert_allclose(corregen.load("spread").vectors[0], expected, atol=1e-5)


@pytest.mark.slow
def test_the_workflow_runs_as_many_trainings_on_a_gpu_as_it_has_slots(checkout, tmp_path):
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
    logs = [path.read_text() for path in checkout.root.glob("cache/mine/train/*/train.log")]
    assert [bool(re.search(r"seed \d has begun\n", log)) for log in logs] == [True] * 3


def test_gpus_are_those_that_cuda_would_show(monkeypatch):
    answers = {
        "uuid": ["GPU-aa11", "GPU-bb22"],
        "name": ["A", "A"],
        "memory.free": ["9", "9"],
        "compute_mode": ["Default", "Default"],
    }
    monkeypatch.setattr("corregen.pipeline.execution.nvidia_smi._ask", answers.get)
    for chosen, expected in [("0,-1,1", ["GPU-aa11"]), ("GPU-bb", ["GPU-bb22"])]:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
        assert [gpu.id for gpu in visible_gpus()] == expected
