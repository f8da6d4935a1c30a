"""From a table's rows to its samples. A row with a list of captions gives a sample for each."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import Argument, ExtractionError, Message
from extractors.sources.packed import Packed, first_repeat
from extractors.sources.records import Embedded, Records, as_text, column_key
from extractors.sources.sample import Sample
from extractors.sources.tables import captions
from extractors.sources.tables.image_cells import images_in, paths_in
from extractors.sources.tables.image_paths import FindImage, as_on_disk

# Lists under these names are the parts of one text, however long their items are.
_LISTS_OF_PARTS = ("ingredients", "instructions", "steps", "tags", "keywords", "tokens", "words")
_LISTS_OF_CAPTIONS = ("caption", "captions", "sentences")
_NESTED_RECORD = "its cell holds a nested record, not a text"
_ID_ADVICE = Message("correct it, or set ", Argument("id_column"), " to another column, such as the images'")


class TextColumn(NamedTuple):
    is_printed: bool = False
    """Whether the column's lists are written out as text."""
    has_captions: bool = False
    """Whether each item of a list is a text of its own."""
    note: str = ""

    @classmethod
    def of(cls, records: Records, position: int | None) -> "TextColumn":
        if position is None:
            return cls()
        raw_cells = records.spread_cells(position)
        parsed_cells = list(map(captions.parsed, raw_cells))
        n_printed = sum(parsed is not raw for parsed, raw in zip(parsed_cells, raw_cells, strict=True))
        is_printed = 2 * n_printed > len(raw_cells)
        lists = [cell for cell in (parsed_cells if is_printed else raw_cells) if isinstance(cell, list)]
        if any(map(captions.is_chat, lists)):
            return cls(is_printed, note=", the answers")
        items = [text for cell in lists for text in captions.texts_in(cell) or ()]
        # Tags and ingredients run to a word or two.
        n_sentences = sum(captions.is_prose(text) and len(text.split()) != 2 for text in items)
        name = column_key(records.columns[position])
        are_parts = name in _LISTS_OF_PARTS or 2 * n_sentences <= len(items)
        if lists and are_parts and name not in _LISTS_OF_CAPTIONS:
            return cls(is_printed, note=", each list joined into one text")
        # A rare list may lie between the cells that were looked at.
        if lists or any(isinstance(cells[position], list) for _, cells in records.rows):
            return cls(is_printed, has_captions=True, note=", a pair for each caption in a list")
        return cls()

    def texts(self, cell: Any) -> list[tuple[str, str | None]]:
        """For each of the row's samples, the suffix of its id and its text. The text is None if the cell holds none."""
        if isinstance(cell, str) and not self.is_printed:
            return [("", as_text(cell))]
        cell = captions.parsed(cell)
        texts = captions.texts_in(cell)
        if texts and self.has_captions and isinstance(cell, list) and not captions.is_chat(cell):
            return [(f"#{number}", text) for number, text in enumerate(texts)]
        return [("", None if texts is None else ", ".join(texts))]


class ViewColumn(NamedTuple):
    """A column that a view reads besides the row's image and text. A list of texts in it is one text."""

    records: Records
    name: str
    position: int
    text_column: TextColumn | None
    """None if it holds files."""

    @classmethod
    def of(cls, records: Records, name: str, position: int, kind: str) -> "ViewColumn":
        text_column = TextColumn.of(records, position)._replace(has_captions=False) if kind == "text" else None
        return cls(records, name, position, text_column)

    def sample(self, sample_id: str, index: int, root: Path, prefix: str) -> Sample:
        cell = self.records.rows[index][1][self.position]
        if self.text_column is not None:
            ((_, text),) = self.text_column.texts(cell)
            return Sample(sample_id, text=text, text_fault=_NESTED_RECORD if text is None else None)
        name, stored = _image_in(cell, self.records, index, root)
        if name and not stored:
            name = name.removeprefix(prefix)
            name = as_on_disk(root, name) or _as_one_path(name, self.records, index)
        return Sample(sample_id, name or None, stored=stored)


def samples_of(
    records: Records, positions: dict[str, int], column: TextColumn, root: Path, prefix: str, find_image: FindImage
) -> Iterator[tuple[int, Sample]]:
    """Yield each sample with the index of its row. `prefix` is taken off the images' paths."""
    id_at = positions.get("id")
    image_at = positions.get("image")
    text_at = positions.get("text")
    label_at = positions.get("label")
    row_ids = Packed[str]()
    uses: Counter[str] = Counter()
    for index, (_, cells) in enumerate(records.rows):
        image_cell = None if image_at is None else cells[image_at]
        image, stored = _image_in(image_cell, records, index, root)
        if id_at is not None:
            row_id = as_text(cells[id_at])
            if not row_id:
                raise ExtractionError(f"{records.where(index)}: the id is empty", advice=_ID_ADVICE)
        elif image:
            # The image's path serves, since it stays the same when rows are added.
            uses[image] += 1
            mark = "@" if column.has_captions else "#"  # captions are numbered with #
            row_id = image if uses[image] == 1 else f"{image}{mark}{uses[image]}"
        else:
            row_id = records.name_of(index)
        row_ids.append(row_id)
        label = None if label_at is None else as_text(cells[label_at]) or None
        if image and not stored:
            image = image.removeprefix(prefix)
            image = find_image(root, image) or _as_one_path(image, records, index)
        texts = [("", None)] if text_at is None else column.texts(cells[text_at])
        for suffix, text in texts:
            fault = _NESTED_RECORD if text is None and text_at is not None else None
            yield index, Sample(row_id + suffix, image or None, text, label=label, stored=stored, text_fault=fault)
    repeat = first_repeat(row_ids)
    if repeat:
        raise ExtractionError(f"{records.where(*repeat)}: the id '{row_ids[repeat[0]]}' is repeated", advice=_ID_ADVICE)


def _image_in(cell: Any, records: Records, index: int, root: Path) -> tuple[str, tuple[str, int, int, str] | None]:
    """The image's name, and its place in a Parquet file if it is embedded."""
    images = images_in(cell)
    if len(images) > 1:
        raise _several_images(len(images), records, index)
    cell = images[0] if images else None
    if isinstance(cell, Embedded):
        file = cell.file.relative_to(root) if cell.file.is_relative_to(root) else cell.file.absolute()
        return cell.name or records.name_of(index), (str(file), cell.group, cell.row, cell.column)
    return as_text(cell).replace("\\", "/"), None


def _as_one_path(image: str, records: Records, index: int) -> str:
    """A path that leads to no file may be a list of several."""
    if len(paths_in(image)) > 1:
        raise _several_images(len(paths_in(image)), records, index)
    return image


def _several_images(count: int, records: Records, index: int) -> ExtractionError:
    return ExtractionError(
        f"{records.where(index)}: it lists {count} images",
        advice=(
            "give each image a row of its own, or put the main one in a column of its own and name that in ",
            Argument("image_column"),
        ),
    )
