"""Every job that one results folder needs, worked out before any of them runs.

A job's folder is named by a digest of its spec: its settings, its code, and the digests of the jobs before it. So a
change makes new folders for exactly the jobs that it affects, and undoing it finds the old ones again.
"""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from corregen.errors import InputError
from corregen.home import PUBLISHED, REPORT_FILES
from corregen.io.digests import digest
from corregen.pipeline.planning import specs
from corregen.pipeline.planning.grid import Run, departures, runs_of, shown, variants
from corregen.pipeline.planning.jobs import COMBINED, Inputs, Job
from corregen.pipeline.planning.keys.code_digest import code_digest, users_source
from corregen.pipeline.planning.run_plan import RunPlan
from corregen.pipeline.planning.saved_config import saved_config
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import Host
from corregen.pipeline.settings.schema import FIGURES, Dataset, FigureName, Grid, MethodEntry, Sweep
from extractors.sources.walking import visible_files


class Plan(RunPlan):
    def __init__(
        self, config: Configuration, host: Host, dataset: str, experiment: str | None, finished_runs_only: bool = False
    ) -> None:
        super().__init__(config, host, dataset)
        self.experiment = experiment
        self.results = Path("results", dataset, experiment or "")
        self._finished_runs_only = finished_runs_only

    @cached_property
    def aggregate(self) -> Job[specs.AggregateSpec]:
        """Planning it plans all the jobs before it."""
        return self._job(
            specs.AggregateSpec,
            self._findings_inputs,
            self.results,
            code=code_digest(specs.MODULES["aggregate"], with_wording=True),
            data_digest=digest([self.survey.shard_digests, sorted(self.survey.vector_digests.values())]),
            command=shlex.join([_program_name(), *sys.argv[1:]]),
            user_modules=users_source(*self._named_modules),
            **self._findings_fields,
        )

    @cached_property
    def figures(self) -> dict[str, Job[specs.FigureSpec]]:
        return {name: self._figure(name) for name in FIGURES if name in self.config.values.figures}

    @cached_property
    def report(self) -> Job[specs.ReportSpec]:
        templates = {str(name): (REPORT_FILES / name).read_bytes().hex() for name in visible_files(REPORT_FILES)}
        code = digest([code_digest(specs.MODULES["report"], with_wording=True), templates])
        job = self._job(specs.ReportSpec, self._findings_inputs, self.results, code=code, **self._findings_fields)
        job.after.extend([self.aggregate, *self.figures.values()])
        return job

    @cached_property
    def export_features(self) -> Job[specs.ExportFeaturesSpec]:
        """It is a copy of all the embeddings, so it is made only when it is asked for."""
        code = code_digest(specs.MODULES["export_features"])
        return self._job(specs.ExportFeaturesSpec, {"join": [self.join]}, self.results, code=code)

    def stage(self, stage: str) -> list[Job[Any]]:
        if stage == "export_features":
            return [self.export_features]
        jobs: list[Job[Any]] = [self.aggregate, *self.figures.values(), self.report, *self.jobs.values()]
        return [job for job in jobs if job.spec.stage == stage]

    @property
    def _has_final_run(self) -> bool:
        if not self.config.values.final_methods:
            return False
        return not self._finished_runs_only or self.suspects.is_done

    @cached_property
    def _grids(self) -> list[Grid]:
        """The config's, and then each figure's."""
        values = self.config.values
        return [values.grid(), *(values.grid(figure) for figure in sorted(values.figures))]

    @property
    def _scored_methods(self) -> list[str]:
        return [name for grid in self._grids for name in grid.base_methods]

    @property
    def _named_modules(self) -> list[str]:
        """Those of every class and function that the config names for this folder."""
        values = self.config.values
        methods = [*self._scored_methods, *values.final_methods]
        names = [
            *(self.config.lineage(method).estimator for method in methods),
            *values.metrics,
            *(level.kind for grid in self._grids for level in grid.noise),
            *(entry["family"] for entry in self.extractors.values()),
            *(
                entry["check"]
                for entry in values.checks.values()
                if values.final_methods and entry.get("enabled", True)
            ),
        ]
        return [name.partition(":")[0] for name in names if ":" in name]

    @cached_property
    def _findings_inputs(self) -> Inputs:
        scores = list(dict.fromkeys(job for grid in self._grids for job in self._evaluations(grid)))
        if not self._has_final_run:
            return {"join": [self.join], "scores": scores}
        return {**self._final_run, "suspects": [self.suspects], "topics": [self.topics], "scores": scores}

    @cached_property
    def _findings_fields(self) -> dict[str, Any]:
        values = self.config.values
        return {
            **self._raw_files,
            "method": values.final_method,
            "config": saved_config(self, [*self._scored_methods, *values.final_methods]),
            "notes": self._notes(self._grids),
            "departures": departures(self.config, self.name, self._scored_methods),
            "published": digest(PUBLISHED.read_text(encoding="utf-8")),
            "tables": table_options(self.config),
        }

    def _figure(self, name: FigureName) -> Job[specs.FigureSpec]:
        """It needs only its own runs, so it can be asked for alone."""
        grid = self.config.values.grid(name)
        runs = self._evaluations(grid)
        earlier_jobs = {stage: [job.before(stage) for job in runs] for stage in ("noise", "train", "readout")}
        return self._job(
            specs.FigureSpec,
            {"join": [self.join], **earlier_jobs, "evaluate": list(runs)},
            self.results,
            title=name,
            code=code_digest(specs.MODULES["figure"], with_wording=True),
            runs=[run.columns for run in runs.values()],
            sweeps=[_variants_shown(sweep) for sweep in grid.sweeps],
            display_names=_display_names(self.config),
            notes=[*departures(self.config, self.name, grid.base_methods, for_print=True), *self._notes([grid])],
        )

    def _evaluations(self, grid: Grid) -> dict[Job[specs.EvaluateSpec], Run]:
        runs = {self._evaluate(run): run for run in runs_of(grid, self.config, self.name)}
        return {job: run for job, run in runs.items() if job.is_done or not self._finished_runs_only}

    def _notes(self, grids: Sequence[Grid]) -> list[str]:
        """What a reader of the scores must be told."""
        if not self._finished_runs_only:
            return self.survey.notes
        runs = {self._evaluate(run): run for grid in grids for run in runs_of(grid, self.config, self.name)}
        counts = Counter(run.method.name for job, run in runs.items() if not job.is_done)
        names = [f"{name} ({count} of its runs)" for name, count in counts.items()]
        if self.config.values.final_methods and not self._has_final_run:
            names.append(f"the final run of {self.config.values.final_method}")
        return [*self.survey.notes, f"Left out, because they failed: {', '.join(names)}."]


