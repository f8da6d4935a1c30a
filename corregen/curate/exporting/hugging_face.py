"""What `datasets` needs of a folder: an image folder's metadata, and a card that fits the rows."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml
from pyarrow import json, parquet

from corregen.curate.exporting.pictures import SHARD_SAMPLES, picture_of
from corregen.curate.exporting.tables import Row, Rows, batches, mixed_types, schema_of
from extractors.sources.splits import KINDS
from extractors.sources.writing.cells import as_json, json_line, text_file

CARD = "README.md"
_HEADER = re.compile(r"\s*---\r?\n(.*?)\r?\n---(?:\r?\n|$)", re.DOTALL)
_IN_PARQUET = "The columns are in metadata.parquet, since JSON would not keep their types."
_DTYPES = {"double": "float64"}


def write_imagefolder(rows: Rows, folder: Path) -> list[str]:
    """A picture with several texts is stored once."""
    files: dict[object, str] = {}
    kept = {at: _unreserved(name) for at, name in enumerate(rows.columns) if name != rows.image_bytes_column}
    splits = dict[str, None]()

    def described(split: str | None = None) -> Iterator[Row]:
        for row in rows.read():
            place, key = row.split or "train", (row.split, row.sample.picture(rows.root))
            if key not in files:
                ending, content = picture_of(rows, row)
                files[key], splits[place] = f"{len(files) // SHARD_SAMPLES:05}/{len(files):09}.{ending}", None
                (folder / place / files[key]).parent.mkdir(parents=True, exist_ok=True)
                (folder / place / files[key]).write_bytes(content)
            if split in (None, place):
                yield row._replace(cells=[files[key], *(_unreserved_keys(row.cells[at]) for at in kept)])

    declared = ((name, rows.types.get(rows.columns[at])) for at, name in kept.items())
    types = {name: kind for name, kind in declared if kind and "file_name" not in str(kind)}
    table = rows._replace(columns=["file_name", *kept.values()], read=described, types=types)
    schema = schema_of(table)
    parts = {folder / split: table._replace(read=partial(described, split)) for split in splits}
    if _write_as_json(parts, schema):
        return mixed_types(schema)
    for place, part in parts.items():
        (place / "metadata.jsonl").unlink(missing_ok=True)
        with parquet.ParquetWriter(place / "metadata.parquet", schema) as writer:
            for batch in batches(part, schema):
                writer.write_batch(batch)
    return [_IN_PARQUET, *mixed_types(schema)]


def _write_as_json(parts: dict[Path, Rows], schema: pa.Schema) -> bool:
    """False if that would lose a type. `datasets` guesses each from the first lines of each file."""
    if b"ClassLabel" in (schema.metadata or {}).get(b"huggingface", b"") or "binary" in str(schema.types):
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
    paths, before = (sorted(own.rglob("metadata.jsonl")) for own in (folder, given))
    if len({tuple(_guessed_types(path)) for path in paths}) < 2 or len({tuple(_guessed_types(p)) for p in before}) > 1:
        return []
    tables = [json.read_json(path, json.ReadOptions(block_size=min(path.stat().st_size + 1, 2**30))) for path in paths]
    whole, start = pa.concat_tables(tables, promote_options="permissive"), 0
    for path, table in zip(paths, tables, strict=True):
        parquet.write_table(whole.slice(start, len(table)), path.with_suffix(".parquet"))
        path.unlink()
        start += len(table)
    return [_IN_PARQUET]


def _guessed_types(path: Path) -> list[str]:
    with path.open("rb") as file, suppress(pa.ArrowException):
        lines = b"".join(file.readlines(2**20))
        return list(
            map(str, json.read_json(io.BytesIO(lines), json.ReadOptions(block_size=len(lines) + 1)).schema.types)
        )
    return []


def _unreserved(name: str) -> str:
    """`datasets` puts the picture into `image`, and takes any column of file names for more pictures."""
    return f"{name}_original" if name == "image" or name.endswith(("file_name", "file_names")) else name


def _unreserved_keys(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key if key == "image" else _unreserved(key): _unreserved_keys(own) for key, own in cell.items()}
    return list(map(_unreserved_keys, cell)) if isinstance(cell, list) else cell


def fitted_card(card: str, added: pa.Schema | None, keeps_splits: bool) -> str:
    """`datasets` refuses a folder whose card counts other rows, or lists other columns."""
    header, text = _parts(card)
    if not header.keys() & {"dataset_info", "configs"}:
        return card
    infos = header.get("dataset_info", [])
    for info in (own for own in (infos if isinstance(infos, list) else [infos]) if isinstance(own, dict)):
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
    """`datasets` finds its own three splits by their names, and would pass over any other."""
    if _are_found(patterns):
        return []
    header, text = _parts((folder / CARD).read_text("utf-8", "replace") if (folder / CARD).exists() else "")
    files = [{"split": split, "path": pattern} for split, pattern in patterns.items()]
    (folder / CARD).write_text(
        _card(header | {"configs": [{"config_name": "default", "data_files": files}]}, text), "utf-8"
    )
    return [
        f"{CARD} names the splits for Hugging Face, so give datasets.load_dataset the folder itself, with no data_dir."
    ]


def _are_found(splits: Collection[str]) -> bool:
    kinds = {kind for kind, words in KINDS.items() for split in splits if split in words}
    return len(kinds) == len(splits)


def _feature(field: pa.Field) -> dict[str, str]:
    key, kind = ("sequence", field.type.value_type) if pa.types.is_list(field.type) else ("dtype", field.type)
    return {"name": field.name, key: _DTYPES.get(str(kind), str(kind))}


def _parts(card: str) -> tuple[dict[str, Any], str]:
    with suppress(yaml.YAMLError):
        if (found := _HEADER.match(card)) and isinstance(header := yaml.safe_load(found[1]), dict):
            return header, card[found.end() :]
    return {}, card


def _card(header: dict[str, Any], text: str) -> str:
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n{text}"
