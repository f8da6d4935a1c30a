"""rows.parquet in a results folder, and the CSV files that are made from it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.errors import InputError
from corregen.io.table_files import read_table, write_csv, write_table
from corregen.migrations.results import current_table, table_from_csv_files
from corregen.rows.table import TABLE_FILE, in_id_order

_IDS = ("id", "duplicate_of", "suggested_partner", "picture_group")
# The most that a spreadsheet's cell holds.
_CELL_CHARACTERS = 32_000


def write_results(folder: Path, table: pd.DataFrame, id_type: str) -> None:
    write_table(folder / TABLE_FILE, with_typed_ids(table, id_type), {"id_type": id_type})
    write_csv(folder / "clusters.csv", _before_policy(table), in_id_order(table["id"][table["cluster"].notna()]))
    write_csv(folder / "suspect_pairs.csv", suspects(table))
    skipped = _by_id(table[["id", "reason"]], table["reason_code"] == "unreadable")
    write_csv(folder / "skipped.csv", skipped)


def read_results(folder: Path, n_samples: int, n_flagged: int) -> tuple[pd.DataFrame, str]:
    """The table, with its ids as texts, and the type that the user gave them. The counts are those of run.json."""
    if (folder / TABLE_FILE).exists():
        table, about = read_table(folder / TABLE_FILE)
        id_type = about["id_type"]
        if "id_text" in table:
            texts = pd.Series(table.pop("id_text").array, table["id"])
            table = table.assign(**{name: texts.reindex(table[name]).array for name in _IDS})
    else:
        table = table_from_csv_files(folder)
        id_type = "string"
    if (table["cluster"].count(), table["flagged"].sum()) != (n_samples, n_flagged):
        raise InputError(f"the tables in {folder} no longer have the rows that its run.json counts; make it again")
    return current_table(table), id_type


def with_typed_ids(table: pd.DataFrame, id_type: str) -> pd.DataFrame:
    """The table with its ids cast to the Arrow type `id_type`. Their spelling in the other files goes to `id_text`."""
    with suppress(ValueError, pa.ArrowException):  # a type that cannot be read from a text
        if id_type != "string":
            typed = pd.Series(pa.array(table["id"]).cast(pa.type_for_alias(id_type)).to_pandas().array, table["id"])
            others = {name: typed.convert_dtypes().reindex(table[name]).array for name in _IDS[1:]}
            return table.assign(id=typed.array, **others, id_text=table["id"])
    return table


def clustered(table: pd.DataFrame) -> pd.DataFrame:
    """clusters.csv: the columns before `exported`, of the rows that were read."""
    rows = _by_id(_before_policy(table), table["cluster"].notna())
    nullable = [name for name in rows if isinstance(rows[name].dtype, pd.Int64Dtype)]
    return rows.astype({name: np.int64 for name in nullable if rows[name].notna().all()})


def suspects(table: pd.DataFrame) -> pd.DataFrame:
    """suspect_pairs.csv: the flagged rows, worst first."""
    always_shown = ["id", "pair_trust", "reason", "suggested_partner"]
    needed = [*always_shown, "pair_image", "pair_text", "suggested_text"]
    rows = table[needed].loc[worst_first(table)].reset_index(drop=True)
    found = rows[always_shown]
    if table["pair_image"].notna().any():
        found["image"] = rows["pair_image"]
    if table["pair_text"].notna().any():
        found["text"] = rows["pair_text"].str[:_CELL_CHARACTERS]
        found["suggested_text"] = rows["suggested_text"].str[:_CELL_CHARACTERS]
    return found


def worst_first(table: pd.DataFrame) -> np.ndarray:
    """The numbers of the flagged rows, the least trusted first."""
    rows = in_id_order(table["id"][table["flagged"]])
    return rows[table["pair_trust"][rows].argsort(kind="stable")]


def _before_policy(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:, : table.columns.get_loc("exported")]


def _by_id(table: pd.DataFrame, wanted: pd.Series) -> pd.DataFrame:
    return table.loc[in_id_order(table["id"][wanted])].reset_index(drop=True)
