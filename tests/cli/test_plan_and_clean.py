"""`corregen plan` and `corregen clean`, on a cache that the workflow's own jobs filled."""

import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from support import blobs, context_of

import corregen
from corregen.curate.steps import write as writing
from corregen.pipeline.execution.locks import JobLocks
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.planning.jobs import with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of

KEYS = {"datasets": {"v": {"path": "v.npz"}}, "methods": ["kmeans"], "final_method": "kmeans"}


def run(**keys):
    config = Configuration([keys])
    plan = Plan(config, host_of(config), "v", None)
    jobs = [job for job in with_all_before([plan.aggregate]) if not job.is_done or job is plan.aggregate]
    with closing(JobLocks(plan.host.cache_dir)) as job_locks:
        job_locks.take_unfinished(with_all_before([plan.aggregate]))
        run_jobs([context_of(plan, job) for job in jobs], lambda _: None)


@pytest.fixture
def work(here):
    (a, b), labels = blobs(30)
    np.savez("v.npz", a=a, b=b, y=labels)
    Path("config").mkdir()
    Path("config/config.yaml").write_text(yaml.safe_dump(KEYS))
    return here


def counts(output, stage):
    return tuple(map(int, re.search(rf"^  {stage} +(\d+) +(\d+)", output, re.MULTILINE).groups()))


def test_plan_counts_what_is_to_do_and_what_is_cached(work):
    assert counts(work("plan results/v/"), "train") == (1, 0)
    run()
    assert counts(work("plan aggregate/v/"), "in all")[0] == 0
    output = work("plan results/v/ --config seeds=[0,1,2] methods=[kmeans,corregen]")
    assert "v: 30 samples" in output
    assert [counts(output, stage) for stage in ("join", "train", "aggregate")] == [(0, 1), (5, 1), (1, 0)]
    assert counts(work("plan results/v/ --config published=[]"), "aggregate") == (1, 0)


def test_plan_names_the_data_that_is_missing_or_would_be_downloaded(work, monkeypatch):
    monkeypatch.delenv("CORREGEN_DATA", raising=False)
    output = work("plan results/_all/table1/")
    assert "scene15-paper: would be downloaded" in output
    assert "caltech101-paper: missing; get the file" in output
    assert not Path("cache").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [("v", "is no target"), ("results/digit/", "did you mean"), ("results/v/ results/v/", "no KEY=VALUE")],
)
def test_plan_refuses_a_wrong_target(work, words, message):
    assert message in work(f"plan {words}", status=1)


def jobs_in(stage):
    return sorted(path.name.rpartition("-")[0] for path in Path("cache/v", stage).iterdir())


def test_clean_removes_only_what_no_results_need_and_only_when_told(work, tmp_path):
    run(seeds=[1], datasets={"v": {"views": [1, 0]}})
    run()
    own = [Path("cache/v/train/notes"), tmp_path / "elsewhere/train/old-0123456789abcdef"]
    for folder in own:
        folder.mkdir(parents=True)
        (folder / "train.log").touch()
    Path("cache/linked").symlink_to(tmp_path / "elsewhere")
    assert "cache/v/train/" in work("clean")
    assert "kmeans-mr0-cr0-seed1" in jobs_in("train")

    work("clean --yes")
    assert (jobs_in("train"), len(jobs_in("join"))) == (["", "kmeans-mr0-cr0-seed0"], 2)
    work("clean --yes --vectors")
    assert len(jobs_in("join")) == 1
    assert all(folder.exists() for folder in own)
    assert counts(work("plan aggregate/v/"), "in all")[0] == 0


def test_clean_keeps_the_work_of_the_last_cluster_command(work):
    line = "cluster v.npz --method kmeans --clusters "
    for count in "23":
        work(line + count)
    work("clean --yes --vectors")
    assert len(jobs_in("train")) == 1
    assert "Fitting" not in work(line + "3")


