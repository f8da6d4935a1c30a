"""Hand a curator's extraction to Snakemake, which spreads its shards over this machine's GPUs or a Slurm cluster."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from corregen.errors import InputError
from corregen.home import HOME
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.execution.nvidia_smi import gpus_to_share
from corregen.pipeline.logs import say
from corregen.pipeline.settings.host import Host
from corregen.pipeline.settings.schema import Partitions, Reading

if TYPE_CHECKING:
    from corregen.pipeline.planning.jobs import Job
    from corregen.pipeline.planning.specs import Spec


class ShardToExtract(NamedTuple):
    folder: Path
    """In the cache, where its feature file is to be."""
    recipe: Recipe
    manifests: list[Path]
    """The folders that list its samples."""


def extract_elsewhere(
    shards: Sequence[ShardToExtract],
    entry: Reading,
    host: Host,
    partitions: Partitions | None,
    slurm: Sequence[str] | None,
) -> None:
    """With `slurm`, which holds Snakemake's arguments, or with several GPUs. Otherwise it leaves the work undone."""
    if slurm is not None:
        _extract(shards, entry, host, partitions, slurm, "through Slurm")
        return
    # Descriptors gain from a cluster's cores, but not from GPUs.
    of_networks = [shard for shard in shards if shard.recipe.precision is not None]
    n_gpus = len(gpus_to_share()) if of_networks and host.device != "cpu" else 0
    if n_gpus > 1:
        arguments = ["--cores", str(n_gpus * host.threads), "--resources", f"gpu={n_gpus}", "--quiet", "all"]
        _extract(of_networks, entry, host, partitions, arguments, f"on {n_gpus} GPUs")


def _extract(
    shards: Sequence[ShardToExtract],
    entry: Reading,
    host: Host,
    partitions: Partitions | None,
    arguments: Sequence[str],
    where: str,
) -> None:
    from corregen.pipeline.execution import ending
    from corregen.pipeline.execution.fetching import fetch_extractors
    from corregen.pipeline.execution.job_spec import JOB_SPECS, JobSpec

    if not shards:
        return
    fetch_extractors({shard.recipe.view: shard.recipe.extractor for shard in shards})
    jobs = list({shard.folder: _job_of(shard, entry) for shard in shards}.values())
    manifests = {shard.folder: [str(folder / "manifest.json") for folder in shard.manifests] for shard in shards}
    say(f"Extracting in {len(jobs)} jobs, {where}")
    start = time.time()
    JOB_SPECS.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=JOB_SPECS) as folder:
        for job in jobs:
            job_spec = JobSpec.of(job, host).model_copy(update={"inputs": manifests[job.folder]})
            job_spec.write(Path(folder, f"{job.folder.name}.json"))
        settings = [f"specs={folder}"]
        if partitions:
            settings.append(f"partitions={json.dumps(partitions.model_dump())}")
        # Our locks keep other runs off these shards, and Snakemake's own lock would outlive a killed run.
        ours = ["--snakefile", str(HOME / "workflow" / "extraction.smk"), "--config", *settings, "--nolock"]
        command = [sys.executable, "-m", "snakemake", *ours, "--rerun-incomplete", *arguments]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)

    undone = [job for job in jobs if not job.is_done]
    if undone:
        messages = list(ending.failures(undone, start).values())
        unexplained = f"{len(undone)} of the jobs did not finish; run again, to go on with them"
        raise InputError(messages[0] if messages else unexplained)


def _job_of(shard: ShardToExtract, entry: Reading) -> "Job[Spec]":
    """As a job of the workflow's `features` stage."""
    from corregen.pipeline.planning.jobs import Job
    from corregen.pipeline.planning.specs import FeaturesSpec

    recipe = shard.recipe
    spec = FeaturesSpec(
        dataset=shard.folder.parent.parent.name,
        title=shard.folder.name.rpartition("-")[0],
        inputs={"manifests": [f"manifest/{folder.name}" for folder in shard.manifests]},
        entry=Reading(**entry.model_dump(include=set(Reading.model_fields))),
        source="",
        extractor=recipe.extractor,
        column=recipe.column,
        precision=recipe.precision,
        model_files=recipe.model_files,
    )
    return Job(spec, shard.folder, [])
