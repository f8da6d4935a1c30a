"""A folder of images, in class folders or not, with or without same-named .txt files."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from extractors.errors import ExtractionError
from extractors.sources.base import Source
from extractors.sources.sample import IMAGE_SUFFIXES, Listing, Sample

TAR_ENDINGS = (".tar", ".tgz", ".txz", ".tbz2", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst", ".tar.lz4")
_SPLITS = {"train", "test", "val", "valid", "validation", "dev"}


def visible_files(root: Path, exclude: Collection[str] = ()) -> list[PurePosixPath]:
    """Every file below `root`, relative to it, less hidden ones and those in `exclude`d folders."""
    return sorted(walk_visible(root, exclude), key=str)


def walk_visible(root: Path, exclude: Collection[str]) -> Iterator[PurePosixPath]:
    for folder, children, names in os.walk(root, onerror=_refuse, followlinks=True):
        here = Path(folder)
        children[:] = [
            child
            for child in children
            if not child.startswith(".")
            and child not in ("__MACOSX", "lost+found", *exclude)
            and not _loops(here / child)
        ]
        relative = PurePosixPath(here.relative_to(root).as_posix())
        yield from (relative / name for name in names if not name.startswith("."))


@dataclass
class Folders(Source):
    kind = "folders"

    exclude: list[str]

    def read(self, part: str | None) -> Listing:
        return list_folders(self.path, self.exclude)


def list_folders(root: Path, exclude: Collection[str]) -> Listing:
    """An image's label is the folder that holds it, provided that there are several such folders."""
    if root.is_file():
        raise ExtractionError(
            f"{root} is no folder, table (.csv .tsv .jsonl .parquet), .tar file or matrix file (.mat .npz .h5); "
            "unpack or convert it"
        )
    files = visible_files(root, exclude)
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise ExtractionError(f"{root} holds no images ({' '.join(sorted(IMAGE_SUFFIXES))}); check the path")
    texts = {path.with_suffix(""): str(path) for path in files if path.suffix.lower() == ".txt"}
    labels = list(map(_class_folder, images))
    labelled = len(set(labels) - {None}) > 1
    samples = [
        Sample(str(path), str(path), text_file=texts.get(path.with_suffix("")), label=label if labelled else None)
        for path, label in zip(images, labels, strict=True)
    ]
    paired = {sample.text_file for sample in samples if sample.text_file}
    if 2 * len(paired) > len(samples):
        # Among pairs, a text whose image has gone is half a pair, and must show among the skipped.
        folders = {PurePosixPath(name).parent for name in paired}
        samples += [Sample(n, text_file=n) for stem, n in texts.items() if n not in paired and stem.parent in folders]
    n_tars = sum(path.name.lower().endswith(TAR_ENDINGS) for path in files)
    passed_over = f"{n_tars} tar file(s) not read, since there are loose images such as {images[0]}"
    return Listing(root, samples, reading=[passed_over] if n_tars else [])


def _class_folder(image: PurePosixPath) -> str | None:
    # img2dataset writes 00012/000120034.jpg, and that folder is only a shard.
    is_in_shard = re.fullmatch(r"(\d{5,})/\1\d+", f"{image.parent.name}/{image.stem}")
    folders = image.parts[: -2 if is_in_shard else -1]
    return next((name for name in reversed(folders) if name.lower() not in _SPLITS), None)


def _refuse(error: OSError) -> None:
    """`os.walk` would pass over a folder that it may not read, and its samples would vanish unlisted."""
    raise error


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(parent) for parent in folder.parents)
