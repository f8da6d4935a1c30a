"""Migrations of a results folder's table, its run.json and its record."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corregen.arrays import View
from corregen.errors import InputError
from corregen.io.storage import read_json
from corregen.io.table_files import read_csv
from corregen.rows.corrections import checked_in
from corregen.rows.table import TABLE_FILE, content_of, has_twin

_ADDED_COLUMNS = dict.fromkeys(
    [
        "split",
        "picture_group",
        "issues",
        "duplicate_of",
        "pair_image",
        "pair_text",
        "suggested_text",
        "digest",
        "picture_digest",
    ],
    "str",
)
"""The columns that the table has gained and that its readers rely on, with their types. They start empty."""

_ADDED_TO_SUMMARY: dict[str, Any] = {
    "issues": {},
    "values": {},
    "meaning": "",
    "flagging": "",
    "flag_worst": None,
    "mismatch_rate_low": None,
    "mismatch_rate_high": None,
    "n_empty_clusters": 0,
}
"""The keys that run.json has gained, each with the value that is true of an earlier run."""


def current_summary(summary: dict[str, Any]) -> dict[str, Any]:
    rate = summary.get("mismatch_rate")
    headline = "" if rate is None else f"Estimated mismatch rate: {rate:.1%}."
    added = _ADDED_TO_SUMMARY | {"headline": headline}
    return summary | {key: value for key, value in added.items() if key not in summary}


def current_origin(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The `origin` in the folder's record. Only `migrations.digests` needs version 2's digest of the whole input."""
    # Before version 4 the other columns were not compared, and before version 3 nor were the splits.
    compared = ["split"] if (folder / TABLE_FILE).exists() else []
    return {"compared": compared} | {key: value for key, value in stored.items() if key != "digest"}


def current_table(table: pd.DataFrame) -> pd.DataFrame:
    added = {name: pd.Series(dtype=kind) for name, kind in _ADDED_COLUMNS.items() if name not in table}
    confidences = [f"{name}_confidence" for name in checked_in(table)]
    table = table.assign(**added, **{name: np.nan for name in confidences if name not in table})
    if "duplicate_group" not in table:
        table["duplicate_group"] = duplicate_groups(table)
    return table


def duplicate_groups(table: pd.DataFrame) -> pd.Series:
    """Version 3 named only the duplicates within a split. Rows of equal digests join those across the splits."""
    is_twin = has_twin(table["digest"]) & table["pair_text"].notna()
    names = content_of(table["digest"]).where(is_twin).fillna(table["id"])
    is_duplicate = table["duplicate_of"].notna() | table["id"].isin(table["duplicate_of"].dropna())
    best_ids = table["duplicate_of"].fillna(table["id"])[is_duplicate]
    name_by_id = names[is_duplicate].set_axis(table["id"][is_duplicate])
    return best_ids.map(name_by_id).astype("str").reindex(table.index).fillna(names.where(is_twin))


def table_from_csv_files(folder: Path) -> pd.DataFrame:
    """Versions 1 and 2 have no table of rows. They know neither the input's order nor the rows' digests."""
    rows = read_csv(folder / "clusters.csv")
    cluster_columns = [name for name in rows if name.startswith("cluster") and rows[name].dtype == np.int64]
    rows = rows.astype(dict.fromkeys(cluster_columns, "Int64"))
    suspects = read_csv(folder / "suspect_pairs.csv")
    suspects = suspects.drop(columns="pair_trust").rename(columns={"image": "pair_image", "text": "pair_text"})
    rows = rows.assign(exported=False, flagged=rows["id"].isin(suspects["id"]))
    skipped = read_csv(folder / "skipped.csv").assign(exported=False, flagged=False, reason_code="unreadable")
    return pd.concat([rows.merge(suspects, how="left", on="id"), skipped], ignore_index=True)


def lacks_digests(table: pd.DataFrame) -> bool:
    """Whether the table was made from CSV files."""
    return bool(table["digest"].isna().all())


def current_views(views: list[View], table: pd.DataFrame, folder: Path, join: Path) -> list[View]:
    """The views of `join`, indexed by the table's rows. Before version 3, a join had an order of its own."""
    if not lacks_digests(table):
        return views
    places = pd.Index(read_json(join / "samples.json")["ids"]).get_indexer(table["id"])
    if (places[table["cluster"].notna()] < 0).any():
        raise InputError(f"the ids in {folder / 'clusters.csv'} have been changed; make it again")
    return [view[places] for view in views]
