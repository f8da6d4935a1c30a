"""One JSON document: COCO's captions, Karpathy's splits, a list of rows, or captions by the images' names."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.folders import folder_of_pictures
from extractors.sources.records import (
    Records,
    check_depth,
    from_objects,
    is_image_name,
    json_lines,
    read_text,
    write_json_lines,
)
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.captions import with_text
from extractors.sources.writing.chosen import NO_PLACE_FOR_OURS, Chosen, Edits, records_of

_Row = dict[str, Any]
# The columns that these layouts are read by. Their other fields are carried along.
_COLUMNS = {"coco": ("id", "image", "text", "image_id"), "karpathy": ("image", "caption", "split")}
_NAMES = {"coco": "COCO's layout", "karpathy": "Karpathy's layout"}


class JsonFile(Tabular):
    kind = "table"
    endings = (".json",)
    _shape: tuple[str, list[str]]
    """Once it is read: its format, and the document's keys beside the rows."""

    def fits(self) -> bool:
        return self.path.suffix.lower() in self.endings

    def read_rows(self) -> Records:
        if (document := self._document()) is None:
            self._shape = "jsonl", []
            return from_objects(self.path, list(json_lines(self.path, self.encoding)))
        try:
            layout, keys, rows = _rows(document)
        except (KeyError, TypeError) as error:
            problem = f"a record has no {error}" if isinstance(error, KeyError) else error
            raise ExtractionError(
                f"{self.path} is not COCO's captions, a Karpathy split or a list of rows ({problem}); "
                'save it as [{"image": ..., "text": ...}, ...]'
            ) from error
        except ValueError as error:
            raise ExtractionError(f"{self.path}: {error}") from None
        self._shape = layout, [key for key in document if key not in keys] if keys else []
        notes = [_NAMES[layout]] if layout in _NAMES else []
        # These files name their pictures without the folder, which each release calls something else.
        names = [row["image"] for row in rows if row["image"]] if notes and not self.image_dir else []
        if folder := folder_of_pictures(self.root, names):
            rows = [row | {"image": row["image"] and folder + row["image"]} for row in rows]
            notes.append(f"the images are in {folder}")
        records = from_objects(self.path, list(enumerate(rows, start=1)), notes, unit="row")
        records.further = [name for name in records.columns if name not in _COLUMNS.get(layout, records.columns)]
        records.per_caption = [
            name for name in records.further if name.startswith("sentence_") and layout == "karpathy"
        ]
        return records

    @cached_property
    def formats(self) -> Sequence[str]:
        return [self._shape[0]] if self.records else []

    @property
    def beside_rows(self) -> list[str]:
        return [f"the document's '{key}'" for key in self._shape[1]] if self.records else []

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        (edits, notes), (layout,) = self.edits(chosen), self.formats
        if (document := self._document()) is None:
            write_json_lines(self.path, self.encoding, edits, to)
            return notes
        if layout == "coco":
            document |= _chosen_of_coco(document, edits)
            notes += _on_lists_beside(document, ["images", "annotations", "info", "licenses", "categories"], edits)
        elif layout == "karpathy":
            document["images"], notes = list(_chosen_of_karpathy(document["images"], chosen)), []
            notes += _on_lists_beside(document, ["images"], edits)
        elif _is_rows(document):
            document = [row | new for row, new in edits.applied(document)]
        elif keys := _rows(document)[1]:
            document[keys[0]] = [row | new for row, new in edits.applied(document[keys[0]])]
            notes += _on_lists_beside(document, [keys[0]], edits)
        else:
            notes += [NO_PLACE_FOR_OURS] * (not all(isinstance(own, dict) for own in document.values()))
            kept = edits.applied(document.items())
            document = {name: own | new if isinstance(own, dict) else new.get("text", own) for (name, own), new in kept}
        # In ASCII, since pycocotools reads a file in the machine's encoding.
        to.write_text(json.dumps(document))
        return notes

    def _document(self) -> Any:
        """None for JSON Lines, to which Hugging Face and pandas give this ending too."""
        try:
            return check_depth(json.loads(read_text(self.path, self.encoding), object_pairs_hook=_whole)) or []
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":
                return None
            raise ExtractionError(f"{self.path}, line {error.lineno}: not valid JSON ({error.msg})") from error
        except ExtractionError:
            raise
        except (ValueError, RecursionError) as error:
            raise ExtractionError(f"{self.path} cannot be read as JSON ({error})") from error


def _whole(pairs: list[tuple[str, Any]]) -> _Row:
    """Of a key that is repeated, JSON's readers keep only the last value."""
    if len(record := dict(pairs)) < len(pairs):
        for key in (key for key, value in pairs if value != record[key]):
            raise ValueError(f"an object has the key '{key}' twice; give it once, with a list of its values")
    return record