def test_clean_leaves_a_cache_that_is_in_use(work):
    run()
    hold = "import fcntl; fcntl.lockf(file := open('cache/.claims', 'a'), fcntl.LOCK_EX, 1, 99); print(); input()"
    with subprocess.Popen([sys.executable, "-uc", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert "a run is using cache" in work("clean --yes", status=1)
        other.kill()


def test_clean_keeps_what_each_folder_needs_wherever_it_is_and_no_more(work, tmp_path_factory):
    far = tmp_path_factory.mktemp("far")
    for seed, (name, out) in enumerate([("jan", "jan-out"), ("feb", far), ("mar", "to-move"), ("apr", "to-delete")]):
        Path(name).mkdir()
        np.savez(f"{name}/v.npz", *blobs(30, seed=seed)[0])
        work(f"cluster {name}/v.npz --method kmeans --clusters 3 --out", out)
    Path("to-move").rename("jan/moved")
    shutil.rmtree("to-delete")
    work("clean --yes --vectors")
    assert len(jobs_in("join")) == 3
    assert all(len(corregen.load(out).vectors[0]) == 30 for out in ("jan-out", far, "jan/moved"))


def test_clean_removes_the_copies_of_dataframes_that_no_results_need(work):
    for turn in range(3):
        frame = pd.DataFrame({"id": range(30), "text": [f"thing {row}" for row in range(30)], "private": turn})
        corregen.cluster(frame, 3, vectors=blobs(30, seed=turn)[0], method="kmeans", out="out")
    work("clean --yes")
    assert [len(list(Path("cache/dataframe/input").rglob(name))) for name in ("*.parquet", "*.npy")] == [1, 2]
    assert "30 of 30" in work("export out --to clean.csv")


def test_clean_refuses_while_a_run_that_has_no_job_to_make_is_at_work(work, monkeypatch):
    line, seen = "cluster v.npz --method kmeans --clusters 3", []
    work(line)
    clean = [Path(sys.executable).with_name("corregen"), "clean", "--yes"]
    monkeypatch.setattr(writing, "render", lambda _: seen.append(subprocess.run(clean, capture_output=True)) or "")
    work(line)
    assert b"a run is using cache" in seen[0].stderr


@pytest.mark.parametrize("cache", ["../common", "../ours/cache"])
def test_clean_leaves_what_another_working_folder_has_used_until_that_folder_cleans(here, tmp_path, monkeypatch, cache):
    def work_in(name):
        monkeypatch.chdir(tmp_path / name)

    def seeds_trained():
        return sorted(int(re.search(r"seed(\d)", path.name)[1]) for path in Path(cache).glob("v/train/*"))

    (a, b), labels = blobs(30)
    np.savez("v.npz", a=a, b=b, y=labels)
    keys = KEYS | {"datasets": {"v": {"path": str(tmp_path / "v.npz")}}, "cache_dir": cache}
    for name, seeds in (("ours", [1, 2, 3]), ("theirs", [2, 4, 5])):
        Path(tmp_path, name, "config").mkdir(parents=True)
        work_in(name)
        Path("config/config.yaml").write_text(yaml.safe_dump(keys))
        for seed in seeds:
            run(seeds=[seed])
    work_in("ours")
    assert "--all-folders" in here("clean --yes --vectors")
    assert seeds_trained() == [2, 3, 4, 5]
    work_in("theirs")
    here("clean --yes")
    assert seeds_trained() == [3, 5]
    assert counts(here("plan aggregate/v/ seeds=[5]"), "in all")[0] == 0


def test_a_job_whose_user_is_not_known_is_removed_only_when_asked_for(work):
    run(seeds=[1])
    run()
    shutil.rmtree("cache/.users")  # as in the cache of an earlier release
    work("clean --yes")
    assert len(jobs_in("train")) == 2
    work("clean --yes --all-folders")
    assert jobs_in("train") == ["kmeans-mr0-cr0-seed0"]
