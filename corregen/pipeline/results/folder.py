"""From one of the workflow's results folders to the jobs in the cache that it was made from."""

from pathlib import Path
from typing import Any

from corregen.errors import InputError
from corregen.io.storage import read_json
from corregen.migrations.files import current_provenance
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of


def read_provenance(results: Path) -> dict[str, Any]:
    provenance = read_json(results / "provenance.json")
    if provenance["spec"]["stage"] != "aggregate":
        raise InputError(f"{results} joins several data sets; give the results folder of one")
    return provenance | {"spec": current_provenance(provenance["spec"])}


def dataset_cache(results: Path, provenance: dict[str, Any]) -> Path:
    """The data set's folder in the first cache that has these results' rows, or else in the one that had them."""
    spec = provenance["spec"]
    caches = [
        *(parent / "cache" for parent in results.resolve().parents),
        host_of(Configuration()).cache_dir,
        Path(provenance.get("cache_dir", "cache")),
    ]
    folders = [Path(cache, spec["dataset"]).absolute() for cache in caches]
    (join,) = spec["inputs"]["join"]
    return next((folder for folder in folders if (folder / join).is_dir()), folders[-1])
