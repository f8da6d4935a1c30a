"""Find a data set's raw files, list its samples, and split them into shards."""

import heapq
import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from corregen.errors import InputError
from corregen.io.digests import FileDigests, content_digest, digest
from corregen.pipeline.datasets.layouts import layouts_of
from corregen.pipeline.settings.schema import Dataset, Reading
from extractors.sources.packed import Packed
from extractors.sources.sample import Listing, Sample
from extractors.sources.stored import Cell

FETCHED = "files"
DIGEST_MEMO = "file-digests.json"
_SMALLEST_SHARD = 250


def local_places(entry: Reading, data_dir: Path) -> list[Path]:
    """Where the user's files may be, best first."""
    path = Path(entry.path).expanduser()
    return list(dict.fromkeys([data_dir / path, path.absolute()])) if entry.path else []


def locate(entry: Reading, data_dir: Path, source_folder: Path) -> Path | None:
    """The user's files, else those that the source stage fetched, else None."""
    fetched = source_folder / FETCHED
    places = [*local_places(entry, data_dir), fetched]
    if layouts_of(entry)[-1].endings:
        places[-1:] = sorted(fetched.rglob(Path(entry.path).name))
    return next((place for place in places if place.exists()), None)


def can_fetch(entry: Dataset) -> bool:
    return layouts_of(entry)[-1].is_embedded or entry.download is not None


def how_to_get(entry: Dataset, data_dir: Path) -> str:
    target = local_places(entry, data_dir)[0]
    if entry.get is None:
        return f"put it at {target}, or correct the data set's `path`"
    return f"get {entry.get}, and put it at {target} (CORREGEN_DATA or `data_dir` names another data folder)"


def kept_listing(folder: Path, content: str) -> Path:
    """Where planning may have left the records of the shard with that digest."""
    return folder / "listings" / f"{content}.json"


def drawn(samples: Sequence[Sample], count: int | None) -> Sequence[Sample]:
    """As if at random, but the same every time, whatever the samples' order. None takes all."""
    if count is None:
        return samples
    chosen = set(heapq.nsmallest(count, (sample.id for sample in samples), key=digest))
    return [sample for sample in samples if sample.id in chosen]


def shard_of(sample: Sample, n_shards: int) -> int:
    """Adding samples moves no other. The rows of one image, or of one row group, stay together for one job."""
    is_in_table = sample.stored and len(sample.stored) == len(Cell._fields)
    name = str(sample.stored[:2]) if sample.stored and is_in_table else sample.image or sample.id
    return zlib.crc32(name.encode(errors="backslashreplace")) % n_shards


def shard_count(n_samples: int) -> int:
    """It doubles with four times the samples, so a data set that grows seldom changes it."""
    return 2 ** int(math.log(max(n_samples / _SMALLEST_SHARD, 1), 4))


def shards(samples: Sequence[Sample], n_shards: int | None) -> dict[str, Sequence[Sample]]:
    """By title. Empty shards are left out."""
    n_shards = n_shards or shard_count(len(samples))
    by_shard: dict[int, Packed[Sample]] = defaultdict(Packed)
    for sample in samples:
        by_shard[shard_of(sample, n_shards)].append(sample)
    return {f"shard{index}": by_shard[index] for index in sorted(by_shard)}


def with_digests(samples: Sequence[Sample], root: Path, file_digest: FileDigests) -> list[Sample]:
    """For an image inside another file, this is that file's digest, which is remembered and so costs no reading."""
    digest_of = cache(lambda name: file_digest(root / name) if name else None)

    def with_digest(sample: Sample) -> Sample:
        image_file = sample.stored[0] if sample.stored else sample.image
        if not image_file and not sample.text_file:
            return sample
        return sample._replace(image_digest=digest_of(image_file), text_digest=digest_of(sample.text_file))

    progress = tqdm(samples, "checking raw files", unit=" samples", delay=3, mininterval=1)
    return [sample.with_each(with_digest) for sample in progress]


def with_member_digests(samples: Sequence[Sample], root: Path, file_digest: FileDigests) -> list[Sample]:
    """After `with_digests`: an image inside another file gets the digest of its own bytes."""
    everything = (part for sample in samples for part in (sample, *(sample.others or {}).values()))
    inside = {part.stored: part for part in everything if part.stored and part.image_digest}
    containers = {root / place[0]: part.image_digest for place, part in inside.items()}
    digests: dict[object, str | None] = {}
    try:
        # A row group's columns are read one after the other.
        for place in sorted(inside, key=lambda place: (place[:2], place[3:], place[2])):
            image = inside[place].image_file(root)
            content = image.read_bytes() if image else b""
            digests[place] = content_digest(content) if content else None
    finally:
        for path, expected in containers.items():
            if file_digest(path) != expected:
                raise InputError(f"{path} has changed since the run began", advice="run again")

    def with_digest(sample: Sample) -> Sample:
        return sample._replace(image_digest=digests[sample.stored]) if sample.stored in digests else sample

    return [sample.with_each(with_digest) for sample in samples]


def shard_listing(samples: Sequence[Sample], whole: Listing, is_part: bool = False) -> dict[str, Any]:
    """A part keeps its own order. Other records go by row or by id, so that sorting the input changes no shard."""
    ordered = samples if is_part else sorted(samples, key=lambda sample: (sample.row, sample.id))
    return {"samples": [sample.record() for sample in ordered], "total": len(whole.samples), "reading": whole.reading}
