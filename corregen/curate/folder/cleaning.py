"""Find what is in the cache that no results need."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from corregen.curate.folder.output_folder import origin_of
from corregen.io.storage import read_about, read_json
from corregen.migrations.files import current_note
from corregen.pipeline.datasets.recipes import COPIED_INPUTS, SCRATCH
from corregen.pipeline.execution.cache_users import uses
from corregen.pipeline.planning.specs import OUTPUTS, RESULTS_STAGES
from extractors.sources.formulas import RECORD

# Making these again means extracting again, or reading all the raw files.
_EMBEDDING_STAGES = ("manifest", "features", "join")
# What they were made from is all among the join's own inputs.
_STAGES_BEFORE_JOIN = ("source", "manifest", "features")
_ANY_DIGEST = "[0-9a-f]" * 16


class Unneeded(NamedTuple):
    """Jobs' folders, copies of DataFrames and arrays, and what killed commands left."""

    ours: list[Path]
    others: list[Path]
    """Another working folder has used them, or it is not known who has."""


def unneeded(cache_dir: Path, with_vectors: bool) -> Unneeded:
    kept_stages = {"source", *RESULTS_STAGES}
    # These are nobody's: no result is made from them.
    litter = list(cache_dir.glob(f"{SCRATCH}*"))
    if with_vectors:
        litter += cache_dir.glob(f"*/listings/{_ANY_DIGEST}.json")
    else:
        kept_stages.update(_EMBEDDING_STAGES)
    stages = [stage for stage in OUTPUTS if stage not in kept_stages]
    work = [folder for stage in stages for folder in sorted(cache_dir.glob(f"*/{stage}/*")) if _is_job(folder)]
    work += cache_dir.glob(f"{COPIED_INPUTS}/{_ANY_DIGEST}")

    by_working_folder = uses(cache_dir)
    needed = _needed(cache_dir, {Path.cwd(), *by_working_folder})
    used_here = by_working_folder.pop(Path.cwd(), set())
    used_only_here = used_here.difference(*by_working_folder.values())
    ours = [path for path in litter if _lies_in(path, cache_dir)]
    others = []
    for path in work:
        if path.resolve() in needed or not _lies_in(path, cache_dir):
            continue
        if path.resolve() in used_only_here:
            ours.append(path)
        else:
            others.append(path)
    return Unneeded(ours, others)


def unlinked_vectors(store: Path) -> Iterator[Path]:
    """The store's entries whose feature file is in no job's folder any more."""
    for path in sorted(store.glob("*/*.h5")):
        if path.stat().st_nlink == 1 and _lies_in(path, store.parent):
            yield from (path.with_suffix(".safetensors"), path)


def _needed(cache_dir: Path, working_folders: Collection[Path]) -> set[Path]:
    """By the workflows' results, by the results folders that were noted, and by any that lies near a working folder."""
    specs, results_folders = _noted(cache_dir)
    records = [f"{above}/{name}" for above in ("*", "*/*") for name in ("provenance.json", "figure-*.json")]
    for place in working_folders:
        specs += [read_json(path)["spec"] for pattern in records for path in (place / "results").glob(pattern)]
        results_folders += [path.parent for above in ("", "*/", "*/*/") for path in place.glob(above + RECORD)]

    jobs = [job for spec in specs for job in _inputs_of(spec, cache_dir)]
    copies = set()
    for origin in map(origin_of, results_folders):
        given = [origin.places.get("input"), *origin.keys.get("vectors", ())]
        copies |= {(cache_dir / COPIED_INPUTS / Path(path).parent.name).resolve() for path in given if path}
        if "join" in origin.places:
            jobs.append(origin.places["join"])
    return copies | _with_all_inputs(jobs, cache_dir)


def _noted(cache_dir: Path) -> tuple[list[dict[str, Any]], list[Path]]:
    """The specs that `cluster` and `predict` noted, and their folders, unless another run has replaced them since."""
    specs = []
    folders = []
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
    return specs, folders


def _with_all_inputs(jobs: list[Path], cache_dir: Path) -> set[Path]:
    found = set()
    pending = list(jobs)
    while pending:
        folder = pending.pop().resolve()
        if folder in found:
            continue
        found.add(folder)
        stage = folder.parent.name
        if stage in _STAGES_BEFORE_JOIN:
            continue
        record = folder / OUTPUTS[stage][0]
        if record.exists():
            about = read_json(record) if record.suffix == ".json" else read_about(record)
            pending += _inputs_of(about["spec"], cache_dir)
    return found


def _inputs_of(spec: dict[str, Any], cache_dir: Path) -> list[Path]:
    return [cache_dir / spec["dataset"] / key for keys in spec.get("inputs", {}).values() for key in keys]


def _is_job(folder: Path) -> bool:
    """The cache may be a folder that holds the user's own files too."""
    is_named_so = re.fullmatch(r"(.+-)?[0-9a-f]{16}", folder.name) is not None
    return is_named_so and (folder / f"{folder.parent.name}.log").is_file()


def _lies_in(path: Path, cache_dir: Path) -> bool:
    """Whether it lies in the cache, and is not reached through a link to somewhere else."""
    return path.resolve() == cache_dir.resolve() / path.relative_to(cache_dir)
