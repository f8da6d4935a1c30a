"""Run a plan without Snakemake, for the commands that have a single run to make.

The libraries then load once and not once a job, and a killed run leaves no lock behind.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from corregen.io.feature_file import read_feature_file
from corregen.pipeline.datasets.bench import Bench
from corregen.pipeline.datasets.pace import Pace
from corregen.pipeline.execution.locks import Claims
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.logs import say
from corregen.pipeline.planning.jobs import Job, with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.planning.specs import FeaturesSpec, SomeSpec, Spec
from corregen.pipeline.stages.context import Context
from extractors.catalogue import FAMILIES


def context_of(plan: Plan, job: Job[SomeSpec]) -> Context[SomeSpec]:
    return Context(job.spec, job.folder, plan.host)


@contextmanager
def finished(plan: Plan) -> Iterator[Pace]:
    """Run what the plan's results are made from, and is not done. It stays in the cache until the block ends."""
    jobs = with_all_before(plan.aggregate.after)
    kinds = {view: FAMILIES[entry["family"]].reads for view, entry in plan.survey.extractors.items()}
    assert plan.opened is not None
    pace = Pace(kinds, plan.survey.n_samples or len(plan.opened.listing.samples))
    bench = Bench(pace)
    with closing(Claims(plan.host.cache_dir)) as claims:
        claims.take_unfinished(jobs)
        pending = [replace(context_of(plan, job), bench=bench) for job in jobs if not job.is_done]
        for job in jobs:
            if isinstance(job.spec, FeaturesSpec) and job.spec.view in kinds and job.is_done:
                pace.resume(job.spec.view, len(read_feature_file(job.outputs[0], with_vectors=False).ids))
        run_jobs(pending, partial(_announce, plan, set()))
        yield pace


def _announce(plan: Plan, begun: set[str], job: Context[Spec]) -> str | None:
    """Only the slow stages speak."""
    if isinstance(job.spec, FeaturesSpec):
        if job.spec.view not in begun:
            begun.add(job.spec.view)
            say(f"Extracting {job.spec.view}")
        return "  "
    job.bench.loaded = None  # the later stages need its memory
    match job.spec.stage:
        case "screen":
            say("Looking for junk and copies")
        case "train":
            say(f"Fitting {plan.config.values.final_method}")
        case "readout":
            say("Clustering")
    return "  " if job.spec.stage in ("train", "readout") else None
