"""Migrations of the cache of embeddings. Version 1 kept them by file name, and not in stores by their content."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from corregen.errors import InputError
from corregen.io.digests import FileDigests, digest
from corregen.io.feature_file import OK, read_feature_file
from corregen.io.storage import read_json, write_text
from corregen.migrations.files import current_extractor
from corregen.pipeline.datasets.contents import Contents, as_numbers, text_key
from corregen.pipeline.datasets.recipes import STORES, Recipe
from extractors.catalogue import FAMILIES
from extractors.measures import MEASURES
from extractors.sentences import estimated_tokens
from extractors.sources.stored import Member

# Only the jobs of version 1 left this file.
_MARK = ".made"


def adopt_old_files(cache: Path) -> None:
    """Put version 1's feature files into the stores. Each is read once, and stays as it is."""
    done = cache / STORES / "adopted"
    names = {digest(str(mark.relative_to(cache))): mark.parent for mark in cache.glob(f"*/features/*/{_MARK}")}
    for name in sorted(names.keys() - {path.name for path in done.glob("*")}):
        with suppress(InputError, FileNotFoundError):  # any part of a cache may have been deleted
            _adopt(cache, names[name], name)
            write_text(done / name, "")


def earlier_keys(contents: Contents, file_digest: FileDigests) -> list[dict[int, str]]:
    """Other keys by row, under which the stores may have these contents.

    Version 1 knew a text file by its bytes, and an image in a tar file by its place.
    """
    source = contents.source
    keys = dict(contents.keys)
    for row in keys:
        sample = contents.samples[row]
        if contents.kind == "text" and sample.text_file:
            keys[row] = digest([sample.text_digest, source.encoding])
        elif contents.kind == "image" and sample.stored and isinstance(sample.image_file(source.root), Member):
            keys[row] = digest([f"{file_digest(source.root / sample.stored[0])}@{sample.stored[1]}"])
    return [] if keys == contents.keys else [keys]


def current_measures(measures: np.ndarray, kind: str) -> np.ndarray | None:
    """None if they lack a measure that images have gained. The images are then measured again, but not embedded."""
    return None if kind == "image" and measures.dtype != MEASURES else measures


def joined_measures(stored: np.ndarray, n_rows: int) -> np.ndarray:
    """The records in the bytes of a `join`. Version 3's end before `sharpness`, whose NaN says that they lack it."""
    if len(stored) in (0, n_rows * MEASURES.itemsize):
        return stored.view(MEASURES)
    records = np.zeros(n_rows, MEASURES)
    records["sharpness"] = np.nan
    stored_rows = stored.reshape(n_rows, -1)
    records.view(np.uint8).reshape(n_rows, -1)[:, : stored_rows.shape[1]] = stored_rows
    return records


def most_tokens(measures: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """Each text's tokens. Version 1 did not count them, so there it is an estimate with a wide margin."""
    return np.where(measures["tokens"] > 0, measures["tokens"], [1.5 * estimated_tokens(text) for text in texts])


def _adopt(cache: Path, folder: Path, name: str) -> None:
    features = read_feature_file(folder / "features.h5")
    about = features.about
    spec = about["spec"]
    if "extractor" not in spec:
        return
    manifests = (read_json(folder.parents[1] / key / "manifest.json") for key in spec["inputs"]["manifests"])
    records = [record for manifest in manifests for record in manifest["samples"]]
    kind = FAMILIES[spec["extractor"]["family"]].reads
    encoding = spec["entry"].get("encoding", "utf-8-sig")
    keys_or_none = (_old_key(record, kind, encoding) for record in records)
    keys = {row: key for row, key in enumerate(keys_or_none) if key}
    rows = [row for row in keys if features.status[row] == OK]
    if not rows:
        return
    extractor = current_extractor(spec["extractor"])
    recipe = Recipe(extractor, about.get("precision"), spec.get("masked_phrases", ()), spec.get("model_files"))
    store = recipe.store(cache, about.get("model_revision"), keys.values(), version=1)
    facts = {key: about[key] for key in about.keys() - {"spec", "versions"}} | {"state": features.state}
    store.add(folder / "features.h5", np.array(rows), as_numbers([keys[row] for row in rows]), facts, f"0-{name}")


def _old_key(record: dict[str, Any], kind: str, encoding: str) -> str | None:
    """The record's digests are of the image and then of the text file, as far as the sample has them."""
    digests = record["file_digests"]
    if kind == "image":
        return digest(digests) if record.get("stored") else record["image"] and digests[0]
    if record["text_file"]:
        return digests[-1] and digest([digests[-1], encoding])
    return text_key(record["text"]) if record["text"] and not record.get("is_garbled") else None
