"""Run a plan's jobs one after another in this process, for the commands that have a single run to make.

Outputs appear whole or not at all, in a folder named by the job's spec, so a job is done if they exist. Without
Snakemake the libraries load once and not once a job, and a killed run leaves no lock behind.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from corregen.app.execution.failures import explain, unexpected
from corregen.app.execution.gpus import leased_card
from corregen.app.execution.run_job import logging_to, run_stage
from corregen.app.planning.jobs import RESULTS_STAGES, Job
from corregen.app.planning.plan import Plan
from corregen.app.stages.context import Context, Host, log
from corregen.errors import InputError

# The slow stages, which announce themselves and show their progress.
_SHOWN = {"features": "Extracting", "train": "Fitting", "readout": "Clustering", "report": "Drawing the report"}


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Wait for any other run in `folder`. The system frees the lock if its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another run that is using {folder}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def on_device(host: Host, wants_gpu: bool) -> Iterator[None]:
    if host.device == "cpu" or not wants_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ["OMP_NUM_THREADS"] = str(host.threads)  # for torch, which is not loaded yet
    with threadpool_limits(host.threads), leased_card() if wants_gpu else nullcontext():
        yield


def context_of(plan: Plan, job: Job) -> Context:
    return Context(job.spec, job.unkeyed, job.folder, plan.host)


def run_plan(plan: Plan) -> None:
    results = [plan.aggregate, plan.report]
    # `plan.jobs` has each job after those that it follows.
    jobs = [job for job in plan.jobs.values() if not all(map(os.path.exists, job.outputs))] + results
    with on_device(plan.host, any(job.spec.get("gpu") for job in jobs)):
        for job in jobs:
            _run(plan, job)
            gc.collect()  # a cycle, such as a template's, can hold a copy of the views


def _run(plan: Plan, job: Job) -> None:
    stage = job.spec["stage"]
    if stage in _SHOWN:
        say(_SHOWN[stage] + _subject(plan, job))
    log_path = job.folder / f"{stage}.log"
    with logging_to(log_path, "  " if stage in _SHOWN and stage not in RESULTS_STAGES else None):
        try:
            run_stage(context_of(plan, job))
        except Exception as error:
            log.debug("where it stopped", exc_info=True)
            raise InputError(explain(error) or unexpected(error, stage, log_path)) from error


def _subject(plan: Plan, job: Job) -> str:
    if job.spec["stage"] != "features":
        return f" {plan.config.values.final_method}" * (job.spec["stage"] == "train")
    view, in_parts, _ = job.spec["title"].rpartition("-shard")
    if not in_parts:
        return f" {job.spec['title']}"
    manifests = plan.stage("manifest")
    return f" {view}, part {manifests.index(job.after[0]) + 1} of {len(manifests)}"
