"""Find a data set's raw files, list its samples, and deal them into shards."""

import heapq
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

from corregen.app.datasets.digests import FileDigests, digest
from corregen.app.settings.schema import Dataset
from extractors.sources.archives import find_archives, list_archives
from extractors.sources.folders import list_folders
from extractors.sources.food101 import list_food101
from extractors.sources.sample import Listing, Sample
from extractors.sources.table import list_table

FETCHED = "files"
DIGEST_MEMO = "file-digests.json"


def local_places(entry: Dataset, data_dir: Path) -> list[Path]:
    """Where the user's own copy may be, best first."""
    path = Path(entry.path).expanduser()
    return list(dict.fromkeys([data_dir / path, path.absolute()])) if entry.path else []


def locate(entry: Dataset, data_dir: Path, source_folder: Path) -> Path | None:
    """The user's own copy, else the one that the source stage fetched, else None."""
    fetched = source_folder / FETCHED
    places = [*local_places(entry, data_dir), fetched]
    if entry.source in ("matrix", "table"):
        places[-1:] = sorted(fetched.rglob(Path(entry.path).name))
    return next((place for place in places if place.exists()), None)


def can_fetch(entry: Dataset) -> bool:
    return entry.source == "digits" or entry.download is not None


def how_to_get(entry: Dataset, data_dir: Path) -> str:
    target = local_places(entry, data_dir)[0]
    if entry.get is None:
        return f"put it at {target}, or correct the data set's `path`"
    return f"get {entry.get}, and put it at {target} (CORREGEN_DATA or `data_dir` names another data folder)"


def named_columns(entry: Dataset) -> dict[str, str]:
    label = {"label": entry.labels} if isinstance(entry.labels, str) else {}
    return entry.columns.model_dump(exclude_none=True) | label


def archives(entry: Dataset, path: Path) -> list[str]:
    return find_archives(path, entry.exclude) if entry.source == "folders" else []


def list_samples(entry: Dataset, path: Path, archive: str | None = None) -> Listing:
    """Of the whole source, or of one of its tar files. Not for matrix files, whose samples are their rows."""
    if tars := [archive] if archive else archives(entry, path):
        listing = list_archives(path, tars, entry.encoding)
    elif entry.source == "food101":
        listing = list_food101(path, entry.split, entry.layout, entry.encoding)
    elif entry.source == "table":
        listing = list_table(path, named_columns(entry), entry.image_dir, entry.encoding, entry.labels is not False)
    else:
        listing = list_folders(path, entry.exclude)
    if entry.labels is False:
        listing.samples = [sample._replace(label=None) for sample in listing.samples]
    if entry.sample:
        chosen = drawn((sample.id for sample in listing.samples), entry.sample)
        listing.samples = [sample for sample in listing.samples if sample.id in chosen]
    return listing


def kept_listing(cache: Path, content: str) -> Path:
    """Where planning may have left the records of the shard with that digest."""
    return cache / "listings" / f"{content}.json"


def drawn(ids: Iterable[str], count: int) -> set[str]:
    """As if at random, but the same every time, whatever the ids' order."""
    return set(heapq.nsmallest(count, ids, key=digest))


def shard_of(sample: Sample, n_shards: int) -> int:
    """Depends on the id alone, so that adding samples moves no other."""
    return zlib.crc32(sample.id.encode()) % n_shards


def shards(listing: Listing, n_shards: int) -> Mapping[int, list[Sample]]:
    """Empty shards are left out."""
    dealt: dict[int, list[Sample]] = {}
    for sample in listing.samples:
        dealt.setdefault(shard_of(sample, n_shards), []).append(sample)
    return dict(sorted(dealt.items()))


def records(samples: Iterable[Sample], root: Path, file_digest: FileDigests) -> list[dict[str, Any]]:
    """In the order of their ids, with the digests of their files."""
    found = []
    ordered = sorted(samples, key=lambda sample: sample.id)
    for sample in tqdm(ordered, "checking raw files", unit=" samples", delay=3, mininterval=1):
        if sample.stored:
            digests: list[str | None] = [f"{file_digest(root / sample.stored[0])}@{sample.stored[1]}"]
        else:
            digests = [file_digest(root / name) for name in (sample.image, sample.text_file) if name]
        found.append(sample.record() | {"file_digests": digests})
    return found
