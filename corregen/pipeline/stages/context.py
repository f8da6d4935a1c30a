"""What a running stage knows: its settings, its folders and its machine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

from corregen.errors import InputError
from corregen.pipeline.core.provenance import provenance
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.datasets.shared_work import SharedWork
from corregen.pipeline.planning.specs import RawFilesSpec, SomeSpec
from corregen.pipeline.settings.host import Host
from extractors.sources.base import Source


@dataclass(frozen=True)
class Context(Generic[SomeSpec]):
    spec: SomeSpec
    folder: Path
    host: Host
    shared: SharedWork = field(default_factory=SharedWork)
    lease_gpu: Callable[[], None] = lambda: None
    """Call it before anything asks PyTorch for a GPU. It may wait."""

    @property
    def dataset_cache(self) -> Path:
        return self.host.cache_dir / self.spec.dataset

    def inputs(self, name: str) -> list[Path]:
        """The folders of the jobs that this one follows."""
        return [self.dataset_cache / key for key in self.spec.inputs[name]]

    def input(self, name: str) -> Path:
        (folder,) = self.inputs(name)
        return folder

    def source(self) -> Source:
        spec = self.spec
        assert isinstance(spec, RawFilesSpec)
        path = raw_files.locate(spec.entry, self.host.data_dir, self.dataset_cache / spec.source)
        if path is None:
            raise InputError(f"{spec.entry.path} has gone since the run began; put it back and run again")
        return open_source(spec.entry, path)

    def about(self, **facts: Any) -> dict[str, Any]:
        """What an output records of how it was made."""
        return provenance(self.spec.model_dump()) | facts
