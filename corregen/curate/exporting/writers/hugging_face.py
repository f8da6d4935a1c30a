"""What `datasets` needs of a folder: an image folder's metadata, and a card that fits the rows."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml
from pyarrow import json, parquet

from corregen.curate.exporting.writers.images import SHARD_SAMPLES, image_of
from corregen.curate.exporting.writers.tables import Row, Rows, batches, mixed_types, schema_of
from extractors.sources.splits import KINDS
from extractors.sources.writing.cells import as_json, json_line, text_file

CARD = "README.md"
_HEADER = re.compile(r"\s*---\r?\n(.*?)\r?\n---(?:\r?\n|$)", re.DOTALL)
_IN_PARQUET = "The columns are in metadata.parquet, since JSON would not keep their types."
_DEFAULT_SPLIT = "train"
_BYTES_GUESSED_FROM = 2**20
_DTYPES = {"double": "float64"}


def write_imagefolder(rows: Rows, folder: Path) -> list[str]:
    """An image with several captions is stored once."""
    file_names, splits = _write_images(rows, folder)
    kept = {position: name for position, name in enumerate(rows.columns) if name != rows.image_bytes_column}

    def read(split: str | None = None) -> Iterator[Row]:
        for row in rows.read():
            if split in (None, row.split or _DEFAULT_SPLIT):
                cells = [_unreserved_keys(row.cells[position]) for position in kept]
                yield row._replace(cells=[file_names[_image_key(rows, row)], *cells])

    # A record with a field called file_name changes its type, since that field is renamed.
    declared = {name: rows.types[name] for name in kept.values() if name in rows.types}
    types = {_unreserved(name): kind for name, kind in declared.items() if "file_name" not in str(kind)}
    metadata = rows._replace(columns=["file_name", *map(_unreserved, kept.values())], read=read, types=types)
    schema = schema_of(metadata)
    parts = {folder / split: metadata._replace(read=partial(read, split)) for split in splits}
    if _write_as_json(parts, schema):
        return mixed_types(schema)
    for place, part in parts.items():
        (place / "metadata.jsonl").unlink(missing_ok=True)
        with parquet.ParquetWriter(place / "metadata.parquet", schema) as writer:
            for batch in batches(part, schema):
                writer.write_batch(batch)
    return [_IN_PARQUET, *mixed_types(schema)]


def _write_images(rows: Rows, folder: Path) -> tuple[dict[object, str], list[str]]:
    """Returns each image's name within its split's folder, by `_image_key`, and the splits."""
    names: dict[object, str] = {}
    splits = []
    for row in rows.read():
        key = _image_key(rows, row)
        if key in names:
            continue
        split = row.split or _DEFAULT_SPLIT
        if split not in splits:
            splits.append(split)
        ending, content = image_of(rows, row)
        names[key] = f"{len(names) // SHARD_SAMPLES:05}/{len(names):09}.{ending}"
        path = folder / split / names[key]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return names, splits


def _image_key(rows: Rows, row: Row) -> object:
    return row.split, row.sample.image_file(rows.root)


def _write_as_json(parts: dict[Path, Rows], schema: pa.Schema) -> bool:
    """False if that would lose a type. `datasets` guesses each from the first lines of each file."""
    has_class_labels = b"ClassLabel" in (schema.metadata or {}).get(b"huggingface", b"")
    if has_class_labels or "binary" in str(schema.types):
        return False
    filled = set()
    for place, rows in parts.items():
        with text_file(place / "metadata.jsonl") as file:
            for batch in batches(rows, schema):
                filled |= {name for name in batch.column_names if batch[name].null_count < len(batch)}
                file.writelines(json_line(as_json(record)) for record in batch.to_pylist())
    types = [str(field.type) if field.name in filled else "null" for field in schema]
    expected = [kind.replace("large_", "").replace("element:", "item:") for kind in types]
    return all(_guessed_types(place / "metadata.jsonl") == expected for place in parts)


def settle_types(folder: Path, given: Path) -> list[str]:
    """With rows gone or moved, a column may be empty in one split alone, and `datasets` would refuse the folder."""
    paths = sorted(folder.rglob("metadata.jsonl"))
    if not _differ_in_types(paths) or _differ_in_types(given.rglob("metadata.jsonl")):
        return []
    tables = [json.read_json(path, json.ReadOptions(block_size=min(path.stat().st_size + 1, 2**30))) for path in paths]
    whole = pa.concat_tables(tables, promote_options="permissive")
    start = 0
    for path, table in zip(paths, tables, strict=True):
        parquet.write_table(whole.slice(start, len(table)), path.with_suffix(".parquet"))
        path.unlink()
        start += len(table)
    return [_IN_PARQUET]


def _differ_in_types(paths: Iterable[Path]) -> bool:
    return len({tuple(_guessed_types(path)) for path in paths}) > 1


def _guessed_types(path: Path) -> list[str]:
    with path.open("rb") as file:
        lines = b"".join(file.readlines(_BYTES_GUESSED_FROM))
    try:
        table = json.read_json(io.BytesIO(lines), json.ReadOptions(block_size=len(lines) + 1))
    except pa.ArrowException:
        return []
    return list(map(str, table.schema.types))


def _unreserved(name: str) -> str:
    """`datasets` puts the image into `image`, and takes any column of file names for more images."""
    return f"{name}_original" if name == "image" or name.endswith(("file_name", "file_names")) else name


def _unreserved_keys(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key if key == "image" else _unreserved(key): _unreserved_keys(item) for key, item in cell.items()}
    return list(map(_unreserved_keys, cell)) if isinstance(cell, list) else cell


def fitted_card(card: str, added: pa.Schema | None, keeps_splits: bool) -> str:
    """`datasets` refuses a folder whose card counts other rows, or lists other columns."""
    header, text = _parts(card)
    if not header.keys() & {"dataset_info", "configs"}:
        return card
    infos = header.get("dataset_info", [])
    for info in infos if isinstance(infos, list) else [infos]:
        if not isinstance(info, dict):
            continue
        for key in ("splits", "download_size", "dataset_size"):
            info.pop(key, None)
        if added and isinstance(info.get("features"), list):
            info["features"] += map(_feature, added)
        else:
            info.pop("features", None)  # they are then found from the files
    if not keeps_splits:
        header.pop("configs", None)
    return _card(header, text)


def name_splits(folder: Path, patterns: dict[str, str]) -> list[str]:
    """`datasets` finds its three usual splits by their names, and would pass over any other."""
    if _are_found(patterns):
        return []
    path = folder / CARD
    header, text = _parts(path.read_text("utf-8", "replace") if path.exists() else "")
    files = [{"split": split, "path": pattern} for split, pattern in patterns.items()]
    header["configs"] = [{"config_name": "default", "data_files": files}]
    path.write_text(_card(header, text), "utf-8")
    return [
        f"{CARD} names the splits for Hugging Face, so give datasets.load_dataset the folder itself, with no data_dir."
    ]


def _are_found(splits: Collection[str]) -> bool:
    kinds = {kind for kind, words in KINDS.items() for split in splits if split in words}
    return len(kinds) == len(splits)


def _feature(field: pa.Field) -> dict[str, str]:
    is_list = pa.types.is_list(field.type)
    kind = str(field.type.value_type if is_list else field.type)
    return {"name": field.name, "sequence" if is_list else "dtype": _DTYPES.get(kind, kind)}


def _parts(card: str) -> tuple[dict[str, Any], str]:
    """The card's YAML header, which is empty if it has none that can be read, and its text."""
    found = _HEADER.match(card)
    if not found:
        return {}, card
    try:
        header = yaml.safe_load(found[1])
    except yaml.YAMLError:
        return {}, card
    return (header, card[found.end() :]) if isinstance(header, dict) else ({}, card)


def _card(header: dict[str, Any], text: str) -> str:
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n{text}"
