"""Find what is in the cache, and no results need."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from corregen.curate.folder.output_folder import origin_of
from corregen.io.digests import digest
from corregen.io.storage import read_about, read_json, write_json
from corregen.pipeline.datasets.recipes import COPIED_INPUTS, SCRATCH
from corregen.pipeline.planning.specs import OUTPUTS, RESULTS_STAGES, Spec
from extractors.sources.formulas import RECORD

# Making these again means extracting again, or reading all the raw files.
_VECTOR_STAGES = ("manifest", "features", "join")


def note_needs(folder: Path, spec: Spec, cache_dir: Path) -> None:
    """Tell the cache that a folder outside ./results is about to be made from the inputs of `spec`."""
    place = os.path.relpath(folder.resolve(), cache_dir.resolve())
    note = {"spec": spec.model_dump(include={"dataset", "inputs"}), "folder": place}
    write_json(cache_dir / spec.dataset / "cluster" / f"{digest(place)}.json", note)


def unneeded(cache_dir: Path, with_vectors: bool) -> list[Path]:
    """Jobs' folders, copies of DataFrames and arrays, and what killed commands left."""
    kept = {"source", *RESULTS_STAGES} if with_vectors else {"source", *RESULTS_STAGES, *_VECTOR_STAGES}
    needed = _needed(cache_dir)
    folders = (folder for stage in OUTPUTS if stage not in kept for folder in sorted(cache_dir.glob(f"*/{stage}/*")))
    others = [*cache_dir.glob(f"{COPIED_INPUTS}/{'[0-9a-f]' * 16}"), *cache_dir.glob(f"{SCRATCH}*")]
    others += cache_dir.glob(f"*/listings/{'[0-9a-f]' * 16}.json") if with_vectors else []
    found = [*filter(_is_job, folders), *others]
    return [path for path in found if path.resolve() not in needed and _lies_in(path, cache_dir)]


def unlinked_vectors(store: Path) -> Iterator[Path]:
    """The store's entries whose feature file is in no job's folder any more."""
    for path in sorted(store.glob("*/*.h5")):
        if path.stat().st_nlink == 1 and _lies_in(path, store.parent):
            yield from (path.with_suffix(".safetensors"), path)


def _needed(cache_dir: Path) -> set[Path]:
    """By the results below ./results, by the folders that were noted, and by any that has been moved near here."""
    names = [f"{above}/{name}" for above in ("*", "*/*") for name in ("provenance.json", "figure-*.json")]
    specs = [read_json(path)["spec"] for name in names for path in Path("results").glob(name)]
    folders = [path.parent for above in ("", "*/", "*/*/") for path in Path().glob(above + RECORD)]
    for note in map(read_json, cache_dir.glob("*/cluster/*.json")):
        spec, folder = note["spec"], cache_dir.resolve() / note.get("folder", "")
        join = (cache_dir / spec["dataset"] / spec["inputs"]["join"][0]).resolve()
        # Format version 2 did not note the folder.
        if "folder" not in note or origin_of(folder).places.get("join", folder).resolve() == join:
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
                specs.append((read_json(record) if record.suffix == ".json" else read_about(record, newest=2))["spec"])
    return needed


def _is_job(folder: Path) -> bool:
    """The cache may be a folder that holds the user's own files too."""
    is_named_so = re.fullmatch(r"(.+-)?[0-9a-f]{16}", folder.name) is not None
    return is_named_so and (folder / f"{folder.parent.name}.log").is_file()


def _lies_in(path: Path, cache_dir: Path) -> bool:
    """And is not reached through a link to somewhere else."""
    return path.resolve() == cache_dir.resolve() / path.relative_to(cache_dir)
