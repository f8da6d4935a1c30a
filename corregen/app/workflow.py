"""Everything that the Snakefile and the rules ask for. It must stay free of torch."""

import dataclasses
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from corregen.app import raw
from corregen.app.config import Configuration, Layer, experiment_files
from corregen.app.context import Host
from corregen.app.digests import canonical
from corregen.app.home import HOME
from corregen.app.plan import OUTPUTS, STAGES, Job, Plan
from corregen.app.schema import NAME_PATTERN
from corregen.app.survey import check_views
from corregen.errors import InputError
from extractors.errors import ExtractionError

DEFAULT_TARGET = "results/digits/"
# Snakemake's wildcards, and a function of them.
Wildcards = Any
Lookup = Callable[[Wildcards], Any]


@contextmanager
def plain_errors() -> Iterator[None]:
    """Snakemake would wrap the message in a traceback."""
    try:
        yield
    except (InputError, ExtractionError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None


def host_of(config: Configuration) -> Host:
    values = config.values
    data_dir = Path(values.data_dir or os.environ.get("CORREGEN_DATA") or "data").expanduser().absolute()
    if re.search("[{}]", values.cache_dir):
        raise InputError("config cache_dir: Snakemake cannot use a path with braces in it")
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Host(data_dir, Path(values.cache_dir).expanduser(), values.device, min(values.threads, cpus))


class Workflow:
    """`await_source(dataset=..., key=...)` is the source checkpoint's `get`: it defers planning until files exist."""

    def __init__(self, overrides: Sequence[Layer], targets: Sequence[str], await_source: Callable[..., Any]) -> None:
        self._overrides, self._await_source = overrides, await_source
        self._plans: dict[tuple[str, str | None], Plan] = {}
        self._announced: set[str] = set()
        with plain_errors():
            self._config = Configuration(overrides)
            self.host = host_of(self._config)
            asked = [DEFAULT_TARGET] if not targets or "all" in targets else []
            self._targets = {
                target: parsed for target in (*asked, *targets) if (parsed := self._check_target(target)) is not None
            }

    @property
    def constraints(self) -> dict[str, str]:
        return {"dataset": NAME_PATTERN, "key": "[^/]+", "folder": f"{NAME_PATTERN}(/{NAME_PATTERN})?"}

    @property
    def target_names(self) -> list[str]:
        """The rules that only ask for files: the ones named on the command line, and each data set's results."""
        folders = [f"results/{name}/" for name in self._config.values.datasets]
        asked = [target for target in self._targets if PurePath(target).name not in OUTPUTS["aggregate"]]
        return list(dict.fromkeys([*folders, *asked]))

    def target(self, name: str) -> Lookup:
        def files(_: Wildcards) -> list[str]:
            stage, *which = self._targets.get(name) or ("aggregate", PurePath(name).name, None)
            plan = self._plan(*which)
            jobs = plan.stage(stage) if stage == "source" else self._planned(plan).stage(stage)
            return [path for job in jobs for path in job.outputs]

        return files

    def outputs(self, stage: str) -> list[str]:
        return [f"{self._folder(stage)}/{name}" for name in OUTPUTS[stage]]

    def log(self, stage: str) -> str:
        return f"{self._folder(stage)}/{stage}.log"

    def inputs(self, stage: str) -> Lookup:
        return lambda wildcards: self._job(stage, wildcards).inputs

    def spec(self, stage: str) -> Lookup:
        return lambda wildcards: self._job(stage, wildcards).spec_json

    def gpus(self, stage: str) -> Lookup:
        return lambda wildcards: int(self.host.device != "cpu" and self._job(stage, wildcards).spec.get("gpu", False))

    @property
    def launcher(self) -> str:
        """The start of every rule's command. The host goes here and not in params, so that it triggers no rerun."""
        host = {
            key: str(value) if isinstance(value, Path) else value
            for key, value in dataclasses.asdict(self.host).items()
        }
        return shlex.join([sys.executable, str(HOME / "workflow" / "run_stage.py"), canonical(host)])

    def _folder(self, stage: str) -> str:
        return "results/{folder}" if stage == "aggregate" else f"{self.host.cache_dir}/{{dataset}}/{stage}/{{key}}"

    def _check_target(self, target: str) -> tuple[str, str, str | None] | None:
        """The stage, data set and experiment that a target names; None for a target that is Snakemake's business."""
        first, *rest = PurePath(target).parts or ("",)
        if first != "results" and first not in STAGES:
            return None
        if first == "results" and rest and rest[-1] in OUTPUTS["aggregate"]:
            rest.pop()
        if len(rest) not in (1, 2):
            raise InputError(f"'{target}' is not a target; name a data set, as in {first}/digits/")
        stage, experiment = "aggregate" if first == "results" else first, rest[1] if len(rest) == 2 else None
        plan = self._plan(rest[0], experiment)
        check_views(plan.name, plan.entry, plan.config)
        if plan.raw_path is None and not raw.can_fetch(plan.entry):
            raise InputError(
                f"{plan.name}: {plan.entry.path} was not found; {raw.how_to_get(plan.entry, self.host.data_dir)}"
            )
        if plan.raw_path is not None and stage != "source":
            self._planned(plan)
        return stage, plan.name, experiment

    def _plan(self, dataset: str, experiment: str | None) -> Plan:
        if (dataset, experiment) not in self._plans:
            config = Configuration(self._overrides, experiment) if experiment else self._config
            self._plans[dataset, experiment] = Plan(config, self.host, dataset, experiment)
        return self._plans[dataset, experiment]

    def _planned(self, plan: Plan) -> Plan:
        """The plan with all its jobs, once the raw files are there."""
        if plan.raw_path is None:
            self._await_source(dataset=plan.name, key=plan.source.folder.name)
        with plain_errors():
            if plan.raw_path is None:
                raise InputError(f"{plan.name}'s files have gone; delete {plan.source.folder} to fetch them again")
            notes = plan.aggregate.spec["notes"]
        if notes and plan.name not in self._announced:
            self._announced.add(plan.name)
            print(f"{plan.name}: {' '.join(notes)}", file=sys.stderr)
        return plan

    def _job(self, stage: str, wildcards: Wildcards) -> Job:
        if stage == "aggregate":
            dataset, _, experiment = wildcards.folder.partition("/")
            return self._planned(self._plan(dataset, experiment or None)).aggregate
        key = f"{stage}/{wildcards.key}"
        # A job on a cluster node is told only its wildcards, so there every experiment may have to be tried.
        known = [experiment for dataset, experiment in self._plans if dataset == wildcards.dataset]
        for name in (*known, None, *experiment_files()):
            plan = self._plan(wildcards.dataset, name)
            if key in plan.jobs or (stage != "source" and key in self._planned(plan).jobs):
                return plan.jobs[key]
        raise InputError(f"the config asks for no job {key} of {wildcards.dataset}")
