"""One JSON document: COCO's captions, Karpathy's splits, a list of rows, or captions by the images' names."""

import json
from collections.abc import Iterator
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.folders import folder_of_pictures
from extractors.sources.records import Records, check_depth, from_objects, is_image_name, json_lines, read_text
from extractors.sources.tables.base import Tabular

_Row = dict[str, Any]


class JsonFile(Tabular):
    kind = "table"
    endings = (".json",)

    def fits(self) -> bool:
        return self.path.suffix.lower() in self.endings

    def read_rows(self) -> Records:
        text = read_text(self.path, self.encoding)
        try:
            document = check_depth(json.loads(text))
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":  # Hugging Face and pandas give this ending to JSON Lines too
                return from_objects(self.path, list(json_lines(self.path, text)))
            raise ExtractionError(f"{self.path}, line {error.lineno}: not valid JSON ({error.msg})") from error
        except (ValueError, RecursionError) as error:
            raise ExtractionError(f"{self.path} cannot be read as JSON ({error})") from error
        try:
            layout, rows = _rows(document)
        except (KeyError, TypeError) as error:
            raise ExtractionError(
                f"{self.path} is not COCO's captions, a Karpathy split or a list of rows ({error!r}); "
                'save it as [{"image": ..., "text": ...}, ...]'
            ) from error
        notes = [layout] if layout else []
        # These files name their pictures without the folder, which each release calls something else.
        names = [row["image"] for row in rows if row["image"]] if layout and not self.image_dir else []
        if folder := folder_of_pictures(self.root, names):
            rows = [row | {"image": row["image"] and folder + row["image"]} for row in rows]
            notes.append(f"the images are in {folder}")
        return from_objects(self.path, list(enumerate(rows, start=1)), notes, unit="row")


def _rows(document: Any) -> tuple[str | None, list[_Row]]:
    if _is_rows(document):
        return None, document
    if not isinstance(document, dict):
        raise TypeError("it holds no objects")
    if _is_rows(document.get("annotations")) and _is_rows(document.get("images")):
        return "COCO's layout", list(_coco(document["images"], document["annotations"]))
    if _is_rows(document.get("images")) and all("sentences" in image for image in document["images"]):
        return "Karpathy's layout", list(map(_karpathy, document["images"]))
    if document and all(map(is_image_name, document)):
        return None, [
            {"image": name} | (own if isinstance(own, dict) else {"text": own}) for name, own in document.items()
        ]
    if len(lists := [value for value in document.values() if value and _is_rows(value)]) != 1:
        raise TypeError(f"it holds {len(lists)} lists of rows")
    return None, lists[0]


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _coco(images: list[_Row], annotations: list[_Row]) -> Iterator[_Row]:
    """An image without a caption, and a caption without an image, get a row, so that they show among the skipped."""
    names = {image["id"]: _path(image["file_name"]) for image in images}
    for row in annotations:
        yield {
            "id": row["id"],
            "image": names.get(row["image_id"]),
            "text": row["caption"],
            "image_id": row["image_id"],
        }
    described = {row["image_id"] for row in annotations}
    yield from ({"id": name, "image": name, "image_id": key} for key, name in names.items() if key not in described)


def _karpathy(image: _Row) -> _Row:
    name = _path(image.get("filepath"), image["filename"])
    return {"image": name, "caption": [sentence["raw"] for sentence in image["sentences"]], "split": image.get("split")}


def _path(*steps: str | None) -> str:
    return "/".join(filter(None, steps))
