"""The Snakefile's targets, and the plans behind them. It must stay free of torch."""

import atexit
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import Any

from corregen.errors import InputError
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.execution import ending, locks
from corregen.pipeline.execution.failures import plain_errors
from corregen.pipeline.execution.fetching import fetch_models
from corregen.pipeline.execution.nvidia_smi import visible_gpus
from corregen.pipeline.logs import say
from corregen.pipeline.planning.input_faults import check_views
from corregen.pipeline.planning.jobs import COMBINED, Job, with_all_before
from corregen.pipeline.planning.plan import Plan, combining_job
from corregen.pipeline.planning.specs import OUTPUTS, RESULTS_STAGES, Spec
from corregen.pipeline.settings.config import Configuration, experiment_files
from corregen.pipeline.settings.fields import NAME_PATTERN
from corregen.pipeline.settings.host import host_of
from corregen.pipeline.settings.layers import Layer
from corregen.pipeline.settings.schema import FIGURES

DEFAULT_TARGET = "results/digits/"
# Snakemake's wildcards, and a function of them.
Wildcards = Any
Lookup = Callable[[Wildcards], Any]


def _results_files() -> set[str]:
    names = [name for stage in RESULTS_STAGES for name in (*OUTPUTS[stage], f"{stage}.log")] + ["figure-{title}.log"]
    return {name.format(title=title) for name in names for title in FIGURES}


def _check_input_is_kept(plan: Plan) -> None:
    written = (plan.results / name for name in _results_files())
    if plan.raw_path and any(path.exists() and path.samefile(plan.raw_path) for path in written):
        raise InputError(f"{plan.raw_path} is the input of {plan.name}, and its results would overwrite it; move it")


def _check_input_can_be_had(plan: Plan) -> None:
    if plan.raw_path is not None:
        return
    named_folder = plan.config.values.data_dir or os.environ.get("CORREGEN_DATA")
    if plan.entry.path and named_folder and not plan.host.data_dir.is_dir():
        raise InputError(f"the data folder {named_folder} does not exist; correct data_dir or CORREGEN_DATA")
    if not raw_files.can_fetch(plan.entry):
        advice = raw_files.how_to_get(plan.entry, plan.host.data_dir)
        raise InputError(f"{plan.name}: {plan.entry.path} was not found", advice=advice)


def _say_last(lines: list[str]) -> None:
    """Snakemake goes on talking after its hooks, and would bury these."""
    if lines:
        atexit.register(say, "\n".join(lines))


def _looks_like_folder(word: str) -> bool:
    first_parts = "|".join(["results", *OUTPUTS])
    pattern = f"(?:(?:{first_parts})/{NAME_PATTERN}|{COMBINED})(?:/{NAME_PATTERN})?"
    return re.fullmatch(pattern, os.path.relpath(word)) is not None


