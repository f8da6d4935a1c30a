"""Write rows that came in another format as COCO's captions or as a Karpathy split. Neither holds the images."""

from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from corregen.curate.exporting.writers.tables import Row, Rows, lost_names
from corregen.errors import Argument, InputError
from extractors.sources.tables.captions import tokens_of
from extractors.sources.writing.cells import as_json, write_json


def write_coco(rows: Rows, path: Path) -> list[str]:
    image_ids: dict[str, int] = {}
    annotations = []
    for number, (image, row) in enumerate(_with_paths(rows), start=1):
        image_id = image_ids.setdefault(image, len(image_ids) + 1)
        annotation = {"id": number, "image_id": image_id, "caption": row.text}
        annotations.append(annotation | _other_cells(rows, row, annotation))
    images = [{"id": image_id, "file_name": name} for name, image_id in image_ids.items()]
    write_json(path, {"info": {}, "licenses": [], "images": images, "annotations": annotations})
    return lost_names(rows)


def write_karpathy(rows: Rows, path: Path) -> list[str]:
    images: dict[tuple[str, str], dict[str, Any]] = {}
    for number, (name, row) in enumerate(_with_paths(rows)):
        split = row.split or "train"
        if (name, split) not in images:
            images[name, split] = _karpathy_image(PurePosixPath(name), split, len(images))
        image = images[name, split]
        sentence = {"raw": row.text, "tokens": tokens_of(row.text), "imgid": image["imgid"], "sentid": number}
        image["sentids"].append(number)
        image["sentences"].append(sentence | _other_cells(rows, row, sentence))
    write_json(path, {"images": list(images.values())})
    return lost_names(rows)


def _karpathy_image(path: PurePosixPath, split: str, number: int) -> dict[str, Any]:
    folder = str(path.parent) if path.parent.parts else ""
    return {"filepath": folder, "filename": path.name, "split": split, "imgid": number, "sentids": [], "sentences": []}


def _with_paths(rows: Rows) -> Iterator[tuple[str, Row]]:
    for row in rows.read():
        if row.sample.stored or not row.sample.image:
            raise InputError(
                f"the row '{row.sample.id}' has no image file for this format to name",
                advice=(
                    "set ",
                    Argument("format"),
                    f" to {'imagefolder' if row.sample.stored else 'parquet'}, with a name to match",
                ),
            )
        yield row.sample.image, row


def _other_cells(rows: Rows, row: Row, reserved: Collection[str]) -> dict[str, Any]:
    """All but the caption. One whose name the format has `reserved` gets another."""
    others = {}
    for name, cell in rows.record(row).items():
        is_caption = name == rows.text_column and isinstance(cell, str) and cell == row.text
        if not is_caption:
            others[f"{name}_original" if name in reserved else name] = as_json(cell)
    return others
