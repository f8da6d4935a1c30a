"""A view's unit vectors as int8, in a file beside its embeddings, so that a search reads a quarter as much."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from corregen.arrays import View, blocks
from corregen.io.storage import atomic
from corregen.numeric.scaling import directions
from corregen.rows.vectors import StoredVectors

_FEWEST_ROWS = 20_000
# So many rows as floats stay in the processor's cache.
_ROWS_IN_CACHE = 128


class CoarseIndex:
    """The file is written on first use. With few rows or a read-only cache, the embeddings themselves are searched."""

    def __init__(self, view: View, rows: np.ndarray) -> None:
        self.view = view
        self.rows = rows
        self._path: Path | None = None
        self._record = np.dtype([("scale", "<f4"), ("values", "i1", view.shape[1])])
        if isinstance(view, StoredVectors) and len(rows) >= _FEWEST_ROWS:
            name = hashlib.blake2b(view.keys[rows].tobytes(), digest_size=8).hexdigest()
            path = view.files[0].with_name(f"search-1-{name}.bytes")
            with suppress(OSError):
                if not path.exists() or path.stat().st_size != len(rows) * self._record.itemsize:
                    self._write(path)
                self._path = path

    def nearest(self, sought: np.ndarray, count: int | None = None) -> np.ndarray:
        """The rows by their cosine to a unit vector, best first."""
        costs = -self.cosines(sought)
        best = np.argpartition(costs, count)[:count] if count and count < len(costs) else np.arange(len(costs))
        return self.rows[best[costs[best].argsort(kind="stable")]]

    def cosines(self, sought: np.ndarray) -> np.ndarray:
        """The cosine of each of `rows` to a unit vector."""
        return np.concatenate(list(self._cosines_in_blocks(sought.astype(np.float32))))

    def _cosines_in_blocks(self, sought: np.ndarray) -> Iterator[np.ndarray]:
        if self._path is None:
            yield from (directions(self.view[block]) @ sought for block in blocks(self.rows))
            return
        records = np.empty(_ROWS_IN_CACHE, self._record)
        with self._path.open("rb", buffering=0) as file:
            while size := file.readinto(records.data):
                read = records[: size // self._record.itemsize]
                yield read["values"].astype(np.float32) @ sought * read["scale"]

    def _write(self, path: Path) -> None:
        with atomic(path) as partial, partial.open("wb") as file:
            for block in blocks(self.rows):
                vectors = directions(self.view[block])
                records = np.empty(len(block), self._record)
                records["scale"] = np.maximum(np.abs(vectors).max(1), 1e-12) / 127
                records["values"] = np.rint(vectors / records["scale"][:, None])
                file.write(records.data)
