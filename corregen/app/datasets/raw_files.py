"""Find a data set's raw files, list its samples, and deal them into shards."""

import heapq
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from corregen.app.datasets.digests import FileDigests, content_digest, digest
from corregen.app.datasets.layouts import layouts_of
from corregen.app.settings.schema import Dataset, Reading
from extractors.sources.sample import Listing, Sample, Stored

FETCHED = "files"
DIGEST_MEMO = "file-digests.json"


def local_places(entry: Reading, data_dir: Path) -> list[Path]:
    """Where the user's own copy may be, best first."""
    path = Path(entry.path).expanduser()
    return list(dict.fromkeys([data_dir / path, path.absolute()])) if entry.path else []


def locate(entry: Reading, data_dir: Path, source_folder: Path) -> Path | None:
    """The user's own copy, else the one that the source stage fetched, else None."""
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


def kept_listing(cache: Path, content: str) -> Path:
    """Where planning may have left the records of the shard with that digest."""
    return cache / "listings" / f"{content}.json"


def drawn(samples: list[Sample], count: int | None) -> list[Sample]:
    """As if at random, but the same every time, whatever the samples' order. None takes all."""
    if count is None:
        return samples
    chosen = set(heapq.nsmallest(count, (sample.id for sample in samples), key=digest))
    return [sample for sample in samples if sample.id in chosen]


def shard_of(sample: Sample, n_shards: int) -> int:
    """Adding samples moves no other, and the rows of one picture stay together, so that one job extracts it."""
    return zlib.crc32((sample.image or sample.id).encode(errors="backslashreplace")) % n_shards


def shards(samples: Iterable[Sample], n_shards: int) -> dict[str, list[Sample]]:
    """By title. Empty shards are left out."""
    dealt: dict[int, list[Sample]] = {}
    for sample in samples:
        dealt.setdefault(shard_of(sample, n_shards), []).append(sample)
    return {f"shard{index}": dealt[index] for index in sorted(dealt)}


def with_digests(samples: Sequence[Sample], root: Path, file_digest: FileDigests) -> list[Sample]:
    def of(file: Path | Stored | None) -> str | None:
        return file_digest(file) if isinstance(file, Path) else content_digest(file.read_bytes()) if file else None

    return [
        sample._replace(image_digest=of(sample.picture(root)), text_digest=of(root / name) if name else None)
        if (name := sample.text_file) or sample.image
        else sample
        for sample in tqdm(samples, "checking raw files", unit=" samples", delay=3, mininterval=1)
    ]


def shard_listing(samples: Sequence[Sample], whole: Listing, file_digest: FileDigests) -> dict[str, Any]:
    """The records go by row or by id, so that the input's order cannot matter."""
    ordered = sorted(with_digests(samples, whole.root, file_digest), key=lambda sample: (sample.row, sample.id))
    return {"samples": [sample.record() for sample in ordered], "total": len(whole.samples), "reading": whole.reading}
