"""What a running stage knows: its settings, its folders and its machine."""

import logging
import platform
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from corregen import __version__
from corregen.app.datasets import raw_files
from corregen.app.settings.schema import Dataset
from corregen.errors import InputError

log = logging.getLogger("corregen")

_LIBRARIES = (
    "numpy scipy scikit-learn h5py torch torchvision transformers timm pillow scikit-image ftfy pandas snakemake"
)


@dataclass(frozen=True)
class Host:
    """Where and on what the jobs run. None of it is part of a cache key."""

    data_dir: Path
    cache_dir: Path
    device: str
    threads: int


@dataclass(frozen=True)
class Context:
    spec: dict[str, Any]
    unkeyed: dict[str, Any]
    """Settings that cannot change the result, and so are in no cache key."""
    folder: Path
    host: Host

    def inputs(self, name: str) -> list[Path]:
        """The folders of the jobs that this one follows."""
        return [self.host.cache_dir / str(self.spec["dataset"]) / key for key in self.spec["inputs"][name]]

    def input(self, name: str) -> Path:
        (folder,) = self.inputs(name)
        return folder

    def raw_path(self, entry: Dataset) -> Path:
        path = raw_files.locate(
            entry, self.host.data_dir, self.host.cache_dir / self.spec["dataset"] / self.spec["source"]
        )
        if path is None:
            raise InputError(f"{entry.path} has gone since the run began; put it back and run again")
        return path

    def about(self, **facts: Any) -> dict[str, Any]:
        """What every output records of how it was made. The spec holds the settings and a digest of the code."""
        libraries = {name: metadata.version(name) for name in _LIBRARIES.split()}
        versions = {"corregen": __version__, "python": platform.python_version(), **libraries}
        return {"spec": self.spec, "versions": versions, **facts}


class _LogLines:
    """Jobs share the terminal, so progress comes as whole lines and not as bars that overwrite each other."""

    _last = ""

    def write(self, text: str) -> None:
        if (line := text.strip()) not in ("", self._last):
            log.info(line)
            self._last = line

    def flush(self) -> None:
        pass


def progress_bar(unit: str, steps: Iterable[int] | None = None, **options: Any) -> Any:
    from tqdm import tqdm

    layout = "{n}/{total} {unit}, {elapsed} gone, {remaining} left"
    pace = {"delay": 5, "mininterval": 10, "maxinterval": 600}
    return tqdm(steps, unit=unit, file=_LogLines(), bar_format=layout, **pace, **options)
