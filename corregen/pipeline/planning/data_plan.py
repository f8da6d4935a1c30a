"""The jobs from a data set's raw files to its joined views."""

from functools import cached_property
from pathlib import Path
from typing import Any

from corregen.io.digests import FileDigests
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import checked, open_source
from corregen.pipeline.datasets.recipes import IMAGE_DECODING
from corregen.pipeline.datasets.view_columns import with_view_columns
from corregen.pipeline.planning.jobs import Inputs, Job, cache_folder, keys_of
from corregen.pipeline.planning.keys import revisions
from corregen.pipeline.planning.keys.code_digest import code_digest
from corregen.pipeline.planning.specs import MODULES, FeaturesSpec, JoinSpec, ManifestSpec, SomeSpec, SourceSpec
from corregen.pipeline.planning.survey import Survey, survey
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import Host
from corregen.pipeline.settings.schema import Reading
from extractors.catalogue import family_of
from extractors.views import column_of


class DataPlan:
    def __init__(self, config: Configuration, host: Host, dataset: str) -> None:
        self.config = config
        self.host = host
        self.name = dataset
        self.entry = with_view_columns(dataset, checked(dataset, config.dataset(dataset)), config)
        self.jobs: dict[str, Job[Any]] = {}
        """Those in the cache, by key."""
        self.source = self._source_job()

    @property
    def raw_path(self) -> Path | None:
        return raw_files.locate(self.entry, self.host.data_dir, self.source.folder)

    @cached_property
    def survey(self) -> Survey:
        """Needs the raw files to be there."""
        assert self.raw_path is not None
        cache = self.host.cache_dir / self.name
        file_digest = FileDigests(cache / raw_files.DIGEST_MEMO)
        source = open_source(self.entry, self.raw_path)
        try:
            return survey(self.name, self.entry, source, self.config, file_digest, cache)
        finally:
            file_digest.save()

    @cached_property
    def manifests(self) -> list[Job[ManifestSpec]]:
        parts = self.survey.parts
        inputs = {"source": [self.source]}
        # A part's digest does not show how it is read.
        fields: dict[str, Any] = self._raw_files | {"code": code_digest(self.survey.layout) if parts else ""}
        return [
            self._add(ManifestSpec, inputs, title=shard, shard=shard, part=parts.get(shard), content=content, **fields)
            for shard, content in self.survey.shard_digests.items()
        ]

    @cached_property
    def extractors(self) -> dict[str, dict[str, Any]]:
        """By view. A pinned commit is spelt as it was when the finished jobs used it, so that their keys stay."""
        return {view: self._as_extracted(view, entry) for view, entry in self.survey.extractors.items()}

    @cached_property
    def join(self) -> Job[JoinSpec]:
        views = {f"view{index}": self._features(view) for index, view in enumerate(self.survey.views)}
        inputs: Inputs = {"manifests": self.manifests, **views}
        return self._add(
            JoinSpec,
            inputs,
            code=code_digest(MODULES["join"]),
            views=self.survey.views,
            kinds=self.kinds,
            order=self.survey.order,
            vector_files={view: self.survey.vector_digests[view] for view in self.survey.views_beside},
            max_skipped=self.entry.max_skipped,
            **self._raw_files,
        )

    @property
    def kinds(self) -> list[str | None]:
        """What each view's extractor reads; None for precomputed embeddings."""
        extractors = self.survey.extractors
        return [
            family_of(extractors[view]["family"]).reads if view in extractors else None for view in self.survey.views
        ]

    @property
    def _raw_files(self) -> dict[str, Any]:
        """The fields of a `RawFilesSpec`."""
        return {"entry": Reading(**self.entry.model_dump(include=set(Reading.model_fields))), "source": self.source.key}

    def _source_job(self) -> Job[SourceSpec]:
        """A new mirror or new advice redoes nothing; only another file to download does."""
        entry = self.entry
        download = entry.download
        origin = None
        is_local = any(place.exists() for place in raw_files.local_places(entry, self.host.data_dir))
        if download is not None and not is_local:
            origin = download.checksum or download.kaggle or download.urls
        location = {"source": entry.source, "path": entry.path}
        return self._add(SourceSpec, {}, entry=location, origin=origin, download=download, get=entry.get)

    def _features(self, view: str) -> list[Job[FeaturesSpec]]:
        if view in self.extractors:
            return [self._registered(job) for job in self._extraction(view, self.extractors[view])]
        job = self._add(
            FeaturesSpec,
            {"manifests": self.manifests},
            title=f"view{view}" if view.isdecimal() else view,
            ready_view=view,
            vector_files=self.survey.vector_digests[view],
            **self._raw_files,
        )
        return [job]

    def _extraction(self, view: str, entry: dict[str, Any]) -> list[Job[FeaturesSpec]]:
        """No code is in their keys. An extractor's version stands for it."""
        family = family_of(entry["family"])
        fields: dict[str, Any] = self._raw_files | {
            "extractor": {key: value for key, value in entry.items() if key != "batch_size"},
            "extractor_version": family.version,
            "batch_size": entry.get("batch_size"),
            "column": column_of(view),
            "model_files": self.survey.model_digests.get(view),
        }
        if family.reads == "image":
            fields["code"] = IMAGE_DECODING
        if family.neural:
            fields["precision"] = self.config.values.precision
        if family.reads == "text" and self.entry.mask_class_names:
            fields["masked_phrases"] = self.survey.classes
        if family.fitted:
            if self.config.values.holdout:
                fields |= {"holdout": self.config.values.holdout, "anchor_kind": self.kinds[0]}
            return [self._job(FeaturesSpec, {"manifests": self.manifests}, title=view, **fields)]
        return [
            self._job(FeaturesSpec, {"manifests": [manifest]}, title=f"{view}-{manifest.spec.shard}", **fields)
            for manifest in self.manifests
        ]

    def _as_extracted(self, view: str, entry: dict[str, Any]) -> dict[str, Any]:
        for earlier in revisions.earlier_spellings(entry, self.host.cache_dir / self.name / "features"):
            if revisions.were_extracted_with(self._extraction(view, earlier), entry["revision"]):
                return earlier
        return entry

    def _add(self, kind: type[SomeSpec], inputs: Inputs, **fields: Any) -> Job[SomeSpec]:
        """Plan a job in the cache."""
        return self._registered(self._job(kind, inputs, **fields))

    def _registered(self, job: Job[SomeSpec]) -> Job[SomeSpec]:
        """The plan has one object for each job, however often it is asked for."""
        return self.jobs.setdefault(job.key, job)

    def _job(self, kind: type[SomeSpec], inputs: Inputs, folder: Path | None = None, **fields: Any) -> Job[SomeSpec]:
        """A job in the cache, or in the results `folder`."""
        spec = kind(dataset=self.name, inputs=keys_of(inputs), **fields)
        after = list(dict.fromkeys(job for jobs in inputs.values() for job in jobs))
        return Job(spec, folder or cache_folder(self.host.cache_dir, spec), after)
