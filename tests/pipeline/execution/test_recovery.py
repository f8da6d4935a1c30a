"""The workflow is killed, interrupted or run twice at once. Jobs are held at a chosen write, so nothing is timed."""

import os
import signal
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from support import Checkout, blobs

from corregen.pipeline.planning.specs import OUTPUTS, RESULTS_STAGES

RUN = "corregen run --cores 1 "
# Python runs this at its start: a job that is about to finish a file named in `hold` waits until that is removed.
HOLD = """
import os, sys, time

def hold(event, arguments):
    while event == "os.rename" and os.path.exists("hold/" + os.path.basename(arguments[1])):
        print("job held", file=sys.stderr, flush=True)
        time.sleep(0.2)

sys.addaudithook(hold)
"""


def prepared(checkout, folder, **keys):
    (a, b), labels = blobs(30)
    np.savez(folder / "v.npz", a=a, b=b, y=labels)
    entry = {"path": str(folder / "v.npz"), "views": [0, 1]}
    checkout.configure(datasets={"mine": entry}, methods=["kmeans"], final_method="kmeans", **keys)
    (checkout.root / "sitecustomize.py").write_text(HOLD)
    (checkout.root / "hold").mkdir()
    return checkout


@pytest.fixture
def work(checkout, tmp_path):
    return prepared(checkout, tmp_path, cache_dir=str(tmp_path / "cache"))


@contextmanager
def running(checkout, line, until):
    """The command in a process group of its own, which is killed at the end."""
    # A background job inherits "ignore" for Ctrl-C.
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with checkout.start(line, **options) as process:
        try:
            seen = ""
            while until not in seen:
                seen += (said := process.stdout.readline())
                assert said, seen
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def held(checkout, line, stage):
    (flag := checkout.root / "hold" / OUTPUTS[stage][-1]).touch()
    with running(checkout, line, "job held") as process:
        process.release = flag.unlink
        yield process
    flag.unlink(missing_ok=True)


@pytest.mark.slow
def test_after_a_kill_in_each_stage_the_same_command_finishes(work, tmp_path):
    for stage in (stage for stage in OUTPUTS if stage not in ("figure", "export_features")):
        with held(work, RUN + f"{'results' if stage in RESULTS_STAGES else stage}/mine/", stage):
            pass
        assert not list(tmp_path.rglob(OUTPUTS[stage][-1]))
    assert work.jobs(RUN + "results/mine/") == {"report": 1}
    assert work.table("results/mine/metrics.csv")["acc"].tolist() == [100, 100]


def test_after_a_kill_in_training_the_same_command_finishes(work, tmp_path):
    with held(work, RUN + "train/mine/", "train"):
        pass
    assert not list(tmp_path.rglob("model.safetensors"))
    assert work.jobs(RUN + "train/mine/") == {"train": 1}


def test_bare_snakemake_needs_the_documented_flags(work):
    line = "snakemake --cores 1 manifest/mine/"
    with held(work, line, "manifest"):
        pass
    assert "cannot be locked" in work.run(line, status=1)
    work.run(f"{line} --unlock")
    assert work.jobs(f"{line} --rerun-incomplete") == {"manifest": 1}


def test_a_live_run_keeps_its_lock_and_ctrl_c_leaves_nothing(work, tmp_path):
    with held(work, RUN + "manifest/mine/", "manifest") as first:
        assert "cannot be locked" in work.run(RUN + "manifest/mine/", status=1)
        os.killpg(first.pid, signal.SIGINT)
        assert "Traceback" not in first.communicate()[0]
        assert first.returncode != 0
    assert [path.name for path in tmp_path.glob("cache/mine/manifest/*/*")] == ["manifest.log"]
    assert work.jobs("snakemake --cores 1 manifest/mine/") == {"manifest": 1}


def test_a_second_checkout_waits_for_a_shared_job_and_then_uses_it(work, tmp_path):
    other = prepared(Checkout(tmp_path / "other"), tmp_path, cache_dir=str(tmp_path / "cache"))
    line = RUN + "manifest/mine/"
    with held(work, line, "manifest") as first, running(other, line, "Waiting for another run") as second:
        first.release()
        outputs = [process.communicate()[0] for process in (first, second)]
        assert (first.returncode, second.returncode) == (0, 0), outputs
    assert "Nothing to be done" in outputs[1]


def test_a_failed_job_keeps_the_others_results(work, tmp_path):
    work.configure(datasets={"mine": {"path": str(tmp_path / "v.npz"), "views": [5, 0]}})
    output = work.run(RUN + "features/mine/", status=1)
    assert "error: the file has views 0 to 1, not 5" in output
    assert "Traceback" not in output
    assert [path.parent.name[:5] for path in tmp_path.rglob("features.h5")] == ["view0"]


def test_a_method_that_crashes_leaves_the_tables_of_the_rest(work):
    code = "from corregen import Method\nclass Crashing(Method):\n    def _learn(self, *_): return {}['oops']"
    (work.root / "crashing.py").write_text(code)
    catalogue = {"crashing": {"estimator": "crashing:Crashing"}}
    work.configure(methods=["crashing", "kmeans"], final_method="crashing", method_catalogue=catalogue)
    lines = work.run(RUN + "results/mine/", status=1).splitlines()
    assert lines[-1].startswith("[mine train crashing-mr0-cr0-seed0] error: the train stage failed (KeyError('oops'))")
    assert set(work.table("results/mine/metrics.csv")["method"]) == {"kmeans"}
    for name in ("table.md", "report.html"):
        assert "they failed: crashing (1 of its runs), the final run" in (work.root / "results/mine" / name).read_text()

    (stale := work.root / "results/mine/figure-curves.png").touch()
    work.configure(methods=["kmeans"], final_method="none")
    assert work.jobs(RUN + "results/mine/") == {"aggregate": 1, "report": 1}
    *_, scores, report = work.output.splitlines()
    assert (scores.split()[0], report) == ("kmeans", "Report: results/mine/report.html")
    assert "failed" not in (work.root / "results/mine/table.md").read_text()
    assert not stale.exists()
