"""Hand the chosen rows to their source, which writes its own format, or to the writer of another."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa

from corregen.curate.exporting.corrections import Changes
from corregen.curate.exporting.formats import Format
from corregen.curate.exporting.writers import captions, hugging_face, images, other_files, tables
from corregen.curate.exporting.writers.tables import Row, Rows
from corregen.errors import Argument, InputError
from extractors.sources.base import Extent, InputRows, Source
from extractors.sources.sample import Sample
from extractors.sources.tables.captions import parsed, with_text
from extractors.sources.writing.chosen import Chosen, records_of

_WRITERS: dict[str, Callable[[Rows, Path], list[str]]] = {
    "parquet": tables.write_parquet,
    "jsonl": tables.write_jsonl,
    "json": tables.write_json,
    "csv": tables.write_csv,
    "tsv": partial(tables.write_csv, separator="\t"),
    "coco": captions.write_coco,
    "karpathy": captions.write_karpathy,
    "webdataset": images.write_webdataset,
    "imagefolder": hugging_face.write_imagefolder,
    "folder": images.write_folder,
}
_HOLD_BYTES = ("parquet", "webdataset", "imagefolder", "folder")
_HOLD_NO_COLUMNS = ("flickr", "matrix")
_ADDED = {"cluster": pa.int64(), "cluster_name": pa.string(), "pair_trust": pa.float64(), "similarity": pa.float64()}


def write(source: Source, table: pd.DataFrame, changes: Changes, form: Format, to: Path, cache: Path) -> list[str]:
    """The table is in the source's order, and may have a `new_split`. Returns what the user must be told."""
    if changes.texts and source.input_rows("light").text_column is None:
        raise InputError(
            f"the decisions fix the text of '{table['id'][min(changes.texts)]}', but {source.path} has no texts"
        )
    has_new_splits = "new_split" in table
    splits = _splits(source, table)
    split_names = splits[table["exported"]].dropna().unique().tolist()
    _check_holds_splits(form, split_names, has_new_splits)

    added = _added_columns(source, table, splits, form)
    cleared = _of_texts(source.vector_columns) if changes.texts else []
    chosen = Chosen(table["exported"].to_numpy(), changes.texts, added, cleared, values=changes.values)
    others = other_files.other_files(source, cache)
    if not form.is_own:
        notes = _convert(source, chosen, splits, form, to, others)
    elif form.is_folder:
        notes = _write_back_folder(source, chosen, splits if has_new_splits else None, form, to, others)
    else:
        notes = source.write_back(chosen, to) + _not_carried(others)

    if form.is_folder and (has_new_splits or not form.is_own):
        pattern = "{}-*.tar" if form.name == "webdataset" and not form.is_own else "{}/**"
        notes += hugging_face.name_splits(to, {name: pattern.format(name) for name in split_names})
    split_column = added.column_names[-1]
    if has_new_splits and split_column != "split" and form.name != "karpathy":
        notes.append(f"The new splits are in {split_column}, and your own column, split, is as it was.")
    if changes.texts:
        notes += _on_embeddings(source.vector_columns, cleared)
    return list(dict.fromkeys(notes))


def _check_holds_splits(form: Format, split_names: list[str], has_new_splits: bool) -> None:
    problem = "one such file cannot keep the splits apart"
    if form.name == "webdataset" and not form.is_folder and len(split_names) > 1:
        raise InputError(problem, advice=("leave the ending off ", Argument("to"), ", for a folder"))
    if has_new_splits and form.name in _HOLD_NO_COLUMNS:
        raise InputError(problem, advice="export to a .parquet or .csv file")


def _added_columns(source: Source, table: pd.DataFrame, splits: pd.Series, form: Format) -> pa.Table:
    """Our columns, under names that the input does not have. The splits come last, if they need a column."""
    ours = table.reindex(columns=list(_ADDED))
    added = {name: pa.array(ours[name], from_pandas=True).cast(kind) for name, kind in _ADDED.items()}
    paths_say_splits = form.is_own and (form.is_folder or source.path.is_file())
    has_split_column = "split" in map(str.casefold, source.input_rows("light").columns)
    if "new_split" in table or (splits.notna().any() and not paths_say_splits and not has_split_column):
        added["split"] = pa.array(splits.astype(object), pa.string(), from_pandas=True)
    taken = source.input_rows("all").columns
    wanted = [f"corregen_{name}" if name in taken else name for name in added]
    return pa.table(list(added.values()), distinct([*taken, *wanted])[len(taken) :])


