"""The jobs from a data set's raw files to its joined views."""

from functools import cached_property
from pathlib import Path
from typing import Any

from corregen.app.datasets import raw_files
from corregen.app.datasets.digests import FileDigests
from corregen.app.planning.code_digest import code_digest
from corregen.app.planning.jobs import Inputs, Job, cache_folder, keys_of
from corregen.app.planning.specs import FeaturesSpec, JoinSpec, ManifestSpec, SomeSpec, SourceSpec
from corregen.app.planning.survey import Survey, survey
from corregen.app.settings.config import Configuration
from corregen.app.settings.host import Host
from corregen.app.settings.schema import Dataset
from extractors.catalogue import FAMILIES

# What listing the files needs of a data set's entry.
_LISTING_KEYS = {"source", "path", "labels", "sample", "encoding", "columns", "image_dir", "exclude", "variables"}
_LISTING_KEYS |= {"split", "layout", "shards"}


class DataPlan:
    def __init__(self, config: Configuration, host: Host, dataset: str) -> None:
        self.config, self.host, self.name = config, host, dataset
        self.entry = entry = config.dataset(dataset)
        self.jobs: dict[str, Job[Any]] = {}
        """Those in the cache, by key."""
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
            return survey(self.name, self.entry, self.raw_path, self.config, file_digest, cache)
        finally:
            file_digest.save()

    @cached_property
    def manifests(self) -> list[Job[ManifestSpec]]:
        archives = self.survey.archives
        # A tar file's digest does not show how it is read.
        fields: dict[str, Any] = self._raw_files | {
            "code": code_digest("extractors.sources.archives") if archives else ""
        }
        inputs = {"source": [self.source]}
        return [
            self._add(
                ManifestSpec, inputs, title=shard, shard=shard, archive=archives.get(shard), content=content, **fields
            )
            for shard, content in self.survey.shard_digests.items()
        ]

    @cached_property
    def join(self) -> Job[JoinSpec]:
        views = {f"view{index}": self._features(view) for index, view in enumerate(self.survey.views)}
        inputs: Inputs = {"manifests": self.manifests, **views}
        code = code_digest("corregen.app.stages.join")
        return self._add(JoinSpec, inputs, code=code, views=self.survey.views, max_skipped=self.entry.max_skipped)

    @property
    def _raw_files(self) -> dict[str, Any]:
        """The fields of a `RawFilesSpec`."""
        return {"entry": Dataset(**self.entry.model_dump(include=_LISTING_KEYS)), "source": self.source.key}

    def _features(self, view: str) -> list[Job[FeaturesSpec]]:
        fields, all_shards = self._raw_files, {"manifests": self.manifests}
        if self.entry.source == "matrix":
            code = code_digest("corregen.app.stages.features")
            return [self._add(FeaturesSpec, all_shards, title=f"view{view}", code=code, position=int(view), **fields)]
        extractor = self.config.extractor(view)
        family = FAMILIES[extractor["family"]]
        module = family.home.split(":")[0]
        code = code_digest("corregen.app.stages.features", module, without=("corregen.io.matrix_file",))
        fields |= {"batch_size": extractor.pop("batch_size", None), "extractor": extractor, "code": code}
        if family.neural:
            fields |= {"precision": self.config.values.precision, "model_files": self.survey.model_digests.get(view)}
        if family.reads == "text" and self.entry.mask_class_names:
            fields["masked_phrases"] = self.survey.classes
        if family.fitted:
            return [self._add(FeaturesSpec, all_shards, title=view, **fields)]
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
