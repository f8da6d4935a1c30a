"""Run a plan without Snakemake, for the commands that have a single run to make.

The libraries then load once and not once a job, and a killed run leaves no lock behind.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from corregen.app.execution.locks import Claims
from corregen.app.execution.run_jobs import run_jobs
from corregen.app.logs import say
from corregen.app.planning.jobs import Job, with_all_before
from corregen.app.planning.plan import Plan
from corregen.app.planning.specs import SomeSpec, Spec
from corregen.app.stages.context import Context


def context_of(plan: Plan, job: Job[SomeSpec]) -> Context[SomeSpec]:
    return Context(job.spec, job.folder, plan.host)


@contextmanager
def finished(plan: Plan) -> Iterator[None]:
    """Run what the plan's results are made from, and is not done. It stays in the cache until the block ends."""
    jobs = with_all_before(plan.aggregate.after)
    with closing(Claims(plan.host.cache_dir)) as claims:
        claims.take_unfinished(jobs)
        run_jobs([context_of(plan, job) for job in jobs if not job.is_done], partial(_announce, plan))
        yield


def _announce(plan: Plan, job: Context[Spec]) -> str | None:
    """Only the slow stages speak."""
    view, in_parts, shard = job.spec.title.rpartition("-shard")
    match job.spec.stage:
        case "features" if in_parts:
            shards = [manifest.spec.title for manifest in plan.manifests]
            say(f"Extracting {view}, part {shards.index(f'shard{shard}') + 1} of {len(shards)}")
        case "features":
            say(f"Extracting {job.spec.title}")
        case "screen":
            say("Looking for junk and copies")
        case "train":
            say(f"Fitting {plan.config.values.final_method}")
        case "readout":
            say("Clustering")
    return "  " if job.spec.stage in ("features", "train", "readout") else None
