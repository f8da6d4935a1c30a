"""One file with a sample in each row: an image, a text, and perhaps an id, a label and vectors."""

from extractors.sources.formulas import is_defused, restored
from extractors.sources.records import Records
from extractors.sources.tables.base import Tabular


class Table(Tabular):
    kind = "table"
    endings = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet")

    def read_rows(self) -> Records:
        records = self.read_file(self.path)
        if self.path.suffix == ".csv" and is_defused(self.path):
            for cells in (records.columns, *(cells for _, cells in records.rows)):
                cells[:] = map(restored, cells)
        return records
