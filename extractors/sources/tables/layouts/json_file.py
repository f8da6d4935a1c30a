"""One JSON document: COCO's captions, Karpathy's splits, a list of rows, or captions by the images' names."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import ExtractionError
from extractors.sources.file_formats.json_lines import read_json_lines, write_json_lines
from extractors.sources.file_formats.text import read_text
from extractors.sources.file_kinds import ending_of
from extractors.sources.records import Records, check_depth, column_key, from_objects, is_image_name
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.captions import with_text
from extractors.sources.tables.columns import USUAL_NAMES
from extractors.sources.tables.layouts.arrow_folder import INFO_FILE, SPLITS_FILE, STATE_FILE
from extractors.sources.walking import folder_of_images
from extractors.sources.writing.cells import write_json
from extractors.sources.writing.chosen import NO_PLACE_FOR_ADDED_COLUMNS, Chosen, Edits, records_of

_Row = dict[str, Any]
# The columns that these layouts are read by. Their other fields are carried along.
_COLUMNS = {"coco": ("id", "image", "text", "image_id"), "karpathy": ("image", "caption", "split")}
_NAMES = {"coco": "COCO's layout", "karpathy": "Karpathy's layout"}


class JsonFile(Tabular):
    kind = "table"
    endings = (".json",)
    _layout: str
    """The file's format, once it is read."""
    _other_keys: list[str]
    """The document's keys beside the rows, once it is read."""

    def fits(self) -> bool:
        return ending_of(self.path) in self.endings

    def read_rows(self) -> Records:
        if self.path.name in (SPLITS_FILE, STATE_FILE, INFO_FILE) and any(self.folder.rglob("*.arrow")):
            raise ExtractionError(
                f"{self.path} only describes a data set that was saved in Arrow files",
                advice=f"give its folder, {self.folder}, as the input",
            )
        document = self._document()
        if document is None:
            self._layout = "jsonl"
            self._other_keys = []
            return read_json_lines(self.path, self.encoding)
        try:
            layout, keys, rows = _rows(document)
        except (KeyError, TypeError) as error:
            problem = f"a record has no {error}" if isinstance(error, KeyError) else error
            raise ExtractionError(
                f"{self.path} is not COCO's captions, a Karpathy split or a list of rows ({problem})",
                advice='save it as [{"image": ..., "text": ...}, ...]',
            ) from error
        except ValueError as error:
            raise ExtractionError(f"{self.path}: {error}") from None
        self._layout = layout
        self._other_keys = [key for key in document if key not in keys] if keys else []
        notes = []
        if layout in _NAMES:
            notes.append(_NAMES[layout])
        # These files name their images without the folder, which each release calls something else.
        if layout in _NAMES and not self.image_dir:
            folder = folder_of_images(self.root, [row["image"] for row in rows if row["image"]])
            if folder:
                rows = [row | {"image": row["image"] and folder + row["image"]} for row in rows]
                notes.append(f"the images are in {folder}")
        records = from_objects(self.path, list(enumerate(rows, start=1)), notes, unit="row")
        if layout in _COLUMNS:
            records.carried = [name for name in records.columns if name not in _COLUMNS[layout]]
        if layout == "karpathy":
            records.per_caption = [name for name in records.carried if name.startswith("sentence_")]
        return records

    @cached_property
    def formats(self) -> Sequence[str]:
        return [self._layout] if self.records else []

    @property
    def beside_rows(self) -> list[str]:
        return [f"the document's '{key}'" for key in self._other_keys] if self.records else []

    def cell_numbers(self, column: str) -> np.ndarray:
        """In COCO's layout, the captions of an image share its fields."""
        if self.formats != ["coco"] or not _image_field_of_coco(self._document(), column):
            return super().cell_numbers(column)
        image_at = self.records.columns.index("image_id")
        numbers: dict[Any, int] = {}
        return np.array([numbers.setdefault(cells[image_at], len(numbers)) for _, cells in self.records.rows])

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        edits, notes = self.edits(chosen)
        (layout,) = self.formats
        document = self._document()
        if document is None:
            write_json_lines(self.path, self.encoding, edits, to)
            return notes
        if layout == "coco":
            document |= _chosen_of_coco(document, edits)
            notes += _note_on_other_lists(document, ["images", "annotations", "info", "licenses", "categories"], edits)
        elif layout == "karpathy":
            document["images"] = list(_chosen_of_karpathy(document["images"], chosen))
            notes = _note_on_other_lists(document, ["images"], edits)
        elif _is_rows(document):
            document = [row | new for row, new in edits.applied(document)]
        elif keys := _rows(document)[1]:
            (key,) = keys
            document[key] = [row | new for row, new in edits.applied(document[key])]
            notes += _note_on_other_lists(document, keys, edits)
        else:  # captions or records by the images' names
            if not all(isinstance(value, dict) for value in document.values()):
                notes.append(NO_PLACE_FOR_ADDED_COLUMNS)
            document = {
                name: value | new if isinstance(value, dict) else new.get("text", value)
                for (name, value), new in edits.applied(document.items())
            }
        write_json(to, document)
        return notes

    def _document(self) -> Any:
        """The parsed file, or None if it is JSON Lines, to which Hugging Face and pandas give this ending too."""
        try:
            document = json.loads(read_text(self.path, self.encoding), object_pairs_hook=_without_conflicts)
            return check_depth(document) or []
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":
                return None
            raise ExtractionError(f"{self.path}, line {error.lineno}: not valid JSON ({error.msg})") from error
        except ExtractionError:
            raise
        except (ValueError, RecursionError) as error:
            raise ExtractionError(f"{self.path} cannot be read as JSON ({error})") from error


