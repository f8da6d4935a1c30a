"""Flickr8k's and Flickr30k's token files: lines of `name.jpg#0`, a tab and a caption, with no header."""

import re
from pathlib import Path

from extractors.errors import ExtractionError
from extractors.sources.file_formats.text import first_bytes, read_text
from extractors.sources.file_kinds import ending_of
from extractors.sources.records import Records
from extractors.sources.tables.base import Tabular
from extractors.sources.walking import folder_of_images
from extractors.sources.writing.cells import text_file
from extractors.sources.writing.chosen import NO_PLACE_FOR_ADDED_COLUMNS, Chosen

_LINE = re.compile(r"(?P<id>(?P<image>[^\t#]+\.(?:jpe?g|png)[^\t#]*)#\d+)(?:\t(?P<text>[^\t]*))?\t*", re.IGNORECASE)


class FlickrTokens(Tabular):
    kind = "table"
    formats = ("flickr",)
    endings = (".txt", ".token", ".tsv")

    def fits(self) -> bool:
        """The second line counts too, since someone may have added a header."""
        if ending_of(self.path) not in self.endings:
            return False
        start = first_bytes(self.path).decode(self.encoding, "replace")
        lines = [line for line in re.split("[\r\n]", start) if line.strip()]
        return any(map(_LINE.fullmatch, lines[:2]))

    def read_rows(self) -> Records:
        rows = []
        all_lines = read_text(self.path, self.encoding).split("\n")
        lines = [(number, line) for number, line in enumerate(all_lines, start=1) if line.strip()]
        for index, (number, line) in enumerate(lines):
            match = _LINE.fullmatch(line)
            is_header = index == 0 and "#" not in line
            if match:
                rows.append((number, [match["id"], match["image"], match["text"] or ""]))
            elif not is_header:
                raise ExtractionError(f"{self.path}, line {number}: expected `name.jpg#0`, a tab and a caption")
        folder = ""
        if not self.image_dir:
            folder = folder_of_images(self.root, [cells[1] for _, cells in rows]) or ""
        for _, cells in rows:
            cells[1] = folder + cells[1]
        notes = [f"the images are in {folder}"] if folder else []
        return Records(["id", "image", "text"], rows, [(self.path, len(rows))], notes=notes)

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        with text_file(to) as file:
            edits, _ = self.edits(chosen)
            for (_, cells), new in edits.applied(self.records.rows):
                name, _, text = cells
                if "text" in new:
                    # The format has no quotes, so a fixed text cannot keep a tab or a new line.
                    text = " ".join(new["text"].split())
                file.write(f"{name}\t{text}\n")
        return [NO_PLACE_FOR_ADDED_COLUMNS]