class Targets:
    """Turns the targets on the command line into planned jobs. Its arguments are the Snakefile's globals."""

    def __init__(self, workflow: Any, config: Layer, checkpoints: Any) -> None:
        self.snakemake = workflow
        self._checkpoints = checkpoints
        # The command line's keys, and the folder's config file if the module is given its own, are the importer's.
        is_module = not workflow.modifier.is_main_snakefile()
        self._overrides = [config] if is_module else [config, workflow.config_settings.config]
        self._reads_user_config = not workflow.modifier.skip_configfile
        self._locked: set[Job[Spec]] = set()
        self._compared: set[Path] = set()
        self._plans: dict[tuple[str, str | None], Plan] = {}
        self._announced: set[str] = set()
        self._warned: set[str] = set()
        self._asked_for: set[Job[Spec]] = set()
        self._started = time.time()
        self.is_locked = locks.is_locked()
        locks.show_alive()
        with plain_errors():
            self._config = self._config_of(None)
            self.host = host_of(self._config)
        self._job_locks = locks.JobLocks(self.host.cache_dir)

    @property
    def constraints(self) -> dict[str, str]:
        name = NAME_PATTERN
        return {
            "dataset": name,
            "experiment": name,
            "key": "[^/]+",
            "folder": f"{name}(?:/{name})?",
            "title": "|".join(FIGURES),
        }

    @property
    def requested_folders(self) -> list[str]:
        """The command's words of the forms results/<data set>/, results/<data set>/<experiment>/, <stage>/<data set>/.

        Snakemake tells a workflow its targets only after it has read the Snakefile.
        """
        known_names = {*self._config.values.datasets, *experiment_files()}
        words = dict.fromkeys(word for word in sys.argv[1:] if word and _looks_like_folder(word))
        return [word for word in words if not PurePath(word).suffix or PurePath(word).name in known_names]

    def target(self, folder: str) -> Lookup:
        path = os.path.relpath(folder)

        def files(_: Wildcards) -> list[str]:
            if any(rule.is_producer(path) for rule in self.snakemake.rules):  # one of the user's own
                return [path]
            jobs = self._jobs_of(*PurePath(path).parts)
            self._lock(jobs)
            self._asked_for.update(jobs)
            return [str(output) for job in jobs for output in job.outputs]

        return files

    def _jobs_of(self, first: str, dataset: str, experiment: str | None = None) -> Sequence[Job[Spec]]:
        if dataset == COMBINED.name:
            with plain_errors():
                if experiment is None:
                    raise InputError(f"name an experiment, as in {COMBINED}/table1/")
            return [self._combined(experiment)]
        plan = self._plan(dataset, experiment)
        if first == "source":
            return [plan.source]
        return self._planned(plan).stage("report" if first == "results" else first)

    def start(self) -> None:
        """Snakemake has its jobs, and is about to run them."""
        with plain_errors():
            if self.snakemake.non_local_exec:
                fetch_models(self._plans.values())
            elif self.host.device == "cuda" and not visible_gpus():
                raise InputError("config device: is cuda, but this machine shows no GPU; use auto or cpu")

    def succeed(self) -> None:
        _say_last([line for plan in self._reported for line in ending.scores_and_report(plan)] + self._joined_tables)

    def fail(self) -> None:
        planned = [job for plan in self._plans.values() for job in plan.jobs.values()]
        failed = ending.failures(with_all_before([*planned, *self._asked_for]), self._started)
        lines = []
        if self.snakemake.execution_settings.keep_going:
            for plan in self._reported:
                lines += ending.write_finished_part(plan, failed.keys() & plan.jobs.values())
        _say_last(lines + ending.error_lines(failed))

    @property
    def _reported(self) -> list[Plan]:
        """The plans whose reports this run is to make."""
        folders = {job.folder for job in with_all_before(self._asked_for) if job.spec.stage == "report"}
        return [plan for plan in self._plans.values() if plan.results in folders]

    @property
    def _joined_tables(self) -> list[str]:
        return sorted(
            {f"Joined table: {job.folder / 'table.md'}" for job in self._asked_for if job.spec.stage == "combine"}
        )

    def _lock(self, jobs: Sequence[Job[Spec]]) -> None:
        """Lock the unfinished jobs that lead to `jobs`, before Snakemake looks at which files exist."""
        # In a locked folder Snakemake refuses work that overlaps, so there is nothing to wait for.
        if self.is_locked or self.snakemake.dryrun or self.snakemake.remote_exec or self._locked.issuperset(jobs):
            return
        self._job_locks.take_unfinished(with_all_before(jobs))
        self._locked.update(jobs)

    def _config_of(self, experiment: str | None) -> Configuration:
        return Configuration(self._overrides, experiment, reads_user_config=self._reads_user_config)

    def _plan(self, dataset: str, experiment: str | None = None) -> Plan:
        """The data set's plan, checked as far as it can be without the raw files."""
        if (dataset, experiment) not in self._plans:
            with plain_errors():
                config = self._config_of(experiment) if experiment else self._config
                plan = Plan(config, self.host, dataset, experiment)
                check_views(dataset, plan.entry, config)
                _check_input_is_kept(plan)
                _check_input_can_be_had(plan)
            self._plans[dataset, experiment] = plan
        return self._plans[dataset, experiment]

    def _combined(self, experiment: str) -> Job[Spec]:
        """The job that joins the experiment's tables, over the data sets that are present or can be fetched."""
        with plain_errors():
            config = self._config_of(experiment)
            names = list(dict.fromkeys(config.values.table_datasets))
            if not names:
                raise InputError(f"config table_datasets: list the data sets that {COMBINED}/{experiment}/ is to join")
            plans = [Plan(config, self.host, name, experiment) for name in names]
            absent = [plan.name for plan in plans if plan.raw_path is None and not raw_files.can_fetch(plan.entry)]
        if absent and experiment not in self._warned:
            self._warned.add(experiment)
            say(f"{experiment}: left out, as their files were not found: {', '.join(absent)}")
        # With none there, planning the first says how to get it.
        present_names = [name for name in names if name not in absent] or names
        present = [self._plan(name, experiment) for name in present_names]
        self._lock([plan.source for plan in present])
        job = combining_job(experiment, list(map(self._planned, present)), absent)
        with plain_errors():
            self._force_if_stale(job)
        return job

    def _planned(self, plan: Plan) -> Plan:
        """The plan with all its jobs, once the raw files are there."""
        self._lock([plan.source])
        if plan.raw_path is None:
            self._checkpoints.source.get(dataset=plan.name, key=plan.source.folder.name)
        with plain_errors():
            if plan.raw_path is None:
                raise InputError(f"{plan.name}'s files have gone; delete {plan.source.folder} to fetch them again")
            notes = plan.aggregate.spec.notes
            for job in (plan.aggregate, *plan.figures.values()):
                self._force_if_stale(job)
        if notes and plan.name not in self._announced:
            self._announced.add(plan.name)
            say(f"{plan.name}: {' '.join(notes)}")
        return plan

    def _force_if_stale(self, job: Job[Spec]) -> None:
        """Snakemake's own record of a job's params may be gone."""
        record = job.outputs[-1]
        if record not in self._compared and job.is_stale:
            self.snakemake.dag.forcefiles.update(map(str, job.outputs))
        self._compared.add(record)

    def raw_bytes(self, job: Job[Spec]) -> int:
        """The size of the matrix file or the table that a job reads, and else 0."""
        plan = next(plan for plan in self._plans.values() if plan.jobs.get(job.key) is job)
        return plan.raw_path.stat().st_size if plan.raw_path and plan.raw_path.is_file() else 0

    def job(self, stage: str, wildcards: Wildcards) -> Job[Spec]:
        job = self._find_job(stage, wildcards)
        if stage in (*RESULTS_STAGES, "combine"):  # its file may be the target
            self._lock([job])
        return job

    def _find_job(self, stage: str, wildcards: Wildcards) -> Job[Spec]:
        if stage == "combine":
            return self._combined(wildcards.experiment)
        if stage in RESULTS_STAGES:
            dataset, _, experiment = wildcards.folder.partition("/")
            plan = self._planned(self._plan(dataset, experiment or None))
            if stage != "figure":
                return getattr(plan, stage)
            with plain_errors():
                if wildcards.title not in plan.figures:
                    raise InputError(f"config figures: add {wildcards.title}, or ask for results/{dataset}/figures/")
            return plan.figures[wildcards.title]
        key = f"{stage}/{wildcards.key}"
        # A file of the cache may be the target, and then every experiment may have to be tried.
        known = [experiment for dataset, experiment in self._plans if dataset == wildcards.dataset]
        for name in (*known, None, *experiment_files()):
            plan = self._plan(wildcards.dataset, name)
            if key in plan.jobs or (stage != "source" and key in self._planned(plan).jobs):
                return plan.jobs[key]
        raise InputError(f"the config asks for no job {key} of {wildcards.dataset}")