def _without_conflicts(pairs: list[tuple[str, Any]]) -> _Row:
    """Refuse an object that gives a key two values, of which JSON's readers keep only the last."""
    record = dict(pairs)
    if len(record) < len(pairs):
        conflicts = [key for key, value in pairs if value != record[key]]
        if conflicts:
            raise ValueError(f"an object has the key '{conflicts[0]}' twice; give it once, with a list of its values")
    return record


def _rows(document: Any) -> tuple[str, list[str], list[_Row]]:
    """The document's format, the keys under which its rows are, and the rows."""
    if _is_rows(document):
        return "json", [], document
    if not isinstance(document, dict):
        raise TypeError("it holds no objects")
    if _is_rows(document.get("annotations")) and _is_rows(document.get("images")):
        return "coco", ["images", "annotations"], list(_coco(document["images"], document["annotations"]))
    if _is_rows(document.get("images")) and all("sentences" in image for image in document["images"]):
        return "karpathy", ["images"], list(map(_karpathy, document["images"]))
    if _is_by_column(document):
        raise ValueError('it lists its cells by column, as pandas does by default; save it with orient="records"')
    if _is_by_name(document):
        return "json", [], [_named_row(name, value) for name, value in document.items()]
    keys = [key for key, value in document.items() if value and _is_rows(value)]
    if len(keys) != 1:
        raise TypeError(f"it holds {len(keys)} lists of rows, and its keys are {', '.join(islice(document, 10))}")
    return "json", keys, document[keys[0]]


def _is_by_column(document: _Row) -> bool:
    columns = list(document.values())
    return bool(columns) and all(
        isinstance(cells, dict) and cells and all(map(str.isdecimal, cells)) for cells in columns
    )


def _is_by_name(document: _Row) -> bool:
    """Whether it maps each image's name, which may lack its ending, or each id, to a caption or a record."""
    values = list(document.values())
    if not values:
        return False
    if all(map(is_image_name, document)):
        return True
    if all(isinstance(value, list) for value in values):
        captions = [item for value in values for item in value]
        # Lists of paths beside lists of texts are columns.
        return all(isinstance(item, str) and not is_image_name(item) for item in captions)
    return all(isinstance(value, dict) for value in values) or all(isinstance(value, str) for value in values)


def _named_row(name: str, value: Any) -> _Row:
    if not isinstance(value, dict):
        return {"image": name, "text": value}
    has_image = any(column_key(key) in USUAL_NAMES["image"] for key in value)
    return {"key" if has_image and not is_image_name(name) else "image": name} | value


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _coco(images: list[_Row], annotations: list[_Row]) -> Iterator[_Row]:
    """An image without a caption, and a caption without an image, get a row, so that they show among the skipped."""
    by_id = {image["id"]: image for image in images}
    for image in images:
        last_name = by_id[image["id"]]["file_name"]
        if last_name != image["file_name"]:
            raise ValueError(
                f"{image['file_name']} and {last_name} have the same id, {image['id']!r}; give each its own"
            )
    for annotation in annotations:
        image = by_id.get(annotation["image_id"], {})
        row = {
            "id": annotation["id"],
            "image": _path(image.get("file_name")) or None,
            "text": annotation["caption"],
            "image_id": annotation["image_id"],
        }
        row |= _other_fields(annotation, ("id", "caption", "image_id"), row, "annotation")
        row |= _other_fields(image, ("id", "file_name"), row, "image")
        yield row
    described = {row["image_id"] for row in annotations}
    for key, image in by_id.items():
        if key not in described:
            yield {"id": _path(image["file_name"]), "image": _path(image["file_name"]), "image_id": key}


