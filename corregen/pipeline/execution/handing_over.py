"""Hand a curator's extraction to Snakemake, which spreads its shards over this machine's GPUs or a Slurm cluster."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from corregen.errors import InputError
from corregen.home import HOME
from corregen.pipeline.execution import ending
from corregen.pipeline.execution.fetching import fetch_models
from corregen.pipeline.execution.in_process import finish
from corregen.pipeline.execution.job_spec import JOB_SPECS, JobSpec
from corregen.pipeline.execution.locks import JobLocks
from corregen.pipeline.execution.nvidia_smi import gpus_to_share
from corregen.pipeline.logs import say
from corregen.pipeline.planning.jobs import Job
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.planning.specs import FeaturesSpec, Spec


def extract_elsewhere(plan: Plan, job_locks: JobLocks, slurm: Sequence[str] | None) -> None:
    """With `slurm`, which holds Snakemake's arguments, or with several GPUs. Otherwise it leaves the work undone."""
    if not _waiting(plan, slurm is not None) or (slurm is None and len(plan.manifests) < 2):
        return
    n_gpus = 0 if plan.host.device == "cpu" else len(gpus_to_share())
    if slurm is None and n_gpus < 2:
        return
    finish(plan, plan.manifests, job_locks)
    job_locks.take_unfinished(_waiting(plan, slurm is not None))
    if not (jobs := _waiting(plan, slurm is not None)):  # another run has made them
        return
    fetch_models([plan])
    say(f"Extracting in {len(jobs)} jobs, " + (f"on {n_gpus} GPUs" if slurm is None else "through Slurm"))
    here = ["--cores", str(n_gpus * plan.host.threads), "--resources", f"gpu={n_gpus}", "--quiet", "all"]
    start = time.time()
    _run(plan, jobs, here if slurm is None else slurm)
    if undone := [job for job in jobs if not job.is_done]:
        messages = ending.failures(undone, start).values()
        raise InputError(
            next(iter(messages), f"{len(undone)} of the jobs did not finish; run again, to go on with them")
        )


def _waiting(plan: Plan, has_cores: bool) -> list[Job[Spec]]:
    """Descriptors gain from a cluster's cores, but not from GPUs."""
    return [
        job
        for job in plan.join.after
        if isinstance(job.spec, FeaturesSpec) and job.spec.extractor and (has_cores or job.spec.needs_gpu)
        if not job.is_done
    ]


def _run(plan: Plan, jobs: Sequence[Job[Spec]], arguments: Sequence[str]) -> None:
    JOB_SPECS.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=JOB_SPECS) as folder:
        for job in jobs:
            JobSpec.of(job, plan.host).write(Path(folder, f"{job.folder.name}.json"))
        named = plan.config.values.partitions
        settings = [f"specs={folder}", *([f"partitions={json.dumps(named.model_dump())}"] if named else [])]
        # Our locks keep other runs off these jobs, and Snakemake's own lock would outlive a killed run.
        ours = ["--snakefile", str(HOME / "workflow" / "extraction.smk"), "--config", *settings, "--nolock"]
        command = [sys.executable, "-m", "snakemake", *ours, "--rerun-incomplete", *arguments]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
