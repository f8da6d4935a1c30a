"""What a running stage knows: its settings, its folders and its machine."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Generic

from corregen import __version__
from corregen.errors import InputError
from corregen.io.storage import read_json
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.datasets.shared_work import SharedWork
from corregen.pipeline.planning.specs import RawFilesSpec, SomeSpec
from corregen.pipeline.settings.host import Host
from extractors.sources.base import Source
from extractors.sources.sample import Sample

_LIBRARIES = (
    "numpy scipy scikit-learn h5py torch torchvision transformers timm openvino pillow scikit-image ftfy pandas "
    "snakemake"
)


@dataclass(frozen=True)
class Context(Generic[SomeSpec]):
    spec: SomeSpec
    folder: Path
    host: Host
    shared: SharedWork = field(default_factory=SharedWork)
    lease_gpu: Callable[[], None] = lambda: None
    """Call it before anything asks PyTorch for a GPU. It may wait."""

    def inputs(self, name: str) -> list[Path]:
        """The folders of the jobs that this one follows."""
        return [self.host.cache_dir / self.spec.dataset / key for key in self.spec.inputs[name]]

    def input(self, name: str) -> Path:
        (folder,) = self.inputs(name)
        return folder

    def source(self) -> Source:
        if self.shared.source is not None:
            return self.shared.source
        spec = self.spec
        assert isinstance(spec, RawFilesSpec)
        path = raw_files.locate(spec.entry, self.host.data_dir, self.host.cache_dir / spec.dataset / spec.source)
        if path is None:
            raise InputError(f"{spec.entry.path} has gone since the run began; put it back and run again")
        return open_source(spec.entry, path)

    def shards(self) -> Iterator[list[Sample]]:
        """The samples of each manifest in turn."""
        for folder in self.inputs("manifests"):
            yield list(map(Sample.of, read_json(folder / "manifest.json")["samples"]))

    def about(self, **facts: Any) -> dict[str, Any]:
        """What every output records of how it was made. The spec holds the settings and a digest of the code."""
        return {"spec": self.spec.model_dump(), "versions": _versions(), **facts}


@cache
def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES.split()}
    return {"corregen": __version__, "python": platform.python_version(), **libraries}
