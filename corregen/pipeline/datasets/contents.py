"""What a view's extractor is to read for each sample, and the key under which its embedding is kept."""

import io
import mmap
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from corregen.io.digests import content_digest, digest
from extractors.errors import BeyondLimitError, ExtractionError, UnreadableError, unreadable_file
from extractors.images import FAINT, read_with_size
from extractors.measures import MEASURES, measure
from extractors.sources.base import Source
from extractors.sources.sample import Sample
from extractors.sources.stored import Cell, Stored
from extractors.texts import read_text_file, usable_text

MAX_FILE_BYTES = 2**31
_SIDE_TO_MEASURE = 512
# An image is clearer than it was if its contrast has grown by this factor, and by this much more.
_CLEARER_FACTOR = 1.5
_CLEARER_MARGIN = 8


def text_key(text: str) -> str:
    """The same whether the text stood in a file or in a table's cell."""
    return digest(text.strip(string.whitespace))


def as_numbers(keys: Sequence[str]) -> np.ndarray:
    return np.array([int(key, 16) for key in keys], np.uint64)


def check_size(file: Path | Stored, kind: str) -> None:
    n_bytes = file.stat().st_size if isinstance(file, Path) else getattr(file, "size", 0)
    if n_bytes > MAX_FILE_BYTES:
        raise BeyondLimitError(f"{kind} file has over {MAX_FILE_BYTES:,} bytes")


def _shared_zeros(length: int, dtype: np.dtype) -> np.ndarray:
    """What a forked worker writes into this array, its parent sees."""
    return np.frombuffer(mmap.mmap(-1, max(length * dtype.itemsize, 1)), dtype, length)


class Contents:
    """By row. Every row has either a key and an item, or a fault."""

    def __init__(self, kind: str, source: Source, samples: Sequence[Sample], column: str | None = None) -> None:
        """`column` is the one that the view names, if any."""
        self.kind = kind
        self.source = source
        self.samples = [sample.in_column(column) for sample in samples] if column else samples
        self.keys: dict[int, str] = {}
        self.items: dict[int, Any] = {}
        self.faults: dict[int, str] = {}
        self._has_changed = _shared_zeros(len(samples), np.dtype(bool))
        self.measures = _shared_zeros(len(samples) if kind == "image" else 0, MEASURES)
        """Of the images that have been loaded."""
        for row in range(len(samples)):
            try:
                self.keys[row], self.items[row] = self._text(row) if kind == "text" else self._file(row)
            except UnreadableError as error:
                self.faults[row] = str(error)

    @property
    def changed(self) -> list[str]:
        """Files that no longer hold what the run began with."""
        files = map(self._file_of, np.flatnonzero(self._has_changed).tolist())
        return [str(file[0] if isinstance(file, tuple) else file) for file in files]

    @property
    def suits_workers(self) -> bool:
        """Each worker process would hold its own copy of a Parquet file's row groups."""
        return self.kind == "text" or not any(isinstance(self._file_of(row), Cell) for row in self.items)

    def load(self, item: Any, least_side: int | None = _SIDE_TO_MEASURE) -> Any:
        """What an extractor's `prepare` takes."""
        if self.kind == "text":
            return item
        sample = self.samples[item]
        if self.kind == "file":
            return self._checked(item, sample.image_digest)
        try:
            image, size = read_with_size(self._checked(item, sample.image_digest), least_side)
            self.measures[item] = measure(image, size)
        except MemoryError:
            raise ExtractionError(f"out of memory while decoding {sample.image}; scale that image down") from None
        return image

    def fault_of(self, row: int) -> str | None:
        """Found without the extractor."""
        try:
            (usable_text if self.kind == "text" else self.load)(self.items[row])
        except UnreadableError as error:
            return str(error)
        return None

    def look_otherwise(self, rows: np.ndarray, cached: np.ndarray) -> np.ndarray:
        """Which cached embeddings are of a faint image that is now decoded properly. `cached` are their measures."""
        is_different = np.zeros(len(rows), bool)
        if self.kind != "image":
            return is_different
        for place in np.flatnonzero((cached["width"] > 0) & (cached["contrast"] <= FAINT)):
            row = int(rows[place])
            if self.fault_of(row) is None:
                least_contrast = _CLEARER_FACTOR * int(cached["contrast"][place]) + _CLEARER_MARGIN
                is_different[place] = self.measures["contrast"][row] > least_contrast
        return is_different

    def _file(self, row: int) -> tuple[str, int]:
        sample = self.samples[row]
        if sample.image_digest is None:
            raise self._absence(sample.image_file(self.source.root))
        return sample.image_digest, row

    def _text(self, row: int) -> tuple[str, str]:
        sample = self.samples[row]
        text = sample.text
        if sample.text_fault:
            raise UnreadableError(sample.text_fault)
        if sample.text_file:
            path = self.source.root / sample.text_file
            if sample.text_digest is None:
                raise self._absence(path)
            text = read_text_file(self._checked(row, sample.text_digest), self.source.encoding)
        elif not text:
            raise self._absence(None)
        return text_key(text), text

    def _absence(self, file: Path | Stored | None) -> UnreadableError:
        if not isinstance(file, Path):
            return UnreadableError(f"has no {self.kind}")
        try:
            file.open("rb").close()
        except OSError as error:
            return unreadable_file(self.kind, error)
        except ValueError:  # a name that no file can have
            pass
        # If it has arrived since, the next run finds it.
        return unreadable_file(self.kind, FileNotFoundError())

    def _file_of(self, row: int) -> Path | Stored | None:
        sample = self.samples[row]
        if self.kind != "text":
            return sample.image_file(self.source.root)
        return self.source.root / sample.text_file if sample.text_file else None

    def _checked(self, row: int, expected: str | None) -> io.BytesIO:
        """The very bytes that have the digest, so that no embedding is kept under the key of other content."""
        file = self._file_of(row)
        assert file is not None
        try:
            check_size(file, self.kind)
            content = file.read_bytes()
            if content_digest(content) == expected:
                return io.BytesIO(content)
        except (OSError, LookupError):  # a row group may have gone
            pass
        self._has_changed[row] = True
        raise UnreadableError(f"{self.kind} file changed during the run")
