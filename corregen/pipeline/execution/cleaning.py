"""Find the folders of the cache that no results need."""

import re
from collections.abc import Iterator
from pathlib import Path

from corregen.io.storage import read_about, read_json
from corregen.pipeline.planning.specs import OUTPUTS, RESULTS_STAGES

# Making these again means extracting again, or reading all the raw files.
_VECTOR_STAGES = ("manifest", "features", "join")


def unneeded_jobs(cache_dir: Path, with_vectors: bool) -> list[Path]:
    """The results are those below ./results, and the last run of `corregen cluster` on each input."""
    kept = {"source", *RESULTS_STAGES} if with_vectors else {"source", *RESULTS_STAGES, *_VECTOR_STAGES}
    needed = _needed(cache_dir)
    folders = (folder for stage in OUTPUTS if stage not in kept for folder in sorted(cache_dir.glob(f"*/{stage}/*")))
    return [folder for folder in folders if _is_job(folder, cache_dir) and folder not in needed]


def unlinked_vectors(store: Path) -> Iterator[Path]:
    """The store's entries whose feature file is in no job's folder any more."""
    for path in sorted(store.glob("*/*.h5")):
        if path.stat().st_nlink == 1 and _lies_in(path, store.parent):
            yield from (path.with_suffix(".safetensors"), path)


def _needed(cache_dir: Path) -> set[Path]:
    results = [
        Path("results").glob(f"{above}/{name}")
        for above in ("*", "*/*")
        for name in ("provenance.json", "figure-*.json")
    ]
    records = [path for paths in (*results, cache_dir.glob("*/cluster/provenance.json")) for path in paths]
    needed: set[Path] = set()
    while records:
        path = records.pop()
        spec = (read_json(path) if path.suffix == ".json" else read_about(path))["spec"]
        for key in (key for keys in spec.get("inputs", {}).values() for key in keys):
            if (folder := cache_dir / spec["dataset"] / key) not in needed:
                needed.add(folder)
                stage = folder.parent.name
                # What the views were made from is all among the join's own inputs.
                if stage not in ("source", "manifest", "features") and (record := folder / OUTPUTS[stage][0]).exists():
                    records.append(record)
    return needed


def _is_job(folder: Path, cache_dir: Path) -> bool:
    """The cache may be a folder that holds the user's own files too."""
    is_named_so = re.fullmatch(r"(.+-)?[0-9a-f]{16}", folder.name) is not None
    return is_named_so and (folder / f"{folder.parent.name}.log").is_file() and _lies_in(folder, cache_dir)


def _lies_in(path: Path, cache_dir: Path) -> bool:
    """And is not reached through a link to somewhere else."""
    return path.resolve() == cache_dir.resolve() / path.relative_to(cache_dir)
