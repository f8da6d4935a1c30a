"""Every job that one results folder needs, worked out before any of them runs.

A job's folder is named by a digest of its spec: its settings, its code, and the folders of the jobs before it. So a
change makes new folders for exactly the jobs that it affects, and undoing it finds the old ones again.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from corregen.app.datasets import raw_files
from corregen.app.planning.digests import FileDigests, code_digest, digest
from corregen.app.planning.grid import Run, departures, runs_of, shown, variants
from corregen.app.planning.jobs import RESULTS_STAGES, Inputs, Job
from corregen.app.planning.survey import Survey, survey
from corregen.app.settings.config import Configuration
from corregen.app.settings.home import PUBLISHED, REPORT_FILES
from corregen.app.settings.schema import FIGURES, FigureName, Grid, NoiseLevel
from corregen.app.stages.context import Host
from extractors.catalogue import FAMILIES
from extractors.sources.folders import visible_files

# What finding and listing the files needs of a data set's entry.
_LOCATION_KEYS = {"source", "path"}
_LISTING_KEYS = {
    *_LOCATION_KEYS,
    "labels",
    "sample",
    "encoding",
    "columns",
    "image_dir",
    "exclude",
    "variables",
    "split",
    "layout",
}


class Plan:
    def __init__(self, config: Configuration, host: Host, dataset: str, experiment: str | None) -> None:
        self.config, self.host, self.name = config, host, dataset
        self.results = Path("results", dataset, experiment or "")
        self.entry = config.dataset(dataset)
        self.jobs: dict[str, Job] = {}
        # A new mirror or new advice redoes nothing; only another file to download does.
        location = self.entry.model_dump(include=_LOCATION_KEYS)
        download, fetching = self.entry.download, self.entry.model_dump(include={"download", "get"})
        is_local = any(place.exists() for place in raw_files.local_places(self.entry, host.data_dir))
        origin = None if is_local or download is None else download.checksum or download.kaggle or download.urls
        self.source = self._add("source", "", {}, fetching, entry=location, origin=origin)

    @property
    def raw_path(self) -> Path | None:
        return raw_files.locate(self.entry, self.host.data_dir, self.source.folder)

    @cached_property
    def survey(self) -> Survey:
        """Needs the raw files to be there."""
        assert self.raw_path is not None
        cache = self.host.cache_dir / self.name
        file_digest = FileDigests(cache / raw_files.DIGEST_MEMO)
        try:
            return survey(self.name, self.entry, self.raw_path, self.config, file_digest, cache)
        finally:
            file_digest.save()

    @cached_property
    def manifests(self) -> list[Job]:
        jobs = []
        for shard, content in self.survey.shard_digests.items():
            settings = self._raw_spec()
            if self.survey.archives:  # `content` is then the file's digest, which does not show how it is read
                settings |= {"archive": self.survey.archives[shard], "code": code_digest("extractors.sources.archives")}
            jobs.append(self._add("manifest", shard, {"source": [self.source]}, **settings, content=content))
        return jobs

    @cached_property
    def join(self) -> Job:
        views = {f"view{index}": self._features(view, self.manifests) for index, view in enumerate(self.survey.views)}
        code, limit = code_digest("corregen.app.stages.join"), {"max_skipped": self.entry.max_skipped}
        return self._add("join", "", {"manifests": self.manifests, **views}, limit, code=code, views=self.survey.views)

    @cached_property
    def aggregate(self) -> Job:
        """Planning it plans all the jobs before it."""
        values = self.config.values
        grids = [values.grid(), *map(values.grid, sorted(values.figures))]
        scores = {job.key: job for grid in grids for job in self._evaluations(grid)}
        final = self._readout(Run(self.config.method(values.final_method, self.name), NoiseLevel(), values.seeds[0]))
        inputs = {"manifests": self.manifests, "join": [self.join], "train": [_before(final, "train")]}
        inputs |= {"final": [final], "scores": list(scores.values())}
        names = [name for grid in grids for name in grid.base_methods]
        settings = {
            **self._raw_spec(),
            "method": values.final_method,
            "threshold": values.threshold,
            "config": self._resolved([*names, values.final_method]),
            "notes": self.survey.notes,
            "departures": departures(self.config, self.name, names),
            "code": code_digest("corregen.app.stages.aggregate"),
            "published": digest(PUBLISHED.read_text(encoding="utf-8")),
        }
        return self._in_results("aggregate", "", inputs, settings)

    @cached_property
    def figures(self) -> dict[str, Job]:
        return {name: self._figure(name) for name in FIGURES if name in self.config.values.figures}

    @cached_property
    def report(self) -> Job:
        """The last job. It knows all that `aggregate` knows."""
        files = {str(name): (REPORT_FILES / name).read_bytes().hex() for name in visible_files(REPORT_FILES)}
        code = digest([code_digest("corregen.app.stages.report"), files])
        spec = self.aggregate.spec | {"stage": "report", "code": code}
        return Job(spec, "report", self.results, [*self.aggregate.after, self.aggregate, *self.figures.values()], {})

    def stage(self, stage: str) -> list[Job]:
        last = self.aggregate
        if stage in RESULTS_STAGES:
            return list(self.figures.values()) if stage == "figure" else [last if stage == "aggregate" else self.report]
        return [job for job in self.jobs.values() if job.spec["stage"] == stage]

    def _evaluations(self, grid: Grid) -> list[Job]:
        return list({job.key: job for job in map(self._evaluate, runs_of(grid, self.config, self.name))}.values())

    def _figure(self, name: FigureName) -> Job:
        """It needs only its own runs, so it can be asked for alone."""
        grid = self.config.values.grid(name)
        scores = self._evaluations(grid)
        noises, readouts = ([_before(job, stage) for job in scores] for stage in ("noise", "readout"))
        inputs = {"join": [self.join], "noise": noises, "readout": readouts, "evaluate": scores}
        inputs["train"] = [_before(job, "train") for job in readouts]
        settings = {
            "runs": [
                {"method": job.spec["method"]} | {key: noise.spec[key] for key in ("mismatch", "corruption", "seed")}
                for job, noise in zip(scores, noises, strict=True)
            ],
            "sweeps": [
                [
                    {"method": method, "settings": [[key, shown(value)] for key, value in changes.items()]}
                    for method, changes in variants(sweep).items()
                ]
                for sweep in grid.sweeps
            ],
            "notes": [*departures(self.config, self.name, grid.base_methods), *self.survey.notes],
            "code": code_digest("corregen.app.stages.figure"),
        }
        return self._in_results("figure", name, inputs, settings)

    def _raw_spec(self) -> dict[str, Any]:
        entry = self.entry.model_dump(include={*_LISTING_KEYS, "shards"}, exclude_defaults=True)
        return {"entry": entry, "source": self.source.key}

    def _features(self, view: str, manifests: list[Job]) -> list[Job]:
        settings = self._raw_spec()
        if self.entry.source == "matrix":
            code = code_digest("corregen.app.stages.features")
            return [
                self._add("features", f"view{view}", {"manifests": manifests}, code=code, view=int(view), **settings)
            ]
        extractor = self.config.extractor(view)
        family = FAMILIES[extractor["family"]]
        batching = {"batch_size": extractor.pop("batch_size")} if "batch_size" in extractor else {}
        code = code_digest(
            "corregen.app.stages.features", family.home.split(":")[0], without=["corregen.io.matrix_file"]
        )
        settings |= {"extractor": extractor, "code": code}
        if family.neural:
            settings |= {"gpu": True, "precision": self.config.values.precision}
            settings |= {"model_files": files} if (files := self.survey.model_digests.get(view)) else {}
        if family.reads == "text" and self.entry.mask_class_names:
            settings["masked_phrases"] = self.survey.classes
        if family.fitted:
            return [self._add("features", view, {"manifests": manifests}, batching, **settings)]
        return [
            self._add("features", f"{view}-{m.spec['title']}", {"manifests": [m]}, batching, **settings)
            for m in manifests
        ]

    def _noise(self, level: NoiseLevel, seed: int) -> Job:
        title = f"mr{level.mismatch:g}-cr{level.corruption:g}-seed{seed}"
        code = code_digest("corregen.app.stages.noise")
        return self._add("noise", title, {"join": [self.join]}, code=code, seed=seed, **level.model_dump())

    def _readout(self, run: Run) -> Job:
        method, noise = run.method, self._noise(run.noise, run.seed)
        module = method.estimator.split(":")[0]
        # Named by its module, so that two catalogue names for the same settings share one run.
        title = f"{module.rpartition('.')[2]}-{noise.spec['title']}"
        inputs = {"join": [self.join], "noise": [noise]}
        common = {"estimator": method.estimator, "clusters": self._clusters}
        # Choosing K shares code with our own methods, and editing those must not retrain the others.
        counts = self._clusters == "auto" or (self._clusters is None and self.entry.source != "matrix")
        unused = [] if counts else ["corregen.trust.choose_k"]
        code = code_digest("corregen.app.stages.train", module, without=["corregen.numeric.readout", *unused])
        train = self._add(
            "train", title, inputs, code=code, settings=method.training_settings, gpu=method.gpu, **common
        )
        code = code_digest("corregen.app.stages.readout", module, without=unused)
        return self._add("readout", title, {**inputs, "train": [train]}, code=code, settings=method.settings, **common)

    def _evaluate(self, run: Run) -> Job:
        name, noise = run.method.name, self._noise(run.noise, run.seed)
        inputs = {"join": [self.join], "noise": [noise], "readout": [self._readout(run)]}
        code = code_digest("corregen.app.stages.evaluate")
        # A swept variant's settings stay out of the folder's name.
        return self._add("evaluate", f"{name.partition('(')[0]}-{noise.spec['title']}", inputs, code=code, method=name)

    @property
    def _clusters(self) -> int | str | None:
        """None leaves it to the classes of a matrix file or tar files, not known yet; with none, it is as "auto"."""
        return self.entry.clusters or len(self.survey.classes) or None

    def _resolved(self, names: Sequence[str]) -> dict[str, Any]:
        """A config that gives the same results."""
        values = self.config.values
        methods = {name: self.config.method(name, self.name) for name in names}
        entry = self.entry.model_dump(exclude={"like", "settings", "epochs", "get"}, exclude_defaults=True)
        extractors = [] if self.entry.source == "matrix" else self.survey.views
        return {
            **values.model_dump(include={"methods", "seeds", "noise", "final_method", "threshold", "precision"}),
            **values.model_dump(include={"sweeps", "figures", "published"}, exclude_none=True),
            "datasets": {self.name: entry | {"views": self.survey.views}},
            "extractors": {name: self.config.extractor(name) for name in extractors},
            "method_catalogue": {
                name: {
                    "estimator": method.estimator,
                    "gpu": method.gpu,
                    "settings": {key: value for key, value in method.settings.items() if key != "precision"},
                }
                for name, method in methods.items()
            },
        }

    def _in_results(self, stage: str, title: str, inputs: Inputs, settings: dict[str, Any]) -> Job:
        after = [job for jobs in inputs.values() for job in jobs]
        return Job(self._spec(stage, title, inputs, settings), stage, self.results, after, {})

    def _spec(self, stage: str, title: str, inputs: Inputs, settings: dict[str, Any]) -> dict[str, Any]:
        keys = {name: [job.key for job in jobs] for name, jobs in inputs.items()}
        return {"stage": stage, "dataset": self.name, "title": title, "inputs": keys, **settings}

    def _add(
        self,
        stage: str,
        title: str,
        inputs: Inputs,
        unkeyed: dict[str, Any] | None = None,
        /,
        **settings: Any,
    ) -> Job:
        spec = self._spec(stage, title, inputs, settings)
        key = f"{stage}/{title}-{digest(spec)}" if title else f"{stage}/{digest(spec)}"
        after = [job for jobs in inputs.values() for job in jobs]
        return self.jobs.setdefault(key, Job(spec, key, self.host.cache_dir / self.name / key, after, unkeyed or {}))


def _before(job: Job, stage: str) -> Job:
    return next(earlier for earlier in job.after if earlier.spec["stage"] == stage)