def _convert(
    source: Source, chosen: Chosen, splits: pd.Series, form: Format, to: Path, others: Sequence[PurePosixPath]
) -> list[str]:
    extent: Extent = "all" if form.name in _HOLD_BYTES or source.has_columns else "light"
    rows = rows_of(source, extent, chosen, splits)
    lost_columns = [f"the {name} of each row" for name in source.input_rows("all").columns if name not in rows.columns]
    return _WRITERS[form.name](rows, to) + _not_carried([*lost_columns, *source.beside_rows, *others])


def _write_back_folder(
    source: Source,
    chosen: Chosen,
    new_splits: pd.Series | None,
    form: Format,
    to: Path,
    others: Sequence[PurePosixPath],
) -> list[str]:
    notes = []
    if new_splits is None:
        notes += source.write_back(chosen, to)
    else:
        for name in new_splits[chosen.stays].unique():
            part = replace(chosen, stays=chosen.stays & (new_splits == name).to_numpy(), split=name)
            notes += source.write_back(part, to)
    if form.name == "imagefolder":
        notes += hugging_face.settle_types(to, source.path)
    keeps_splits = new_splits is None
    return notes + other_files.carry(source, others, to, chosen.added.column_names, keeps_splits, source.moves(chosen))


def _not_carried(things: Sequence[object]) -> list[str]:
    return [f"Not carried: {other_files.listed(things)}."] if things else []


def rows_of(source: Source, extent: Extent, chosen: Chosen, splits: Sequence[Any] | pd.Series) -> Rows:
    """The user's columns, and then ours."""
    given = source.input_rows(extent)

    def read() -> Iterator[Row]:
        lines = enumerate(zip(source.input_rows(extent).rows, records_of(chosen.added), splits, strict=False))
        for position, ((sample, given_cells), added, split) in compress(lines, chosen.stays):
            cells = [*_changed(given, given_cells, chosen, position), *added.values()]
            text = chosen.texts.get(position) or _text_of(given, given_cells, sample)
            yield Row(sample, cells, text, split if isinstance(split, str) else None)
        source.check_unchanged()

    columns = distinct([*given.columns, *chosen.added.column_names])
    types = dict(zip(columns[len(given.columns) :], chosen.added.schema.types, strict=True))
    if given.schema:
        types |= dict(zip(columns, given.schema.types, strict=False))
    return Rows(
        columns=columns,
        read=read,
        types=types,
        metadata=given.schema.metadata if given.schema else None,
        root=source.root,
        text_column=None if given.text_column is None else columns[given.text_column],
        image_bytes_column=None if given.image_bytes_column is None else columns[given.image_bytes_column],
    )


def _changed(given: InputRows, cells: list[Any], chosen: Chosen, position: int) -> list[Any]:
    """A row's cells, with its corrected values and its fixed text."""
    changed = list(cells)
    for column, value in chosen.values.get(position, {}).items():
        changed[given.columns.index(column)] = value
    if given.text_column is not None and position in chosen.texts:
        changed[given.text_column] = with_text(cells[given.text_column], chosen.texts[position])
        for column in chosen.cleared:
            changed[given.columns.index(column)] = None
    return changed


def _text_of(given: InputRows, cells: list[Any], sample: Sample) -> str:
    """A sample's text has lost its outer spaces, so the cell goes first, unless it is a list or a chat."""
    if given.text_column is None:
        return ""
    cell = cells[given.text_column]
    return str(cell) if isinstance(parsed(cell), str) else sample.text or ""


def distinct(names: list[str]) -> list[str]:
    """A CSV file may repeat a column's name, and the other formats would lose one of the two."""
    found: list[str] = []
    for name in names:
        while name in found:
            name += "_"
        found.append(name)
    return found


def _splits(source: Source, table: pd.DataFrame) -> pd.Series:
    """As names that a file may have."""
    of_input = pd.Series([sample.split for sample in source.listing.samples], dtype="str")
    splits = table.get("new_split", of_input).astype("str")
    return splits.fillna("unassigned").str.replace(r"\W", "_", regex=True) if splits.notna().any() else splits


def _of_texts(columns: list[str]) -> list[str]:
    """Which columns of embeddings are of the text: by their names, or else the second of two."""
    named = [name for name in columns if re.search("text|txt|caption|title", name, re.IGNORECASE)]
    if named:
        return named
    is_pair = len(columns) == 2 and not re.search("im[ag]", columns[1].lower())
    return columns[1:] if is_pair else []


def _on_embeddings(columns: list[str], cleared: list[str]) -> list[str]:
    lines = []
    if cleared:
        lines.append(f"The fixed rows have no embedding in {', '.join(cleared)}, since it was of the old text.")
    others = [name for name in columns if name not in cleared]
    if others:
        lines.append(
            f"The fixed rows keep their embeddings in {', '.join(others)}; make any that is of the text again."
        )
    return lines
