"""Which working folders have used which entries of a cache, so that none cleans away another's work."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from corregen.io.digests import digest
from corregen.io.storage import read_json, write_json

_NOTES = ".users"


def note_use(cache_dir: Path, entries: Iterable[Path]) -> None:
    """Record that the working folder uses these. A note is never changed, so runs at once need no lock."""
    cache = cache_dir.resolve()
    places = (entry.resolve() for entry in entries)
    names = sorted(str(place.relative_to(cache)) for place in places if place.is_relative_to(cache))
    # A relative path outlives moving a project with its cache.
    note = {"folder": os.path.relpath(Path.cwd(), cache), "entries": names}
    path = cache / _NOTES / f"{digest(note)}.json"
    if names and not path.exists():
        with suppress(OSError):  # a cache that can only be read
            write_json(path, note)


def uses(cache_dir: Path) -> dict[Path, set[Path]]:
    """The entries of the cache that each working folder has used. All paths are resolved."""
    cache = cache_dir.resolve()
    found: dict[Path, set[Path]] = defaultdict(set)
    for note in map(read_json, cache.glob(f"{_NOTES}/*.json")):
        found[(cache / note["folder"]).resolve()].update(cache / name for name in note["entries"])
    return dict(found)


def release(cache_dir: Path, entries: Collection[Path]) -> None:
    """Record that the working folder no longer uses these entries. No run may be at work in the cache."""
    cache = cache_dir.resolve()
    still_used = uses(cache).get(Path.cwd(), set()) - {entry.resolve() for entry in entries}
    for path in cache.glob(f"{_NOTES}/*.json"):
        if (cache / read_json(path)["folder"]).resolve() == Path.cwd():
            path.unlink()
    note_use(cache, filter(Path.exists, still_used))
