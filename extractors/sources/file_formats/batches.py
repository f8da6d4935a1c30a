"""Parquet and Arrow files behind one interface: groups of rows, which are read in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from pyarrow import ipc, parquet

from extractors.sources.file_kinds import ARROW_ENDINGS, ending_of, head_of, not_what_it_is_named


class BatchFile(ABC):
    schema: pa.Schema

    @property
    @abstractmethod
    def group_sizes(self) -> list[tuple[int, int]]:
        """The rows and the bytes of each group."""

    @abstractmethod
    def batches(self, n_rows: int, group: int, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """One group in batches of at most `n_rows`."""

    def image_cells(self, n_rows: int, group: int, column: str) -> Iterator[pa.RecordBatch]:
        """A column of {bytes, path}. It may leave the bytes out where no cell lacks them."""
        return self.batches(n_rows, group, [column])

    @property
    def n_rows(self) -> int:
        return sum(n_rows for n_rows, _ in self.group_sizes)

    def column(self, name: str, n_rows: int) -> Iterator[pa.Array]:
        """A whole column in parts of at most `n_rows`."""
        for group in range(len(self.group_sizes)):
            for batch in self.batches(n_rows, group, [name]):
                yield batch.column(0)


class _Parquet(BatchFile):
    def __init__(self, file: parquet.ParquetFile) -> None:
        self._file = file
        self.schema = file.schema_arrow

    @cached_property
    def group_sizes(self) -> list[tuple[int, int]]:
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        return [(group.num_rows, group.total_byte_size) for group in groups]

    def batches(self, n_rows: int, group: int, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self._file.iter_batches(n_rows, [group], columns, use_threads=columns is None)

    def image_cells(self, n_rows: int, group: int, column: str) -> Iterator[pa.RecordBatch]:
        metadata = self._file.metadata.row_group(group)
        chunks = map(metadata.column, range(metadata.num_columns))
        statistics = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == f"{column}.bytes"), None)
        all_have_bytes = statistics is not None and statistics.has_null_count and statistics.null_count == 0
        return self.batches(n_rows, group, [f"{column}.path" if all_have_bytes else column])


class _Arrow(BatchFile):
    """Its record batches are the groups. The file is memory-mapped, so a batch costs nothing until it is used."""

    def __init__(self, file: pa.MemoryMappedFile, is_stream: bool) -> None:
        if is_stream:
            stream = ipc.open_stream(file)
            groups = list(stream)
            self.schema = stream.schema
            self._group = groups.__getitem__
            self._n_groups = len(groups)
        else:
            reader = ipc.open_file(file)
            self.schema = reader.schema
            self._group = reader.get_batch
            self._n_groups = reader.num_record_batches

    @cached_property
    def group_sizes(self) -> list[tuple[int, int]]:
        return [(len(group), group.nbytes) for group in map(self._group, range(self._n_groups))]

    def batches(self, n_rows: int, group: int, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        whole = self._group(group)
        if columns is not None:
            whole = whole.select(columns)
        return (whole.slice(start, n_rows) for start in range(0, len(whole), n_rows))


def is_arrow_stream(path: Path) -> bool:
    """Hugging Face writes Arrow's stream format. pandas and Polars write its file format, which is also Feather."""
    return not head_of(path).startswith(b"ARROW1")


@contextmanager
def opened_batches(path: Path) -> Iterator[BatchFile]:
    is_arrow = ending_of(path) in ARROW_ENDINGS
    try:
        if is_arrow:
            is_stream = is_arrow_stream(path)
            with pa.memory_map(str(path)) as mapped:
                yield _Arrow(mapped, is_stream)
        else:
            # With a buffer, a row group is not read whole before its first batch.
            with parquet.ParquetFile(path, buffer_size=2**22, pre_buffer=False) as file:
                yield _Parquet(file)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise not_what_it_is_named(path, "an Arrow file" if is_arrow else "a Parquet file", error) from error
