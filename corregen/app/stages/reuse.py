"""Vectors that an earlier version of a shard already holds, so that a changed shard extracts only what is new."""

from pathlib import Path
from typing import Any

import numpy as np

from corregen.app.planning.specs import FeaturesSpec
from corregen.app.stages.context import Context
from corregen.errors import InputError
from corregen.io.feature_file import OK, read_about, read_feature_file
from corregen.io.storage import read_json

# A finished job leaves this, so a job that finds its own was forced, and must extract everything.
MADE = ".made"
_RECIPE = ("title", "extractor", "code", "precision", "model_files", "masked_phrases")
# What "auto", or a model without a pinned revision, stood for.
_RESOLVED = ("model_revision", "precision", "device")


def known_vectors(
    context: Context[FeaturesSpec], records: list[dict[str, Any]], kind: str, facts: dict[str, Any]
) -> dict[int, np.ndarray]:
    """By position in `records`: from the newest feature file of this shard that was made in the same way."""
    if (context.folder / MADE).exists():
        return {}
    files = context.folder.parent.glob(f"{context.spec.title}-*/features.h5")
    wanted = _recipe(context.spec.model_dump(), facts)
    for path in sorted(files, key=lambda path: -path.stat().st_mtime):
        try:
            about = read_about(path)
            if _recipe(about["spec"], about) == wanted:
                known = _by_content(path, kind)
                return {
                    row: known[key] for row, record in enumerate(records) if (key := _content(record, kind)) in known
                }
        except (InputError, OSError):  # any folder of the cache may have been deleted
            continue
    return {}


def _recipe(spec: dict[str, Any], facts: dict[str, Any]) -> list[Any]:
    return [*map(spec.get, _RECIPE), spec["entry"].get("encoding"), *map(facts.get, _RESOLVED)]


def _by_content(path: Path, kind: str) -> dict[Any, np.ndarray]:
    features = read_feature_file(path)
    (manifest,) = features.about["spec"]["inputs"]["manifests"]
    records = read_json(path.parents[2] / manifest / "manifest.json")["samples"]
    rows = zip(records, features.vectors, features.status, strict=True)
    known = {_content(record, kind): vector for record, vector, status in rows if status == OK}
    # A file that arrived after the manifest was written has no digest, like every file that is missing.
    return {key: vector for key, vector in known.items() if key[1] is not None}


def _content(record: dict[str, Any], kind: str) -> tuple[str, str | None]:
    """The digests are of the image and then of the text file, as far as the sample has them."""
    if kind == "image":
        return "file", record["file_digests"][0] if record["image"] else None
    return ("file", record["file_digests"][-1]) if record["text_file"] else ("text", record["text"])
