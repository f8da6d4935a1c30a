"""A job: a spec, the folder that it fills, and the jobs that it follows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Generic

from corregen.io.storage import read_json
from corregen.pipeline.planning.specs import SomeSpec, Spec, digest_in

# No data set's name can start so.
COMBINED = Path("results/_all")
_LONGEST_TITLE = 150


@dataclass(frozen=True, eq=False)
class Job(Generic[SomeSpec]):
    spec: SomeSpec
    folder: Path
    after: list["Job[Spec]"]

    @property
    def key(self) -> str:
        """Its folder below the data set's in the cache: stage/title-digest."""
        return f"{self.spec.stage}/{self.folder.name}"

    @property
    def outputs(self) -> list[Path]:
        return [self.folder / name.format(title=self.spec.title) for name in self.spec.outputs]

    @property
    def is_done(self) -> bool:
        """Outputs appear whole or not at all, and in the cache their folder stands for the spec."""
        return all(path.exists() for path in self.outputs)

    @property
    def is_stale(self) -> bool:
        """Whether a results folder, which has no digest in its name, records that it was made from another spec."""
        record = self.outputs[-1]
        if record.suffix != ".json" or not record.exists():
            return False
        recorded = read_json(record)["spec"]
        planned = self.spec.model_dump(exclude=self.spec.unkeyed)
        return any(recorded.get(field) != value for field, value in planned.items())

    def before(self, stage: str) -> "Job[Spec]":
        return next(job for job in self.after if job.spec.stage == stage)


Inputs = Mapping[str, Sequence[Job[Spec]]]


def keys_of(inputs: Inputs) -> dict[str, list[str]]:
    return {role: [job.key for job in jobs] for role, jobs in inputs.items()}


def with_all_before(jobs: Iterable[Job[Spec]]) -> list[Job[Spec]]:
    """Each job once, after those that it follows."""
    found: dict[Job[Spec], None] = {}

    def visit(job: Job[Spec]) -> None:
        if job not in found:
            for earlier in job.after:
                visit(earlier)
            found[job] = None

    for job in jobs:
        visit(job)
    return list(found)


def cache_folder(cache_dir: Path, spec: Spec) -> Path:
    """The same work may be asked for under several titles. It is done once, and keeps the title that it first had."""
    parent = cache_dir / spec.dataset / spec.stage
    title = re.sub(r"[^\w.=+-]+", "_", spec.title, flags=re.ASCII)[:_LONGEST_TITLE]
    name = f"{title}-{spec.digest}".lstrip("-")
    return parent / _folder_names(parent.absolute()).setdefault(spec.digest, name)


@cache
def _folder_names(parent: Path) -> dict[str, str]:
    return {digest_in(path.name): path.name for path in sorted(parent.glob("*"))}
