"""Find what is in the cache, and no results need."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from corregen.curate.folder.output_folder import origin_of
from corregen.io.storage import read_about, read_json
from corregen.migrations.files import current_note
from corregen.pipeline.datasets.recipes import COPIED_INPUTS, SCRATCH
from corregen.pipeline.execution.cache_users import uses
from corregen.pipeline.planning.specs import OUTPUTS, RESULTS_STAGES
from extractors.sources.formulas import RECORD

# Making these again means extracting again, or reading all the raw files.
_VECTOR_STAGES = ("manifest", "features", "join")


class Unneeded(NamedTuple):
    """Jobs' folders, copies of DataFrames and arrays, and what killed commands left."""

    ours: list[Path]
    others: list[Path]
    """Another working folder has used them, or it is not known who has."""


def unneeded(cache_dir: Path, with_vectors: bool) -> Unneeded:
    kept = {"source", *RESULTS_STAGES} if with_vectors else {"source", *RESULTS_STAGES, *_VECTOR_STAGES}
    folders = (folder for stage in OUTPUTS if stage not in kept for folder in sorted(cache_dir.glob(f"*/{stage}/*")))
    work = [*filter(_is_job, folders), *cache_dir.glob(f"{COPIED_INPUTS}/{'[0-9a-f]' * 16}")]
    # These are nobody's: no result is made from them.
    litter = list(cache_dir.glob(f"{SCRATCH}*"))
    if with_vectors:
        litter += cache_dir.glob(f"*/listings/{'[0-9a-f]' * 16}.json")

    by_folder = uses(cache_dir)
    needed = _needed(cache_dir, {Path.cwd(), *by_folder})
    used_here = by_folder.pop(Path.cwd(), set())
    only_ours = used_here.difference(*by_folder.values())
    found = Unneeded([path for path in litter if _lies_in(path, cache_dir)], [])
    for path in work:
        if path.resolve() not in needed and _lies_in(path, cache_dir):
            (found.ours if path.resolve() in only_ours else found.others).append(path)
    return found


def unlinked_vectors(store: Path) -> Iterator[Path]:
    """The store's entries whose feature file is in no job's folder any more."""
    for path in sorted(store.glob("*/*.h5")):
        if path.stat().st_nlink == 1 and _lies_in(path, store.parent):
            yield from (path.with_suffix(".safetensors"), path)


def _needed(cache_dir: Path, working_folders: Collection[Path]) -> set[Path]:
    """By the workflows' results, by the folders that were noted, and by any that lies near a working folder."""
    names = [f"{above}/{name}" for above in ("*", "*/*") for name in ("provenance.json", "figure-*.json")]
    specs = []
    folders = []
    for place in working_folders:
        specs += [read_json(path)["spec"] for name in names for path in (place / "results").glob(name)]
        folders += [path.parent for above in ("", "*/", "*/*/") for path in place.glob(above + RECORD)]
    for path in cache_dir.glob("*/cluster/*.json"):
        note = current_note(read_json(path))
        spec = note["spec"]
        if note["folder"] is None:  # so nothing shows that it is no longer needed
            specs.append(spec)
            continue
        folder = cache_dir.resolve() / note["folder"]
        join = (cache_dir / spec["dataset"] / spec["inputs"]["join"][0]).resolve()
        if origin_of(folder).places.get("join", folder).resolve() == join:
            specs.append(spec)
            folders.append(folder)
    jobs, needed = [], set()
    for origin in map(origin_of, folders):
        copies = [origin.places.get("input"), *origin.keys.get("vectors", ())]
        needed |= {(cache_dir / COPIED_INPUTS / Path(path).parent.name).resolve() for path in copies if path}
        jobs += [origin.places["join"]] if "join" in origin.places else []
    while specs or jobs:
        if specs:
            spec = specs.pop()
            jobs += [cache_dir / spec["dataset"] / key for keys in spec.get("inputs", {}).values() for key in keys]
        elif (folder := jobs.pop().resolve()) not in needed:
            needed.add(folder)
            # What the views were made from is all among the join's own inputs.
            if (stage := folder.parent.name) not in ("source", "manifest", "features") and (
                record := folder / OUTPUTS[stage][0]
            ).exists():
                specs.append((read_json(record) if record.suffix == ".json" else read_about(record))["spec"])
    return needed


def _is_job(folder: Path) -> bool:
    """The cache may be a folder that holds the user's own files too."""
    is_named_so = re.fullmatch(r"(.+-)?[0-9a-f]{16}", folder.name) is not None
    return is_named_so and (folder / f"{folder.parent.name}.log").is_file()


def _lies_in(path: Path, cache_dir: Path) -> bool:
    """And is not reached through a link to somewhere else."""
    return path.resolve() == cache_dir.resolve() / path.relative_to(cache_dir)
