"""Write the exported rows with their pictures: as WebDataset shards, or as a Hugging Face image folder.

A picture's bytes are copied as they are. Files are numbered, since an id need not be a safe name for one.
"""

import io
import tarfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from corregen.curate.exporting.tables import Row, Rows, json_line, text_file
from corregen.errors import InputError
from corregen.io.cells import holds_bytes

_SHARD_SAMPLES, _SHARD_BYTES = 10_000, 10**9
_ENDINGS = {"jpeg": "jpg", "mpo": "jpg"}


def write_webdataset(rows: Rows, folder: Path) -> None:
    folder.mkdir()
    pending = enumerate(rows.read())
    waiting = next(pending, None)
    for shard in count():
        if waiting is None:
            return
        with tarfile.open(folder / f"{shard:05}.tar", "w") as archive:
            first = waiting[0]
            while waiting is not None and waiting[0] - first < _SHARD_SAMPLES and archive.offset < _SHARD_BYTES:
                number, row = waiting
                for ending, content in _members(rows, row):
                    member = tarfile.TarInfo(f"{number:09}.{ending}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
                waiting = next(pending, None)


def write_imagefolder(rows: Rows, folder: Path) -> None:
    """A picture with several texts is stored once."""
    (split := folder / "train").mkdir(parents=True)
    files: dict[object, str] = {}
    with text_file(split / "metadata.jsonl") as metadata:
        for row in rows.read():
            if (picture := row.sample.picture(rows.root)) not in files:
                ending, content = _picture(rows, row)
                files[picture] = name = f"{len(files) // _SHARD_SAMPLES:05}/{len(files):09}.{ending}"
                (split / name).parent.mkdir(exist_ok=True)
                (split / name).write_bytes(content)
            cells = [(_unreserved(name), cell) for name, cell in _other_cells(rows, row)]
            metadata.write(json_line([("file_name", files[picture]), *cells]))


def _members(rows: Rows, row: Row) -> Iterator[tuple[str, bytes]]:
    yield _picture(rows, row)
    if row.text:
        yield "txt", row.text.encode(errors="backslashreplace")
    yield "json", json_line(_other_cells(rows, row)).encode(errors="backslashreplace")


def _picture(rows: Rows, row: Row) -> tuple[str, bytes]:
    """The ending follows the content, by which the readers choose their decoder."""
    if (picture := row.sample.picture(rows.root)) is None:
        raise InputError(f"the row '{row.sample.id}' has no picture; set `format` to parquet, jsonl or csv")
    try:
        content = picture.read_bytes()
        with Image.open(io.BytesIO(content)) as image:
            kind = str(image.format).lower()
    except OSError as error:
        raise InputError(
            f"the picture of '{row.sample.id}' cannot be read ({error}); put it back, or drop that row by a decision"
        ) from error
    return _ENDINGS.get(kind, kind), content


def _other_cells(rows: Rows, row: Row) -> list[tuple[str, Any]]:
    return [(name, cell) for name, cell in zip(rows.columns, row.cells, strict=True) if not holds_bytes(cell)]


def _unreserved(name: str) -> str:
    """Hugging Face puts the picture into `image`, and takes any column of file names for more pictures."""
    return f"{name}_original" if name == "image" or name.endswith(("file_name", "file_names")) else name
