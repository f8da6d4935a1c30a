"""Model revisions. A saved config pins the commit that was used, and must still find the jobs that used it."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py

from corregen.pipeline.planning.jobs import Job
from corregen.pipeline.planning.specs import FeaturesSpec

Entry = dict[str, Any]
"""An extractor's, in the catalogue."""

_COMMIT = re.compile("[0-9a-f]{40}")


def pinned(entry: Entry, extraction: Mapping[str, Any]) -> Entry:
    """The entry with the commit that its `extraction` records, if its model came from the hub."""
    revision = extraction.get("model_revision") or ""
    return entry | {"revision": revision} if _COMMIT.fullmatch(revision) else entry


def earlier_spellings(entry: Entry, features_dir: Path) -> Iterator[Entry]:
    """The entry with each revision, or none, that has led to its pinned commit in the data set's feature files."""
    commit = entry.get("revision") or ""
    if not _COMMIT.fullmatch(commit):
        return
    records = map(_about, sorted(features_dir.glob("*/features.h5")))
    asked = [about["spec"]["extractor"].get("revision") for about in records if about.get("model_revision") == commit]
    unpinned = {key: value for key, value in entry.items() if key != "revision"}
    for revision in dict.fromkeys(asked):
        if revision != commit:
            yield unpinned if revision is None else unpinned | {"revision": revision}


def were_extracted_with(jobs: list[Job[FeaturesSpec]], commit: str) -> bool:
    return all(job.is_done and _about(job.outputs[0]).get("model_revision") == commit for job in jobs)


def _about(path: Path) -> dict[str, Any]:
    """Nothing for a damaged file, which the job that needs it will report."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            return dict(json.loads(file.attrs["about"]))
    except (OSError, KeyError, ValueError):
        return {}
