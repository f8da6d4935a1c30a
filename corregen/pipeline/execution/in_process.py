"""Run a plan without Snakemake, for the commands that have a single run to make.

The libraries then load once and not once a job, and a killed run leaves no lock behind.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from corregen.io.feature_file import read_feature_file
from corregen.pipeline.datasets.pace import Pace
from corregen.pipeline.datasets.shared_work import SharedWork
from corregen.pipeline.execution.locks import JobLocks
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.logs import say
from corregen.pipeline.planning.data_plan import DataPlan
from corregen.pipeline.planning.jobs import Job, with_all_before
from corregen.pipeline.planning.specs import FeaturesSpec, SomeSpec, Spec
from corregen.pipeline.stages.context import Context


def context_of(plan: DataPlan, job: Job[SomeSpec]) -> Context[SomeSpec]:
    return Context(job.spec, job.folder, plan.host, SharedWork(plan.opened))


def finish(plan: DataPlan, wanted: Sequence[Job[Spec]], job_locks: JobLocks) -> Pace:
    """Run the `wanted` jobs and those before them, unless they are done."""
    jobs = with_all_before(wanted)
    kinds = {view: kind for view, kind in zip(plan.survey.views, plan.kinds, strict=True) if kind}
    assert plan.opened is not None
    pace = Pace(kinds, plan.survey.n_samples or len(plan.opened.listing.samples))
    shared = SharedWork(plan.opened, pace)
    job_locks.take_unfinished(jobs)
    for job in jobs:
        if isinstance(job.spec, FeaturesSpec) and job.spec.view in kinds and job.is_done:
            pace.resume(job.spec.view, len(read_feature_file(job.outputs[0]).ids))
    run_jobs(
        [replace(context_of(plan, job), shared=shared) for job in jobs if not job.is_done], partial(_announce, set())
    )
    return pace


def _announce(begun: set[str], job: Context[Spec]) -> str | None:
    """Only the slow stages speak."""
    if isinstance(job.spec, FeaturesSpec):
        if job.spec.view not in begun:
            begun.add(job.spec.view)
            say(f"{'Extracting' if job.spec.extractor else 'Reading'} {job.spec.view}")
        return "  "
    job.shared.loaded = None  # the later stages need its memory
    match job.spec.stage:
        case "screen":
            say("Looking for junk and duplicates")
        case "train":
            say("Fitting the model")
        case "readout":
            say("Clustering")
    return "  " if job.spec.stage in ("train", "readout") else None
