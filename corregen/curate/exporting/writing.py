"""Hand the chosen rows to their source, which writes its own format, or to the writer of another."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from corregen.curate.exporting import captions, hugging_face, other_files, pictures, tables
from corregen.curate.exporting.formats import Format
from corregen.curate.exporting.tables import Row, Rows
from corregen.errors import Argument, InputError, Message
from extractors.sources.base import Extent, Source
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
    "webdataset": pictures.write_webdataset,
    "imagefolder": hugging_face.write_imagefolder,
    "folder": pictures.write_folder,
}
_HOLD_BYTES = ("parquet", "webdataset", "imagefolder", "folder")
_HOLD_NO_COLUMNS = ("flickr", "matrix")
_ADDED = {"cluster": pa.int64(), "cluster_name": pa.string(), "pair_trust": pa.float64(), "similarity": pa.float64()}


def write(
    source: Source, table: pd.DataFrame, texts: Mapping[int, str], form: Format, to: Path, cache: Path
) -> list[str]:
    """The table is in the source's order, and has `new_split` if its rows were dealt. Returns what she must be told."""
    own, is_dealt = source.input_rows("light"), "new_split" in table
    if texts and own.text_column is None:
        raise InputError(f"the decisions fix the text of '{table['id'][min(texts)]}', but {source.path} has no texts")
    splits = _splits(source, table)
    is_one_tar = form.name == "webdataset" and not form.is_folder
    if (is_one_tar and splits[table["exported"]].nunique() > 1) or (is_dealt and form.name in _HOLD_NO_COLUMNS):
        cure = Message("leave the ending off ", Argument("to"), ", for a folder")
        if not is_one_tar:
            cure = Message("export to a .parquet or .csv file")
        raise InputError("one such file cannot keep the splits apart", advice=cure)
    ours = table.reindex(columns=list(_ADDED))
    added = {name: pa.array(ours[name], from_pandas=True).cast(kind) for name, kind in _ADDED.items()}
    keeps_places = form.is_own and (form.is_folder or source.path.is_file())
    if is_dealt or (splits.notna().any() and not keeps_places and "split" not in map(str.casefold, own.columns)):
        added["split"] = pa.array(splits.astype(object), pa.string(), from_pandas=True)
    taken = source.input_rows("all").columns
    names = distinct([*taken, *(f"corregen_{name}" if name in taken else name for name in added)])[len(taken) :]
    cleared = _of_texts(source.vector_columns) if texts else []
    chosen = Chosen(table["exported"].to_numpy(), texts, pa.table(list(added.values()), names), cleared)
    others, present = other_files.other_files(source, cache), splits[table["exported"]].dropna().unique()
    if not form.is_own:
        extent: Extent = "all" if form.name in _HOLD_BYTES or source.has_columns else "light"
        rows = rows_of(source, extent, chosen, splits)
        left = [f"the {name} of each row" for name in taken if name not in rows.columns] + source.beside_rows + others
        notes = _WRITERS[form.name](rows, to)
    elif not form.is_folder:
        notes, left = source.write_back(chosen, to), list(others)
    else:
        parts = [replace(chosen, stays=chosen.stays & (splits == name).to_numpy(), split=name) for name in present]
        notes, left = [note for part in (parts if is_dealt else [chosen]) for note in source.write_back(part, to)], []
        notes += hugging_face.settle_types(to, source.path) if form.name == "imagefolder" else []
        notes += other_files.carry(source, others, to, names, not is_dealt)
    if form.is_folder and (is_dealt or not form.is_own):
        pattern = "{}-*.tar" if form.name == "webdataset" and not form.is_own else "{}/**"
        notes += hugging_face.name_splits(to, {name: pattern.format(name) for name in present})
    if is_dealt and names[-1] != "split" and form.name != "karpathy":
        notes.append(f"The new splits are in {names[-1]}, and your own column, split, is as it was.")
    notes += [f"Not carried: {other_files.listed(left)}."] if left else []
    return [*dict.fromkeys(notes), *_on_vectors(source.vector_columns if texts else [], cleared)]


def rows_of(source: Source, extent: Extent, chosen: Chosen, splits: Sequence[Any] | pd.Series) -> Rows:
    """The user's columns, and then ours."""
    own = source.input_rows(extent)
    stale = [own.columns.index(name) for name in chosen.cleared]

    def read() -> Iterator[Row]:
        lines = enumerate(zip(source.input_rows(extent).rows, records_of(chosen.added), splits, strict=False))
        for position, ((sample, given), added, split) in compress(lines, chosen.stays):
            cells, text = [*given, *added.values()], ""
            if (at := own.text_column) is not None and position in chosen.texts:
                cells[at] = with_text(cells[at], text := chosen.texts[position])
                for place in stale:
                    cells[place] = None
            elif at is not None:
                # A sample's text has lost its outer spaces. A list or a chat has only that.
                text = cells[at] if isinstance(parsed(cells[at]), str) else sample.text or ""
            yield Row(sample, cells, text, split if isinstance(split, str) else None)
        source.check_unchanged()

    columns = distinct([*own.columns, *chosen.added.column_names])
    types = dict(zip(columns[len(own.columns) :], chosen.added.schema.types, strict=True))
    types |= dict(zip(columns, own.schema.types, strict=False)) if own.schema else {}
    roles = (None if at is None else columns[at] for at in (own.text_column, own.image_bytes_column))
    return Rows(columns, read, types, own.schema and own.schema.metadata, source.root, *roles)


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
    own = pd.Series([sample.split for sample in source.listing.samples], dtype="str")
    splits = table.get("new_split", own).astype("str")
    return splits.fillna("unassigned").str.replace(r"\W", "_", regex=True) if splits.notna().any() else splits


def _of_texts(vector_columns: list[str]) -> list[str]:
    """By their names, or else the second of two, since the picture's comes first."""
    named = [name for name in vector_columns if re.search("text|txt|caption|title", name, re.IGNORECASE)]
    is_pair = len(vector_columns) == 2 and not re.search("im[ag]", vector_columns[1].lower())
    return named or vector_columns[1:] * is_pair


def _on_vectors(columns: list[str], cleared: list[str]) -> list[str]:
    lines = [f"The fixed rows have no vector in {', '.join(cleared)}, since it was of the old text."] if cleared else []
    if others := [name for name in columns if name not in cleared]:
        lines.append(f"The fixed rows keep their vectors in {', '.join(others)}; make any that is of the text again.")
    return lines
