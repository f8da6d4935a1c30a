"""One file with a sample in each row: an image, a text, and perhaps an id, a label and vectors."""

from collections.abc import Sequence
from pathlib import Path

from extractors.sources.file_formats.by_ending import format_name
from extractors.sources.file_kinds import COLUMNAR_ENDINGS, DELIMITED_ENDINGS, JSON_LINES_ENDINGS
from extractors.sources.formulas import is_escaped, restored
from extractors.sources.packed import Packed
from extractors.sources.records import Records
from extractors.sources.tables.base import Tabular
from extractors.sources.writing.chosen import Chosen


class Table(Tabular):
    kind = "table"
    endings = (*DELIMITED_ENDINGS, *JSON_LINES_ENDINGS, *COLUMNAR_ENDINGS, ".xlsx")

    def read_rows(self) -> Records:
        records = self.read_file(self.path)
        if self.path.suffix == ".csv" and is_escaped(self.path):
            records.columns = list(map(restored, records.columns))
            records.rows = Packed((line, list(map(restored, cells))) for line, cells in records.rows)
        return records

    @property
    def formats(self) -> Sequence[str]:
        name = format_name(self.path)
        return {"csv": ["csv", "tsv"], "tsv": ["tsv", "csv"]}.get(name, [name])

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        edits, notes = self.edits(chosen)
        return notes + self.write_file(self.path, edits, to)