def _rows(document: Any) -> tuple[str, list[str], list[_Row]]:
    """Its format, the document's keys under which the rows are, and the rows."""
    if _is_rows(document):
        return "json", [], document
    if not isinstance(document, dict):
        raise TypeError("it holds no objects")
    if _is_rows(document.get("annotations")) and _is_rows(document.get("images")):
        return "coco", ["images", "annotations"], list(_coco(document["images"], document["annotations"]))
    if _is_rows(document.get("images")) and all("sentences" in image for image in document["images"]):
        return "karpathy", ["images"], list(map(_karpathy, document["images"]))
    if document and all(map(is_image_name, document)):
        rows = [{"image": name} | (own if isinstance(own, dict) else {"text": own}) for name, own in document.items()]
        return "json", [], rows
    if len(keys := [key for key, value in document.items() if value and _is_rows(value)]) != 1:
        raise TypeError(f"it holds {len(keys)} lists of rows, and its keys are {', '.join(islice(document, 10))}")
    return "json", keys, document[keys[0]]


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _coco(images: list[_Row], annotations: list[_Row]) -> Iterator[_Row]:
    """An image without a caption, and a caption without an image, get a row, so that they show among the skipped."""
    by_id = {image["id"]: image for image in images}
    for image in images:
        if (last := by_id[image["id"]]["file_name"]) != image["file_name"]:
            raise ValueError(f"{image['file_name']} and {last} have the same id, {image['id']!r}; give each its own")
    for row in annotations:
        image = by_id.get(row["image_id"], {})
        own = {"id": row["id"], "image": _path(image.get("file_name")) or None, "text": row["caption"]}
        own |= {"image_id": row["image_id"]}
        own |= _carried(row, ("id", "caption", "image_id"), own, "annotation")
        yield own | _carried(image, ("id", "file_name"), own, "image")
    described = {row["image_id"] for row in annotations}
    for key, image in by_id.items():
        if key not in described:
            yield {"id": _path(image["file_name"]), "image": _path(image["file_name"]), "image_id": key}


def _on_lists_beside(document: dict[str, Any], known: list[str], edits: Edits) -> list[str]:
    """Another part of the document may be indexed by row, as a list of the test rows is."""
    whole = [key for key, value in document.items() if key not in known and isinstance(value, list | dict) and value]
    if not whole or edits.stays.all():
        return []
    return [f"Left whole, so any rows that they speak of are still those of the input: {', '.join(whole)}."]


def _chosen_of_coco(document: _Row, edits: Edits) -> _Row:
    annotations = [
        row | {"caption" if name == "text" else name: cell for name, cell in new.items()}
        for row, new in edits.applied(document["annotations"])
    ]
    described = {row["image_id"] for row in document["annotations"]}
    bare = dict.fromkeys(image["id"] for image in document["images"] if image["id"] not in described)
    kept = {row["image_id"] for row in annotations}
    kept |= {key for key, stays in zip(bare, edits.stays[len(document["annotations"]) :], strict=True) if stays}
    return {"images": [image for image in document["images"] if image["id"] in kept], "annotations": annotations}


def _karpathy(image: _Row) -> _Row:
    name, sentences = _path(image.get("filepath"), image["filename"]), image["sentences"]
    own = {"image": name, "caption": [sentence["raw"] for sentence in sentences], "split": image.get("split")}
    own |= _carried(image, ("filepath", "filename", "sentences", "sentids", "split"), own, "image")
    fields = dict.fromkeys(key for sentence in sentences for key in sentence if key not in ("raw", "imgid"))
    return own | {f"sentence_{key}": [sentence.get(key) for sentence in sentences] for key in fields}


def _chosen_of_karpathy(images: list[_Row], chosen: Chosen) -> Iterator[_Row]:
    """Our columns go into the sentences, but a new split is the image's."""
    lines = enumerate(records_of(chosen.added))
    for image in images:
        own = list(islice(lines, len(image["sentences"]) or 1))
        kept = [(at, position, added) for at, (position, added) in enumerate(own) if chosen.stays[position]]
        if not kept:
            continue
        splits = [added.pop("corregen_split", added.pop("split", None)) for *_, added in kept]
        new = {"split": splits[0]} if splits[0] else {}
        if sentences := image["sentences"]:
            new["sentences"] = [
                (with_text(sentences[at], chosen.texts[position]) if position in chosen.texts else sentences[at])
                | added
                for at, position, added in kept
            ]
            if len(image.get("sentids", ())) == len(sentences):
                new["sentids"] = [image["sentids"][at] for at, *_ in kept]
        yield image | new


def _carried(record: _Row, read: Sequence[str], taken: _Row, prefix: str) -> _Row:
    return {f"{prefix}_{key}" if key in taken else key: value for key, value in record.items() if key not in read}


def _path(*steps: str | None) -> str:
    return "/".join(filter(None, steps))
