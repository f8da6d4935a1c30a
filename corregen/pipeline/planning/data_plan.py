"""The jobs from a data set's raw files to its joined views."""

from functools import cached_property
from pathlib import Path
from typing import Any

from corregen.io.digests import FileDigests
from corregen.io.model_file import ModelInput
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import checked, open_source
from corregen.pipeline.planning.code_digest import code_digest
from corregen.pipeline.planning.jobs import Inputs, Job, cache_folder, keys_of
from corregen.pipeline.planning.specs import FeaturesSpec, JoinSpec, ManifestSpec, SomeSpec, SourceSpec
from corregen.pipeline.planning.survey import Survey, survey
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import Host
from corregen.pipeline.settings.schema import Reading
from extractors.catalogue import FAMILIES
from extractors.sources.base import Source

# A change here runs the pictures' jobs again. They extract only what `Contents.looks_otherwise` says.
_DECODING = "with measures of quality"


class DataPlan:
    def __init__(self, config: Configuration, host: Host, dataset: str, stored: ModelInput | None = None) -> None:
        """With `stored`, the rows are read for that model to judge."""
        self._stored, self.is_for_fitting = stored, stored is None
        self.config, self.host, self.name = config, host, dataset
        self.entry = entry = checked(dataset, config.dataset(dataset))
        self.jobs: dict[str, Job[Any]] = {}
        """Those in the cache, by key."""
        self.opened: Source | None = None
        """A caller that has read the source already puts it here, so that there is only one reading."""
        # A new mirror or new advice redoes nothing; only another file to download does.
        is_local = any(place.exists() for place in raw_files.local_places(entry, host.data_dir))
        download, location = entry.download, {"source": entry.source, "path": entry.path}
        origin = None if is_local or download is None else download.checksum or download.kaggle or download.urls
        self.source = self._add(SourceSpec, {}, entry=location, origin=origin, download=download, get=entry.get)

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
            return survey(
                self.name,
                self.entry,
                self.opened or open_source(self.entry, self.raw_path),
                self.config,
                file_digest,
                cache,
            )
        finally:
            file_digest.save()

    @cached_property
    def manifests(self) -> list[Job[ManifestSpec]]:
        parts, inputs = self.survey.parts, {"source": [self.source]}
        # A part's digest does not show how it is read.
        fields: dict[str, Any] = self._raw_files | {"code": code_digest(self.survey.layout) if parts else ""}
        return [
            self._add(ManifestSpec, inputs, title=shard, shard=shard, part=parts.get(shard), content=content, **fields)
            for shard, content in self.survey.shard_digests.items()
        ]

    @cached_property
    def join(self) -> Job[JoinSpec]:
        views = {f"view{index}": self._features(view) for index, view in enumerate(self.survey.views)}
        inputs: Inputs = {"manifests": self.manifests, **views}
        return self._add(
            JoinSpec,
            inputs,
            code=code_digest("corregen.pipeline.stages.join"),
            views=self.survey.views,
            kinds=self.kinds,
            order=self.survey.order,
            vector_files={view: self.survey.vector_digests[view] for view in self.survey.views_beside},
            max_skipped=self.entry.max_skipped,
            is_for_fitting=self.is_for_fitting,
            **self._raw_files,
        )

    @property
    def kinds(self) -> list[str | None]:
        """What each view's extractor reads; None for precomputed embeddings."""
        extractors = self.survey.extractors
        return [
            FAMILIES[extractors[view]["family"]].reads if view in extractors else None for view in self.survey.views
        ]

    @property
    def _raw_files(self) -> dict[str, Any]:
        """The fields of a `RawFilesSpec`."""
        return {"entry": Reading(**self.entry.model_dump(include=set(Reading.model_fields))), "source": self.source.key}

    def _features(self, view: str) -> list[Job[FeaturesSpec]]:
        """No code is in their keys. An extractor's version stands for it."""
        fields, all_shards = self._raw_files, {"manifests": self.manifests}
        if view not in self.survey.extractors:
            fields |= {"ready_view": view, "vector_files": self.survey.vector_digests[view]}
            return [self._add(FeaturesSpec, all_shards, title=f"view{view}" if view.isdecimal() else view, **fields)]
        extractor = dict(self.survey.extractors[view])
        family = FAMILIES[extractor["family"]]
        fields |= {"batch_size": extractor.pop("batch_size", None), "extractor": extractor}
        fields["extractor_version"] = family.version
        if family.reads == "image":
            fields["code"] = _DECODING
        if family.neural:
            fields |= {"precision": self.config.values.precision, "model_files": self.survey.model_digests.get(view)}
        if self._stored is not None:
            fields["state"] = self._stored.extractors[view]["state"]
            # Vectors in float32 are the ones that bfloat16 comes near, so they serve where that would be slow.
            if family.neural and (fitted_in := self._stored.extractors[view]["precision"]) in ("float32", "int8"):
                fields["precision"] = fitted_in
        if family.reads == "text" and self.entry.mask_class_names:
            fields["masked_phrases"] = self.survey.classes
        if family.fitted and self._stored is None:
            return [self._add(FeaturesSpec, all_shards, title=view, holdout=self.config.values.holdout, **fields)]
        return [
            self._add(FeaturesSpec, {"manifests": [manifest]}, title=f"{view}-{manifest.spec.shard}", **fields)
            for manifest in self.manifests
        ]

    def _add(self, kind: type[SomeSpec], inputs: Inputs, folder: Path | None = None, **fields: Any) -> Job[SomeSpec]:
        """Plan a job in the cache, or in the results `folder`."""
        spec = kind(dataset=self.name, inputs=keys_of(inputs), **fields)
        after = list(dict.fromkeys(job for jobs in inputs.values() for job in jobs))
        job = Job(spec, folder or cache_folder(self.host.cache_dir, spec), after)
        return job if folder else self.jobs.setdefault(job.key, job)
