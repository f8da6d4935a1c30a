import os
import signal
import time

import numpy as np
import psutil
import pytest
from support import blobs

WAITING = """
import os, pathlib, time
from corregen import Method

class Waiting(Method):
    def _learn(self, views, seed, progress):
        pathlib.Path("unfinished").write_text(str(os.getpid()))
        pathlib.Path("unfinished").rename("pid")
        time.sleep(200)
"""
HOLDING = """
import time
import numpy as np
from corregen import Method

class Holding(Method):
    def _learn(self, views, seed, progress):
        held = np.ones(400 * 2**20, np.uint8)
        time.sleep(3)
        return {}
"""


def wait_until(holds):
    for _ in range(1200):
        if holds():
            return
        time.sleep(0.1)
    raise TimeoutError


@pytest.mark.parametrize("victim", ["job", "client"])
def test_a_job_and_its_client_end_together_and_the_server_with_the_run(checkout, victim):
    np.savez(checkout.root / "views.npz", *blobs(30)[0])
    (checkout.root / "waiting.py").write_text(WAITING)
    checkout.configure(
        datasets={"mine": {"path": "views.npz", "clusters": 3}},
        method_catalogue={"waiting": {"estimator": "waiting:Waiting"}},
        methods=["waiting"],
        final_method="waiting",
    )
    run = checkout.start("corregen run train/mine/")
    wait_until(lambda: (checkout.root / "pid").exists() or run.poll() is not None)
    assert run.poll() is None, run.communicate()[0]
    job, started = psutil.Process(int((checkout.root / "pid").read_text())), psutil.Process(run.pid).children(True)
    assert "corregen.pipeline.execution.job_server" in job.parent().cmdline()
    client = [process for process in started if "--spec" in process.cmdline()][-1]
    os.kill((job if victim == "job" else client).pid, signal.SIGKILL)
    output = run.communicate(timeout=100)[0]
    assert run.returncode == 1 and ("the job was killed" in output) == (victim == "job")
    wait_until(lambda: not any(own.is_running() and own.status() != psutil.STATUS_ZOMBIE for own in started))


def test_a_benchmark_measures_the_job_and_not_only_its_client(checkout):
    np.savez(checkout.root / "views.npz", *blobs(30)[0])
    (checkout.root / "holding.py").write_text(HOLDING)
    checkout.configure(
        datasets={"mine": {"path": "views.npz", "clusters": 3}},
        method_catalogue={"holding": {"estimator": "holding:Holding"}},
        methods=["holding"],
        final_method="holding",
    )
    checkout.run("corregen run train/mine/")
    (benchmark,) = checkout.root.glob("cache/mine/train/*/train.benchmark.tsv")
    assert checkout.table(benchmark, sep="\t")["max_rss"][0] > 400
