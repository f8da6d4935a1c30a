"""Which SigLIP the default views use. New work gets SigLIP 2, and work that began with SigLIP keeps it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from corregen.errors import InputError
from corregen.io.feature_file import read_feature_file
from corregen.io.model_file import MODEL_FILE, read_model
from corregen.migrations.embeddings import adopt_old_files
from corregen.pipeline.datasets.recipes import STORES
from corregen.pipeline.settings.config import Configuration

_NEW = "siglip2"
_OLD = "siglip"
_ENDINGS = ("", "-fast", "-text")


def in_version(views: Sequence[str], config: Configuration, cache: Path, folders: Iterable[Path]) -> list[str]:
    """`views` name SigLIP 2's extractors. `folders` are the results that this run continues, if they exist."""
    version = _of_folders(folders) or _of_config(config) or _of_cache(config, cache) or _NEW
    return [view.replace(_NEW, version) for view in views]


def _of_folders(folders: Iterable[Path]) -> str | None:
    for path in (folder / MODEL_FILE for folder in folders):
        reading = read_model(path).input if path.exists() else None
        for view in reading.extractors if reading else ():
            version = view.partition("-")[0]
            if version in (_NEW, _OLD):
                return version
    return None


def _of_config(config: Configuration) -> str | None:
    """Whoever has changed a version's entries, say to a local folder, means them to be used."""
    shipped = Configuration(as_shipped=True)
    for version in (_NEW, _OLD):
        if any(config.extractor(version + ending) != shipped.extractor(version + ending) for ending in _ENDINGS):
            return version
    return None


def _of_cache(config: Configuration, cache: Path) -> str | None:
    """The version whose embeddings of images came first. A store's files are named by their time."""
    adopt_old_files(cache)
    versions = {config.extractor(version)["model"]: version for version in (_NEW, _OLD)}
    stores = (cache / STORES).glob("transformers-image-*")
    first_files = [path for store in stores for path in sorted(store.glob("*.h5"))[:1]]
    for path in sorted(first_files, key=lambda path: path.name):
        with suppress(InputError):  # a damaged file is extracted again in any case
            model = read_feature_file(path).about["spec"]["extractor"].get("model")
            if model in versions:
                return versions[model]
    return None
