"""What each rule asks about its job: where its inputs lie, its key, and what it needs of the machine."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException

from corregen.pipeline.execution import benchmarking, resources
from corregen.pipeline.execution.job_spec import JOB_SPECS, JobSpec
from corregen.pipeline.execution.launching import PROGRAM, start_server
from corregen.pipeline.execution.nvidia_smi import gpus_to_share
from corregen.pipeline.execution.targets import Lookup, Targets, Wildcards
from corregen.pipeline.planning.specs import FeaturesSpec


class Wiring(Targets):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.partitions = self._config.values.partitions
        n_gpus = self.snakemake.global_resources.get("gpu").value
        if n_gpus is not None:
            # With no GPUs, Snakemake lowers each job's need to none, and runs it.
            self.host = replace(self.host, max_gpus=n_gpus, device=self.host.device if n_gpus else "cpu")
            self.snakemake.register_resource("gpu_slots", n_gpus * (self.host.slots or self.host.threads))

    @cached_property
    def slots(self) -> int:
        """The most trainings on one GPU. A cluster's scheduler gives each job a GPU of its own."""
        is_local = not (self.snakemake.non_local_exec or self.snakemake.remote_exec)
        has_gpus = is_local and self.host.device != "cpu" and bool(gpus_to_share())
        return (self.host.slots or self.host.threads) if has_gpus else 1

    def start(self) -> None:
        super().start()
        if not self.snakemake.non_local_exec:
            start_server()
            benchmarking.include_workers()

    def program(self, wildcards: Wildcards, threads: int) -> str:
        """Snakemake does not track a param that takes `threads`, so moving the environment reruns nothing."""
        return PROGRAM

    def stage(self, name: str) -> "Stage":
        return Stage(self, name)


class Stage:
    """The functions of the wildcards that one rule needs."""

    def __init__(self, wiring: Wiring, name: str) -> None:
        self._wiring = wiring
        self._name = name
        self.folder = f"{wiring.host.cache_dir}/{{dataset}}/{name}/{{key}}"
        """The pattern of its jobs' folders in the cache."""

    def input(self, pattern: str) -> Lookup:
        """The files of earlier jobs whose paths end like `pattern`."""
        return lambda wildcards: [path for path in self._job(wildcards).inputs if Path(path).match(pattern)]

    def key(self, wildcards: Wildcards) -> str:
        return self._job(wildcards).spec.digest

    def spec_file(self, wildcards: Wildcards, threads: int) -> str:
        """Snakemake does not track a param that takes `threads`, and asks for it again just before the job starts."""
        snakemake = self._wiring.snakemake
        path = self._spec_path(wildcards)
        if snakemake.dryrun:
            # A printed command should work, but a live run's files must stay as they are.
            is_needed = snakemake.output_settings.printshellcmds and not self._wiring.is_locked
        else:
            is_needed = snakemake.scheduler is not None and not snakemake.remote_exec
        if is_needed:
            self._job(wildcards).write(path)
        return str(path)

    def threads(self, wildcards: Wildcards) -> int:
        job = self._job(wildcards)
        return max(job.host.threads // self._wiring.slots, 1) if self._shares_gpu(job) else job.host.threads

    def gpu(self, wildcards: Wildcards) -> int:
        """A training that shares a GPU counts only among the slots, since a resource must be a whole number."""
        job = self._job(wildcards)
        return int(job.uses_gpu and not self._shares_gpu(job))

    def gpu_slots(self, wildcards: Wildcards) -> int:
        job = self._job(wildcards)
        if self._wiring.slots == 1 or not job.uses_gpu:
            return 0
        return 1 if self._shares_gpu(job) else self._wiring.slots

    @property
    def request(self) -> dict[str, Callable[..., int | str]]:
        partitions = self._wiring.partitions
        return resources.request(self._job_if_planned, partitions.model_dump() if partitions else None)

    def _shares_gpu(self, job: JobSpec) -> bool:
        return self._name == "train" and job.uses_gpu and self._wiring.slots > 1

    def _spec_path(self, wildcards: Wildcards) -> Path:
        names = [value for _, value in sorted(wildcards.items())]
        return JOB_SPECS / self._name / f"{'/'.join(names)}.json"

    def _job_if_planned(self, wildcards: Wildcards) -> JobSpec | None:
        """Snakemake asks for a results file's resources before the `source` checkpoint too, and again after it."""
        try:
            return self._job(wildcards)
        except IncompleteCheckpointException:
            return None

    def _job(self, wildcards: Wildcards) -> JobSpec:
        wiring = self._wiring
        if wiring.snakemake.remote_exec and self._spec_path(wildcards).exists():
            return JobSpec.read(self._spec_path(wildcards))
        job = wiring.job(self._name, wildcards)
        host = wiring.host
        # Python runs a hand-made descriptor's threads mostly in turn, so its shards are better run side by side.
        if isinstance(job.spec, FeaturesSpec) and not job.spec.needs_gpu:
            host = replace(host, threads=1)
        # Snakemake has these settings only after it has read the Snakefile.
        forced = wiring.snakemake.dag_settings
        if self._name == "features" and (forced.forceall or "features" in forced.forcerun):
            host = replace(host, extracts_afresh=True)
        return JobSpec.of(job, host, wiring.raw_bytes(job) if self._name in ("manifest", "features") else 0)
