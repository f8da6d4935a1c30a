"""Write rows that came in another format with their pictures: as WebDataset shards, or as a folder with side files.

A picture's bytes are copied as they are. Files are numbered, since an id need not be a safe name for one.
"""

import io
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from corregen.curate.exporting.tables import Row, Rows, lost_names
from corregen.errors import InputError
from extractors.images import format_of
from extractors.sources.writing.cells import as_json, bytes_in, json_line

SHARD_SAMPLES, _SHARD_BYTES = 10_000, 10**9
_ENDINGS = {"jpeg": "jpg", "mpo": "jpg", "heif": "heic", "jpeg2000": "jp2"}
# WebDataset's readers decode these.
_DECODED = ("jpg", "png", "webp", "bmp", "gif", "tiff")


def write_webdataset(rows: Rows, to: Path) -> list[str]:
    """`to` is a folder for shards, or else one tar file."""
    endings = {picture_of(rows, row)[0] for row in rows.read()}
    # Readers ask for the picture by one key, and tell its format from its content.
    key = next(iter(endings)) if len(endings) == 1 and endings <= set(_DECODED) else "jpg"
    shards: dict[str | None, tarfile.TarFile] = {}
    n_shards, n_samples = Counter[str | None](), Counter[str | None]()
    with ExitStack() as stack:
        for number, row in enumerate(rows.read()):
            split, shard = row.split, shards.get(row.split)
            if not shard or (to.is_dir() and (n_samples[split] >= SHARD_SAMPLES or shard.offset >= _SHARD_BYTES)):
                if shard:
                    shard.close()
                path = to / f"{split + '-' if split else ''}{n_shards[split]:05}.tar" if to.is_dir() else to
                shards[split] = shard = stack.enter_context(tarfile.open(path, "w"))
                n_shards[split], n_samples[split] = n_shards[split] + 1, 0
            n_samples[split] += 1
            for ending, content in [(key, picture_of(rows, row)[1]), *_side_files(rows, row)]:
                member = tarfile.TarInfo(f"{number:09}.{ending}")
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))
    mixed = f"The pictures are in {', '.join(sorted(endings))}. All are named .jpg, so that one key finds them."
    return [mixed] * (endings != {key}) + lost_names(rows)


def write_folder(rows: Rows, folder: Path) -> list[str]:
    for number, row in enumerate(rows.read()):
        (place := folder / (row.split or "") / f"{number // SHARD_SAMPLES:05}").mkdir(parents=True, exist_ok=True)
        for ending, content in [picture_of(rows, row), *_side_files(rows, row)]:
            (place / f"{number:09}.{ending}").write_bytes(content)
    return lost_names(rows)


def picture_of(rows: Rows, row: Row) -> tuple[str, bytes]:
    """Its ending, by its content, and its bytes."""
    if (picture := row.sample.picture(rows.root)) is None:
        raise InputError(f"the row '{row.sample.id}' has no picture; export to a .parquet, .jsonl or .csv file")
    try:
        if ending := _ending(content := picture.read_bytes()):
            return ending, content
        problem = "it is in no known format"
    except OSError as error:
        problem = str(error)
    raise InputError(
        f"the picture of '{row.sample.id}' cannot be read ({problem}); put it back, or drop that row by a decision"
    )


def _side_files(rows: Rows, row: Row) -> Iterator[tuple[str, bytes]]:
    """The text, a file for each further column of bytes, and the other columns as JSON."""
    if rows.text_column:
        yield "txt", row.text.encode(errors="backslashreplace")
    cells = {name: cell for name, cell in rows.record(row).items() if name != rows.image_bytes_column}
    for name in list(cells):
        if (content := bytes_in(cells[name])) is not None:
            del cells[name]
            stem, ending = re.sub(r"[^\w.-]", "_", name), _ending(content) or "bin"
            yield stem if "." in stem or stem == "npy" else f"{stem}.{ending}", content
    yield "json", json_line(as_json(cells)).encode(errors="backslashreplace")


def _ending(content: bytes) -> str | None:
    name = format_of(content)
    return name and _ENDINGS.get(name, name)
