"""Images that lie inside another file."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from extractors.sources.writing.cells import bytes_in

_ROW_GROUP_LOCK = threading.Lock()
IMAGES_AT_ONCE = 64


class Member(NamedTuple):
    """A file inside a tar file."""

    archive: Path
    offset: int
    size: int

    def read_bytes(self) -> bytes:
        with self.archive.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


class Cell(NamedTuple):
    """An image inside a Parquet or Arrow file."""

    table: Path
    group: int
    row: int
    column: str

    def read_bytes(self) -> bytes:
        """Empty if the cell is. The last two row groups are kept, so read images in the order of their rows."""
        stat = self.table.stat()
        stamp = (stat.st_size, stat.st_ctime_ns)  # in the cache's key, so that a changed file is read again
        with _ROW_GROUP_LOCK:
            cell = _row_group(self.table, stamp, self.group, self.column)[self.row].as_py()
        return bytes_in(cell) or b""


Stored = Member | Cell


@lru_cache(maxsize=2)
def _row_group(path: Path, _stamp: tuple[int, int], group: int, column: str) -> Any:
    import pyarrow  # slow to import

    from extractors.sources.file_formats.batches import opened_batches

    with opened_batches(path) as file:
        # In parts, since one array holds under 2 GiB.
        batches = file.batches(IMAGES_AT_ONCE, group, [column])
        return pyarrow.chunked_array([batch.column(0) for batch in batches])
