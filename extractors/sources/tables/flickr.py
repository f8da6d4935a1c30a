"""Flickr8k's and Flickr30k's token files: lines of `name.jpg#0`, a tab and a caption, with no header."""

import re
from pathlib import Path

from extractors.errors import ExtractionError
from extractors.sources.folders import folder_of_pictures
from extractors.sources.records import Records, read_text
from extractors.sources.tables.base import Tabular
from extractors.sources.writing.cells import text_file
from extractors.sources.writing.chosen import NO_PLACE_FOR_OURS, Chosen

_LINE = re.compile(r"(?P<id>(?P<image>[^\t#]+\.(?:jpe?g|png)[^\t#]*)#\d+)(?:\t(?P<text>[^\t]*))?\t*", re.IGNORECASE)


class FlickrTokens(Tabular):
    kind = "table"
    formats = ("flickr",)
    endings = (".txt", ".token", ".tsv")

    def fits(self) -> bool:
        """Someone may have added a header."""
        if self.path.suffix.lower() not in self.endings:
            return False
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            lines = [line for line in file.read(10_000).split("\n") if line.strip()]
        return any(map(_LINE.fullmatch, lines[:2]))

    def read_rows(self) -> Records:
        rows = []
        lines = [pair for pair in enumerate(read_text(self.path, self.encoding).split("\n"), 1) if pair[1].strip()]
        for number, line in lines:
            if row := _LINE.fullmatch(line):
                rows.append((number, [row["id"], row["image"], row["text"] or ""]))
            elif number != lines[0][0] or "#" in line:
                raise ExtractionError(f"{self.path}, line {number}: expected `name.jpg#0`, a tab and a caption")
        folder = "" if self.image_dir else folder_of_pictures(self.root, [cells[1] for _, cells in rows]) or ""
        for _, cells in rows:
            cells[1] = folder + cells[1]
        notes = [f"the images are in {folder}"] if folder else []
        return Records(["id", "image", "text"], rows, [(self.path, len(rows))], notes=notes)

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        with text_file(to) as file:
            for (_, (name, _, text)), new in self.edits(chosen)[0].applied(self.records.rows):
                # The format has no quotes, so a fixed text cannot keep a tab or a new line.
                file.write(f"{name}\t{' '.join(new['text'].split()) if 'text' in new else text}\n")
        return [NO_PLACE_FOR_OURS]