def _note_on_other_lists(document: dict[str, Any], known: list[str], edits: Edits) -> list[str]:
    """Warn of other parts of the document, which may be indexed by row, as a list of the test rows is."""
    whole = [key for key, value in document.items() if key not in known and isinstance(value, list | dict) and value]
    if not whole or edits.stays.all():
        return []
    return [f"Left whole, so any rows that they speak of are still those of the input: {', '.join(whole)}."]


def _chosen_of_coco(document: _Row, edits: Edits) -> _Row:
    changed = {name for cells in edits.cells.values() for name in cells}
    image_fields = {name: key for name in changed if (key := _image_field_of_coco(document, name))}
    annotation_fields = {"text": "caption", "annotation_text": "text", "annotation_image": "image"}
    annotations = []
    new_of_images: dict[Any, _Row] = {}
    for row, new in edits.applied(document["annotations"]):
        for name in new.keys() & image_fields.keys():
            new_of_images.setdefault(row["image_id"], {})[image_fields[name]] = new.pop(name)
        annotations.append(row | {annotation_fields.get(name, name): cell for name, cell in new.items()})
    described = {row["image_id"] for row in document["annotations"]}
    uncaptioned = dict.fromkeys(image["id"] for image in document["images"] if image["id"] not in described)
    uncaptioned_stays = edits.stays[len(document["annotations"]) :]  # their rows follow the annotations'
    kept = {row["image_id"] for row in annotations}
    kept |= {key for key, stays in zip(uncaptioned, uncaptioned_stays, strict=True) if stays}
    images = [image | new_of_images.get(image["id"], {}) for image in document["images"] if image["id"] in kept]
    return {"images": images, "annotations": annotations}


def _image_field_of_coco(document: _Row, column: str) -> str | None:
    """The images' field that a column was read from. None if it is the annotations'."""
    if column == "text" or any(column in annotation for annotation in document["annotations"]):
        return None
    fields = {key for image in document["images"] for key in image}
    return next((key for key in (column, column.removeprefix("image_")) if key in fields), None)


def _karpathy(image: _Row) -> _Row:
    name = _path(image.get("filepath"), image["filename"])
    sentences = image["sentences"]
    row = {"image": name, "caption": [sentence["raw"] for sentence in sentences], "split": image.get("split")}
    row |= _other_fields(image, ("filepath", "filename", "sentences", "sentids", "split"), row, "image")
    fields = dict.fromkeys(key for sentence in sentences for key in sentence if key not in ("raw", "imgid"))
    return row | {f"sentence_{key}": [sentence.get(key) for sentence in sentences] for key in fields}


def _chosen_of_karpathy(images: list[_Row], chosen: Chosen) -> Iterator[_Row]:
    """Our columns go into the sentences, but a new split is the image's."""
    added_by_position = enumerate(records_of(chosen.added))
    for image in images:
        sentences = image["sentences"]
        samples = islice(added_by_position, len(sentences) or 1)  # an image without sentences is one sample
        kept = [(index, position, added) for index, (position, added) in enumerate(samples) if chosen.stays[position]]
        if not kept:
            continue
        splits = [added.pop("corregen_split", added.pop("split", None)) for *_, added in kept]
        new = {"split": splits[0]} if splits[0] else {}
        if sentences:
            new["sentences"] = []
            for index, position, added in kept:
                sentence = sentences[index]
                if position in chosen.texts:
                    sentence = with_text(sentence, chosen.texts[position])
                for column, value in chosen.values.get(position, {}).items():
                    if column in image or not column.startswith("sentence_"):
                        new[column if column in image else column.removeprefix("image_")] = value
                    else:
                        sentence = sentence | {column.removeprefix("sentence_"): value}
                new["sentences"].append(sentence | added)
            if len(image.get("sentids", ())) == len(sentences):
                new["sentids"] = [image["sentids"][index] for index, *_ in kept]
        yield image | new


def _other_fields(record: _Row, read: Sequence[str], taken: _Row, prefix: str) -> _Row:
    """The record's fields that are not `read`. One whose name is `taken` gets the prefix."""
    return {f"{prefix}_{key}" if key in taken else key: value for key, value in record.items() if key not in read}


def _path(*steps: str | None) -> str:
    return "/".join(filter(None, steps))
