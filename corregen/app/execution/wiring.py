"""What each rule asks about its job: files, params and resources."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from corregen.app.execution import resources
from corregen.app.execution.targets import Lookup, Wildcards, Workflow
from corregen.app.planning.digests import canonical, digest
from corregen.app.planning.jobs import COMBINED, OUTPUTS, RESULTS_STAGES, log_name
from corregen.app.settings.home import HOME
from corregen.io.storage import read_json, write_json, write_text

LAUNCHER = shlex.join([sys.executable, str(HOME / "workflow" / "run_stage.py")])
_NOTES = Path(".snakemake/corregen")
# A shell's command holds 128 kB.
_LONGEST_SPEC = 50_000


class Order(NamedTuple):
    """All that running a job takes. A cluster node reads it from a file, since planning looks at every raw file."""

    spec: dict[str, Any]
    inputs: list[str]
    unkeyed: dict[str, Any]
    raw_bytes: int


class Wiring(Workflow):
    _pending: tuple[int, Path] | None = None

    def outputs(self, stage: str) -> list[str]:
        return [f"{self._folder(stage)}/{name}" for name in OUTPUTS[stage]]

    def log(self, stage: str) -> str:
        return f"{self._folder(stage)}/{log_name(stage)}"

    def inputs(self, stage: str) -> Lookup:
        return lambda wildcards: self._order(stage, wildcards).inputs

    def spec(self, stage: str) -> Lookup:
        def text_or_file(wildcards: Wildcards) -> str:
            if len(text := canonical(self._order(stage, wildcards).spec)) <= _LONGEST_SPEC:
                return text
            if not (path := _NOTES / f"spec-{digest(text)}.json").exists():
                write_text(path, text)
            return f"@{path}"

        return text_or_file

    def unkeyed(self, stage: str) -> Callable[[Wildcards, int], str]:
        """What a job needs that cannot change its result. Snakemake does not track params that take `threads`."""
        host = {**vars(self.host), "data_dir": str(self.host.data_dir), "cache_dir": str(self.host.cache_dir)}

        # Snakemake asks again just before the job starts.
        def text(wildcards: Wildcards, threads: int) -> str:
            order, sharing = self._order(stage, wildcards), {}
            if self._is_running and self._snakemake.non_local_exec:
                write_json(_order_path(stage, wildcards), order._asdict())
            elif self._is_running and stage == "train" and order.spec["gpu"]:
                sharing = {
                    "pending": str(self._pending_file()),
                    "trainings_per_job": self._config.values.trainings_per_job,
                }
            own = host | {"threads": self._threads(order)}
            return canonical({"host": own, **order.unkeyed, **sharing})

        return text

    def threads(self, stage: str) -> Lookup:
        return lambda wildcards: self._threads(self._order(stage, wildcards))

    def requests(self, stage: str) -> dict[str, Callable[..., int]]:
        def gpus(wildcards: Wildcards) -> int:
            return int(self.host.device != "cpu" and self._order(stage, wildcards).spec.get("gpu", False))

        def memory(wildcards: Wildcards, attempt: int) -> int:
            order = self._order(stage, wildcards)
            return resources.memory_mb(order.spec, order.inputs, order.raw_bytes, attempt)

        def minutes(wildcards: Wildcards, attempt: int) -> int:
            order = self._order(stage, wildcards)
            return resources.minutes(order.spec, order.inputs, order.raw_bytes, bool(gpus(wildcards)), attempt)

        return {"mem_mb": memory, "runtime": minutes} | ({"gpu": gpus} if stage in ("features", "train") else {})

    def _threads(self, order: Order) -> int:
        """Python runs a hand-made descriptor's threads mostly in turn, so its shards are better run side by side."""
        return 1 if order.spec["stage"] == "features" and not order.spec.get("gpu") else self.host.threads

    def _folder(self, stage: str) -> str:
        if stage == "combine":
            return f"{COMBINED}/{{experiment}}"
        return "results/{folder}" if stage in RESULTS_STAGES else f"{self.host.cache_dir}/{{dataset}}/{stage}/{{key}}"

    def _order(self, stage: str, wildcards: Wildcards) -> Order:
        if self._snakemake.remote_exec and (path := _order_path(stage, wildcards)).exists():
            return Order(**read_json(path))
        job, raw_bytes = self._job(stage, wildcards), 0
        if stage in ("manifest", "features"):
            plan = next(plan for plan in self._plans.values() if plan.jobs.get(job.key) is job)
            if plan.entry.source in ("matrix", "table") and plan.raw_path:
                raw_bytes = plan.raw_path.stat().st_size
        return Order(job.spec, job.inputs, job.unkeyed, raw_bytes)

    def _pending_file(self) -> Path:
        """The trainings that this run is to make and that could share a GPU. A checkpoint can add to them."""
        dag = self._snakemake.dag
        if self._pending is None or self._pending[0] != len(dag.jobs):
            jobs = [self._job("train", job.wildcards) for job in dag.needrun_jobs() if job.rule.name == "train"]
            specs = {job.folder.name: job.spec for job in jobs if job.spec["gpu"]}
            self._pending = len(dag.jobs), _NOTES / f"pending-{digest(specs)}.json"
            write_json(self._pending[1], {"specs": specs})
        return self._pending[1]


def _order_path(stage: str, wildcards: Wildcards) -> Path:
    return _NOTES / f"{stage}-{digest(dict(wildcards.items()))}.json"
