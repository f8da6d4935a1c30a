"""`corregen clean`."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from corregen.cli.overview import aligned
from corregen.curate.folder.cleaning import unlinked_vectors, unneeded
from corregen.pipeline.datasets.recipes import STORES
from corregen.pipeline.execution.cache_users import release
from corregen.pipeline.execution.locks import JobLocks
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of


def clean(config: Configuration, removes: bool, with_vectors: bool, all_folders: bool) -> Iterator[str]:
    """Yields what to tell the user: the list before anything is removed, and then the outcome."""
    cache_dir = host_of(config).cache_dir
    if not cache_dir.is_dir():
        yield f"There is no cache at {cache_dir}."
        return
    with closing(JobLocks(cache_dir)) as job_locks:
        job_locks.take_all()
        found = unneeded(cache_dir, with_vectors)
        folders = [*found.ours, *found.others] if all_folders else found.ours
        total = f"{len(folders):,} jobs, {_size(folders)}"
        yield _listed(folders) if folders else f"This folder has nothing in {cache_dir} that its results do not need."
        if found.others and not all_folders:
            yield (
                f"Kept: {len(found.others):,} jobs ({_size(found.others)}) of other working folders or of an earlier "
                "release. No results that are known need them; --all-folders includes them."
            )
        if removes:
            for folder in folders:
                _remove(folder)
            if with_vectors:
                for path in unlinked_vectors(cache_dir / STORES):
                    path.unlink(missing_ok=True)
            # A job that several folders have used goes when the last of them cleans.
            release(cache_dir, found.others)
            yield f"Removed {total}."
        elif folders:
            yield f"Add --yes to remove them ({total})."


def _listed(folders: list[Path]) -> str:
    by_stage = defaultdict(list)
    for folder in folders:
        by_stage[folder.parent].append(folder)
    rows = [(f"{stage}/", f"{len(jobs):,} jobs", _size(jobs)) for stage, jobs in sorted(by_stage.items())]
    return f"No results need these:\n{aligned(rows)}"


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def _size(folders: list[Path]) -> str:
    paths = (path for folder in folders for path in [folder, *folder.rglob("*")])
    return str(tqdm.format_sizeof(sum(path.lstat().st_size for path in paths), "B"))
