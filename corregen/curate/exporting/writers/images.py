"""Write rows that came in another format with their images: as WebDataset shards, or as a folder with side files.

An image's bytes are copied as they are. Files are numbered, since an id need not be a safe name for one.
"""

import io
import re
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from corregen.curate.exporting.writers.tables import Row, Rows, lost_names
from corregen.errors import InputError
from extractors.images import format_of
from extractors.sources.writing.cells import as_json, bytes_in, json_line

SHARD_SAMPLES = 10_000
_SHARD_BYTES = 10**9
_ENDINGS = {"jpeg": "jpg", "mpo": "jpg", "heif": "heic", "jpeg2000": "jp2"}
# WebDataset's readers decode these.
_DECODED = ("jpg", "png", "webp", "bmp", "gif", "tiff")


class File(NamedTuple):
    ending: str
    content: bytes


class _Shards:
    """Tar files that fill up in turn, split by split. If `to` is no folder, it is the only one."""

    def __init__(self, to: Path, stack: ExitStack) -> None:
        self._to = to
        self._stack = stack
        self._open: dict[str | None, tarfile.TarFile] = {}
        self._n_shards = Counter[str | None]()
        self._n_samples = Counter[str | None]()

    def add(self, split: str | None, members: Iterable[tuple[str, bytes]]) -> None:
        """One sample's files, each with its name."""
        if split not in self._open or self._is_full(split):
            self._start(split)
        self._n_samples[split] += 1
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            self._open[split].addfile(member, io.BytesIO(content))

    def _is_full(self, split: str | None) -> bool:
        is_large = self._n_samples[split] >= SHARD_SAMPLES or self._open[split].offset >= _SHARD_BYTES
        return is_large and self._to.is_dir()

    def _start(self, split: str | None) -> None:
        if split in self._open:
            self._open[split].close()
        prefix = f"{split}-" if split else ""
        path = self._to / f"{prefix}{self._n_shards[split]:05}.tar" if self._to.is_dir() else self._to
        self._open[split] = self._stack.enter_context(tarfile.open(path, "w"))  # noqa: SIM115
        self._n_shards[split] += 1
        self._n_samples[split] = 0


def write_webdataset(rows: Rows, to: Path) -> list[str]:
    """`to` is a folder for shards, or else one tar file."""
    endings = {image_of(rows, row).ending for row in rows.read()}
    # Readers ask for the image by one key, and tell its format from its content.
    key = next(iter(endings)) if len(endings) == 1 and endings <= set(_DECODED) else "jpg"
    with ExitStack() as stack:
        shards = _Shards(to, stack)
        for number, row in enumerate(rows.read()):
            files = [File(key, image_of(rows, row).content), *_side_files(rows, row)]
            shards.add(row.split, [(f"{number:09}.{ending}", content) for ending, content in files])
    notes = []
    if endings != {key}:
        notes.append(f"The images are in {', '.join(sorted(endings))}. All are named .jpg, so that one key finds them.")
    return notes + lost_names(rows)


def write_folder(rows: Rows, folder: Path) -> list[str]:
    for number, row in enumerate(rows.read()):
        place = folder / (row.split or "") / f"{number // SHARD_SAMPLES:05}"
        place.mkdir(parents=True, exist_ok=True)
        for ending, content in [image_of(rows, row), *_side_files(rows, row)]:
            (place / f"{number:09}.{ending}").write_bytes(content)
    return lost_names(rows)


def image_of(rows: Rows, row: Row) -> File:
    """Its ending follows from its content."""
    image = row.sample.image_file(rows.root)
    if image is None:
        raise InputError(f"the row '{row.sample.id}' has no image", advice="export to a .parquet, .jsonl or .csv file")
    try:
        content = image.read_bytes()
    except OSError as error:
        raise _unreadable(row, str(error)) from error
    ending = _ending(content)
    if not ending:
        raise _unreadable(row, "it is in no known format")
    return File(ending, content)


def _unreadable(row: Row, problem: str) -> InputError:
    return InputError(
        f"the image of '{row.sample.id}' cannot be read ({problem})",
        advice="put it back, or drop that row by a decision",
    )


def _side_files(rows: Rows, row: Row) -> Iterator[File]:
    """The text, a file for each further column of bytes, and the other columns as JSON."""
    if rows.text_column:
        yield File("txt", row.text.encode(errors="backslashreplace"))
    fields = {}
    for name, cell in rows.record(row).items():
        if name == rows.image_bytes_column:
            continue
        content = bytes_in(cell)
        if content is None:
            fields[name] = cell
            continue
        safe_name = re.sub(r"[^\w.-]", "_", name)
        is_an_ending = "." in safe_name or safe_name == "npy"
        yield File(safe_name if is_an_ending else f"{safe_name}.{_ending(content) or 'bin'}", content)
    yield File("json", json_line(as_json(fields)).encode(errors="backslashreplace"))


def _ending(content: bytes) -> str | None:
    name = format_of(content)
    return name and _ENDINGS.get(name, name)