def _program_name() -> str:
    """`corregen run` starts Snakemake as a module."""
    program = Path(sys.argv[0])
    return program.parent.name if program.name == "__main__.py" else program.name


def _variants_shown(sweep: Sweep) -> list[dict[str, Any]]:
    return [
        {"method": method, "settings": [[key, shown(value)] for key, value in changes.items()]}
        for method, changes in variants(sweep).items()
    ]


def combining_job(experiment: str, plans: Sequence[Plan], absent: Sequence[str]) -> Job[specs.CombineSpec]:
    """The table of one experiment over several data sets."""
    spec = specs.CombineSpec(
        dataset=COMBINED.name,
        title=experiment,
        code=code_digest(specs.MODULES["combine"], with_wording=True),
        folders=[[plan.name, str(plan.results)] for plan in plans],
        results=digest([plan.aggregate.spec.digest for plan in plans]),
        tables=table_options(plans[0].config),
        notes=[f"Left out, because their files were not found: {', '.join(absent)}."] if absent else [],
    )
    return Job(spec, COMBINED / experiment, [job for plan in plans for job in (plan.aggregate, plan.report)])


def table_options(config: Configuration) -> dict[str, Any]:
    values = config.values
    names = [*values.methods, *(name for sweep in values.sweeps for name in variants(sweep))]
    if values.compare_to not in (None, *names):
        raise InputError(f"config compare_to: must be one of the methods that run ({', '.join(names[:20])})")
    return {
        "published": list(values.published),
        "display_names": _display_names(config),
        "compare_to": values.compare_to or names[0],
        "holdout": values.holdout,
    }


def _display_names(config: Configuration) -> dict[str, str]:
    """Those of the data sets and of the methods."""
    values = config.values
    entries: list[tuple[str, Dataset | MethodEntry]] = [*values.datasets.items(), *values.method_catalogue.items()]
    return {name: entry.display_name for name, entry in entries if entry.display_name}
