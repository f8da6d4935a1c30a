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
from corregen.pipeline.execution.locks import Claims
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of


def clean(config: Configuration, removes: bool, with_vectors: bool) -> Iterator[str]:
    """Yields what to tell the user: the list before anything is removed, and then the outcome."""
    cache_dir = host_of(config).cache_dir
    if not cache_dir.is_dir():
        yield f"There is no cache at {cache_dir}."
        return
    with closing(Claims(cache_dir)) as claims:
        claims.take_all()
        folders = unneeded(cache_dir, with_vectors)
        total = f"{len(folders):,} jobs, {_size(folders)}"
        yield _listed(folders) if folders else f"The results need every job in {cache_dir} that could be removed."
        if removes:
            for folder in folders:
                shutil.rmtree(folder) if folder.is_dir() else folder.unlink()
            for path in unlinked_vectors(cache_dir / STORES) if with_vectors else ():
                path.unlink(missing_ok=True)
            yield f"Removed {total}."
        elif folders:
            yield f"Add --yes to remove them ({total}). They may be the work of other folders with this cache."


def _listed(folders: list[Path]) -> str:
    by_stage = defaultdict(list)
    for folder in folders:
        by_stage[folder.parent].append(folder)
    rows = [(f"{stage}/", f"{len(own):,} jobs", _size(own)) for stage, own in sorted(by_stage.items())]
    return f"No results in this folder need these:\n{aligned(rows)}"


def _size(folders: list[Path]) -> str:
    return str(
        tqdm.format_sizeof(
            sum(path.lstat().st_size for folder in folders for path in [folder, *folder.rglob("*")]), "B"
        )
    )
