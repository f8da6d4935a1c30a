"""Write rows that came in another format as COCO's captions or as a Karpathy split. Neither holds the pictures."""

from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from corregen.curate.exporting.tables import Row, Rows, lost_names
from corregen.errors import Argument, InputError
from extractors.sources.tables.captions import tokens_of
from extractors.sources.writing.cells import as_json, write_json


def write_coco(rows: Rows, path: Path) -> list[str]:
    numbers: dict[str, int] = {}
    annotations = [
        {"id": number, "image_id": numbers.setdefault(picture, len(numbers) + 1), "caption": row.text}
        | _other_cells(rows, row, ("id", "image_id", "caption"))
        for number, (picture, row) in enumerate(_with_paths(rows), start=1)
    ]
    images = [{"id": number, "file_name": name} for name, number in numbers.items()]
    write_json(path, {"info": {}, "licenses": [], "images": images, "annotations": annotations})
    return lost_names(rows)


def write_karpathy(rows: Rows, path: Path) -> list[str]:
    images: dict[tuple[str, str], dict[str, Any]] = {}
    for number, (picture, row) in enumerate(_with_paths(rows)):
        name, split = PurePosixPath(picture), row.split or "train"
        new = {"filepath": str(name.parent) if name.parent.parts else "", "filename": name.name, "split": split}
        image = images.setdefault((picture, split), new | {"imgid": len(images), "sentids": [], "sentences": []})
        sentence = {"raw": row.text, "tokens": tokens_of(row.text), "imgid": image["imgid"], "sentid": number}
        image["sentids"].append(number)
        image["sentences"].append(sentence | _other_cells(rows, row, sentence))
    write_json(path, {"images": list(images.values())})
    return lost_names(rows)


def _with_paths(rows: Rows) -> Iterator[tuple[str, Row]]:
    for row in rows.read():
        if row.sample.stored or not row.sample.image:
            raise InputError(
                f"the row '{row.sample.id}' has no picture file for this format to name",
                advice=(
                    "set ",
                    Argument("format"),
                    f" to {'imagefolder' if row.sample.stored else 'parquet'}, with a name to match",
                ),
            )
        yield row.sample.image, row


def _other_cells(rows: Rows, row: Row, reserved: Collection[str]) -> dict[str, Any]:
    cells = rows.record(row).items()
    others = (
        (name, cell)
        for name, cell in cells
        if name != rows.text_column or not isinstance(cell, str) or cell != row.text
    )
    return {f"{name}_original" if name in reserved else name: as_json(cell) for name, cell in others}
