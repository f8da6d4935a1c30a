"""Every job that one results folder needs, worked out before any of them runs.

A job's folder is named by a digest of its spec: its settings, its code, and the digests of the jobs before it. So a
change makes new folders for exactly the jobs that it affects, and undoing it finds the old ones again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from corregen.app.datasets.digests import digest
from corregen.app.planning import specs
from corregen.app.planning.code_digest import code_digest
from corregen.app.planning.data_plan import DataPlan
from corregen.app.planning.grid import Run, departures, runs_of, shown, variants
from corregen.app.planning.jobs import COMBINED, Inputs, Job
from corregen.app.settings.config import Configuration
from corregen.app.settings.home import PUBLISHED, REPORT_FILES
from corregen.app.settings.host import Host
from corregen.app.settings.schema import FIGURES, Dataset, FigureName, Grid, MethodEntry, NoiseLevel
from corregen.errors import InputError
from extractors.catalogue import FAMILIES
from extractors.sources.folders import visible_files

# Every method can reach these through its base class, but they run only at the steps that they are named for.
_CHOOSING_K, _READING_OUT, _SUSPECTS = "corregen.trust.choose_k", "corregen.numeric.readout", "corregen.trust.suspects"
_FITTING = ("corregen.methods", "corregen.trust")


class Plan(DataPlan):
    def __init__(
        self, config: Configuration, host: Host, dataset: str, experiment: str | None, finished_runs_only: bool = False
    ) -> None:
        super().__init__(config, host, dataset)
        self.experiment, self._finished_runs_only = experiment, finished_runs_only
        self.results = Path("results", dataset, experiment or "")
        self.runs_grid = True
        """Whether the config's methods are run and scored, beside the final run."""

    @cached_property
    def screen(self) -> Job[specs.ScreenSpec]:
        kinds = self._kinds
        pictures = self._features(self.survey.views[kinds.index("image")]) if "image" in kinds else []
        inputs: Inputs = {"manifests": self.manifests, "pictures": pictures, "join": [self.join]}
        code = code_digest("corregen.app.stages.screen", without=_FITTING)
        return self._add(specs.ScreenSpec, inputs, code=code, kinds=kinds, **self._raw_files)

    @cached_property
    def suspects(self) -> Job[specs.SuspectsSpec]:
        """Of the final method's run on the data as given."""
        values, views = self.config.values, self.survey.views
        run = Run(self.config.method(values.final_method, self.name), NoiseLevel(), values.seeds[0])
        # A matrix file has neither pictures nor texts, so it has no junk, and its final run can be one of the grid's.
        screened: Inputs = {} if self.entry.source == "matrix" else {"screen": [self.screen]}
        readout = self._readout(run, screened)
        return self._add(
            specs.SuspectsSpec,
            {"join": [self.join], "train": [readout.before("train")], "readout": [readout], **screened},
            title=values.final_method,
            code=code_digest("corregen.app.stages.suspects"),
            sides=side_names(views, self.survey.extractors),
            threshold=self._threshold,
            flag_worst=values.flag_worst,
        )

    @cached_property
    def topics(self) -> Job[specs.TopicsSpec]:
        extractors = (self.survey.extractors.get(view) for view in self.survey.views)
        text = next((own for own, kind in zip(extractors, self._kinds, strict=True) if kind == "text"), None)
        is_network = text is not None and FAMILIES[text["family"]].neural
        return self._add(
            specs.TopicsSpec,
            self._final_run,
            title=self.config.values.final_method,
            code=code_digest("corregen.app.stages.topics", without=_FITTING),
            kinds=self._kinds,
            text_extractor={key: text[key] for key in text if key != "batch_size"} if text and is_network else None,
            **self._raw_files,
        )

    @cached_property
    def aggregate(self) -> Job[specs.AggregateSpec]:
        """Planning it plans all the jobs before it."""
        inputs, fields = self._findings
        return self._add(
            specs.AggregateSpec, inputs, self.results, code=code_digest("corregen.app.stages.aggregate"), **fields
        )

    @cached_property
    def figures(self) -> dict[str, Job[specs.FigureSpec]]:
        return {name: self._figure(name) for name in FIGURES if name in self.config.values.figures}

    @cached_property
    def report(self) -> Job[specs.ReportSpec]:
        inputs, fields = self._findings
        templates = {str(name): (REPORT_FILES / name).read_bytes().hex() for name in visible_files(REPORT_FILES)}
        code = digest([code_digest("corregen.app.stages.report"), templates])
        job = self._add(specs.ReportSpec, inputs, self.results, code=code, **fields)
        job.after.extend([self.aggregate, *self.figures.values()])
        return job

    def stage(self, stage: str) -> list[Job[Any]]:
        jobs: list[Job[Any]] = [self.aggregate, *self.figures.values(), self.report, *self.jobs.values()]
        return [job for job in jobs if job.spec.stage == stage]

    @property
    def _has_final_run(self) -> bool:
        if not self.config.values.final_methods:
            return False
        return not self._finished_runs_only or (self.suspects.is_done and self.topics.is_done)

    @property
    def _final_run(self) -> Inputs:
        fitted = {stage: [self.suspects.before(stage)] for stage in ("join", "train", "readout")}
        return {"manifests": self.manifests, "screen": [self.screen], **fitted}

    @property
    def _kinds(self) -> list[str | None]:
        return view_kinds(self.survey.views, self.survey.extractors)

    @property
    def _threshold(self) -> float:
        """Where there are no pairs, a low trust is no reason to flag a row."""
        return self.config.values.threshold if has_pairs(self._kinds) else 0

    @cached_property
    def _findings(self) -> tuple[Inputs, dict[str, Any]]:
        """The inputs and the fields of a `FindingsSpec`."""
        values = self.config.values
        grids = [values.grid(), *map(values.grid, sorted(values.figures))]
        names = [name for grid in grids for name in grid.base_methods]
        inputs: Inputs = {"manifests": self.manifests, "join": [self.join]}
        if self._has_final_run:
            inputs = {**self._final_run, "suspects": [self.suspects], "topics": [self.topics]}
        scores = list(dict.fromkeys(job for grid in grids if self.runs_grid for job in self._evaluations(grid)))
        return {**inputs, "scores": scores}, {
            **self._raw_files,
            "method": values.final_method,
            "threshold": self._threshold,
            "flag_worst": values.flag_worst,
            "has_pairs": has_pairs(self._kinds),
            "config": self._resolved([*names, *values.final_methods]),
            "notes": self._notes(grids),
            "departures": departures(self.config, self.name, names),
            "published": digest(PUBLISHED.read_text(encoding="utf-8")),
            "tables": table_options(self.config),
        }

    def _figure(self, name: FigureName) -> Job[specs.FigureSpec]:
        """It needs only its own runs, so it can be asked for alone."""
        grid = self.config.values.grid(name)
        runs = self._evaluations(grid)
        noises, readouts = ([job.before(stage) for job in runs] for stage in ("noise", "readout"))
        trainings = [job.before("train") for job in readouts]
        return self._add(
            specs.FigureSpec,
            {"join": [self.join], "noise": noises, "train": trainings, "readout": readouts, "evaluate": list(runs)},
            self.results,
            title=name,
            code=code_digest("corregen.app.stages.figure"),
            runs=[{"method": run.method.name, "seed": run.seed, **run.noise.model_dump()} for run in runs.values()],
            sweeps=[
                [
                    {"method": method, "settings": [[key, shown(value)] for key, value in changes.items()]}
                    for method, changes in variants(sweep).items()
                ]
                for sweep in grid.sweeps
            ],
            notes=[*departures(self.config, self.name, grid.base_methods), *self._notes([grid])],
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

    def _evaluate(self, run: Run) -> Job[specs.EvaluateSpec]:
        readout = self._readout(run, {})
        inputs: Inputs = {"join": [self.join], "noise": [readout.before("noise")], "readout": [readout]}
        code = code_digest("corregen.app.stages.evaluate")
        return self._add(specs.EvaluateSpec, inputs, title=run.title, code=code, method=run.method.name)

    def _readout(self, run: Run, screened: Inputs) -> Job[specs.ReadoutSpec]:
        method, module, train = run.method, run.method.estimator.split(":")[0], self._train(run, screened)
        return self._add(
            specs.ReadoutSpec,
            {"join": [self.join], "noise": [train.before("noise")], "train": [train], **screened},
            title=run.title,
            code=code_digest("corregen.app.stages.readout", module, without=(_CHOOSING_K, _SUSPECTS)),
            estimator=method.estimator,
            settings=method.settings,
        )

    def _train(self, run: Run, screened: Inputs) -> Job[specs.TrainSpec]:
        method, clusters = run.method, self.entry.clusters or len(self.survey.classes) or None
        # Choosing K shares code with our own methods, and editing those must not retrain the others.
        chooses_k = clusters == "auto" or (clusters is None and bool(self.survey.extractors))
        unused = (_READING_OUT, _SUSPECTS) if chooses_k else (_READING_OUT, _SUSPECTS, _CHOOSING_K)
        return self._add(
            specs.TrainSpec,
            {"join": [self.join], "noise": [self._noise(run)], **screened},
            title=run.title,
            code=code_digest("corregen.app.stages.train", method.estimator.split(":")[0], without=unused),
            estimator=method.estimator,
            settings=method.training_settings,
            clusters=clusters,
            gpu=method.gpu,
        )

    def _noise(self, run: Run) -> Job[specs.NoiseSpec]:
        fields = {"code": code_digest("corregen.app.stages.noise"), "seed": run.seed, **run.noise.model_dump()}
        return self._add(specs.NoiseSpec, {"join": [self.join]}, title=run.noise_title, **fields)

    def _resolved(self, names: Sequence[str]) -> dict[str, Any]:
        """A config that gives the same results."""
        values = self.config.values
        methods = {name: self.config.method(name, self.name) for name in names}
        entry = self.entry.model_dump(exclude={"like", "settings", "epochs", "get"}, exclude_defaults=True)
        return {
            **values.model_dump(
                include={"methods", "seeds", "noise", "final_method", "threshold", "flag_worst", "precision"}
            ),
            **values.model_dump(include={"sweeps", "figures", "published", "compare_to"}, exclude_none=True),
            "datasets": {self.name: entry | {"views": self.survey.views}},
            "extractors": self.survey.extractors,
            "method_catalogue": {
                name: {
                    "estimator": method.estimator,
                    "gpu": method.gpu,
                    "display_name": values.method_catalogue[name].display_name,
                    "settings": {key: value for key, value in method.settings.items() if key != "precision"},
                }
                for name, method in methods.items()
            },
        }


def combining_job(experiment: str, plans: Sequence[Plan], absent: Sequence[str]) -> Job[specs.CombineSpec]:
    """The table of one experiment over several data sets."""
    spec = specs.CombineSpec(
        dataset=COMBINED.name,
        title=experiment,
        code=code_digest("corregen.app.stages.combine"),
        folders=[[plan.name, str(plan.results)] for plan in plans],
        results=digest([plan.aggregate.spec.digest for plan in plans]),
        tables=table_options(plans[0].config),
        notes=[f"Left out, because their files were not found: {', '.join(absent)}."] if absent else [],
    )
    return Job(spec, COMBINED / experiment, [job for plan in plans for job in (plan.aggregate, plan.report)])


def view_kinds(views: Sequence[str], extractors: Mapping[str, Mapping[str, Any]]) -> list[str | None]:
    """What each view's extractor reads; None for ready vectors."""
    return [FAMILIES[extractors[view]["family"]].reads if view in extractors else None for view in views]


def has_pairs(kinds: Sequence[str | None]) -> bool:
    """Views that are all made from the row's picture, or all from its text, cannot be wrongly paired."""
    return set(kinds) not in ({"image"}, {"text"})


def table_options(config: Configuration) -> specs.TableOptions:
    values, grid = config.values, config.values.grid()
    entries: list[tuple[str, Dataset | MethodEntry]] = [*values.datasets.items(), *values.method_catalogue.items()]
    names = [*grid.methods, *(name for sweep in grid.sweeps for name in variants(sweep))]
    if values.compare_to not in (None, *names):
        raise InputError(f"config compare_to: must be one of the methods that run ({', '.join(names[:20])})")
    return specs.TableOptions(
        published=list(values.published),
        display_names={name: entry.display_name for name, entry in entries if entry.display_name},
        compare_to=values.compare_to or names[0],
    )


def side_names(views: Sequence[str], extractors: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """What to call each side of a pair: "the image" and "the text" where that tells them apart."""
    if not extractors:
        return [f"view {view}" for view in views]
    kinds = view_kinds(views, extractors)
    if None not in kinds and len(set(kinds)) == len(kinds):
        return [f"the {kind}" for kind in kinds]
    return [f"the {view} view" for view in views]
