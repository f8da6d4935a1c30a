"""A results folder as it is on the disk, and what the user's decisions make of its rows."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from corregen.arrays import View
from corregen.checks.policy import with_policy
from corregen.checks.policy.notes import contradictions, rejected_elsewhere, rejected_when_fitted
from corregen.curate.folder import decision_memory, output_folder
from corregen.errors import Argument, InputError
from corregen.io.storage import read_json
from corregen.migrations.digests import table_with_digests
from corregen.migrations.results import current_summary, current_views
from corregen.pipeline.logs import spelled
from corregen.pipeline.results.folder import dataset_cache, read_provenance
from corregen.pipeline.results.run_files import in_cache
from corregen.rows.decisions import Decision, Placed, decision_files, holds_only_changes, placed, read_cluster_names
from corregen.rows.results_table import read_results
from corregen.rows.vectors import VIEWS_FILE, read_views
from extractors.errors import OTHER_ENCODING
from extractors.sources.base import Source
from extractors.sources.records import stamp_of


class StoredRun:
    def __init__(self, folder: Path) -> None:
        if not (folder / "run.json").is_file():
            raise InputError(f"there is no {folder / 'run.json'}; give a folder that corregen wrote its results to")
        self.folder = folder
        self._place = folder.resolve()
        self._stamp = stamp_of(self._place / "run.json")
        read_json(folder / "run.json")  # refuses a damaged or a newer one
        self.summary: dict[str, Any] = current_summary(json.loads((folder / "run.json").read_bytes()))
        if self.summary["method"] is None:
            raise InputError(f"{folder} holds scores but no final run; set final_method in the config and run it again")
        self.table, self.id_type = read_results(folder, self.summary["n_samples"], self.summary["n_flagged"])
        self.origin = output_folder.origin_of(folder)

    def is_current(self) -> bool:
        """False once another run has taken its place in the folder."""
        return self.folder.resolve() == self._place and stamp_of(self._place / "run.json") == self._stamp

    def views(self) -> list[View]:
        """They are indexed by the table's rows."""
        is_of_workflow = (self._place / "provenance.json").is_file()
        join = cached_input(self._place, "join") if is_of_workflow else self.origin.places.get("join")
        if join is None or not (join / VIEWS_FILE).is_file():
            raise InputError(f"the cache does not have the vectors of {self.folder}; cluster its input again")
        return current_views(read_views(join)[0], self.table, self.folder, join)

    def decided(self, path: Path | None = None, kept_issues: Collection[str] = ()) -> tuple[pd.DataFrame, Placed]:
        """The table under the folder's names and its decisions, as they are now.

        The decisions in `path` take the place of the folder's. A download from the report is added to them instead.
        """
        # Messages name the folder as the user did, unless the working folder has changed since.
        folder = self.folder if self.folder.resolve() == self._place else self._place
        found = self._placed(folder, path)
        table = with_decisions(self.table, found, kept_issues)
        names = read_cluster_names(self._place)
        if names:
            table["cluster_name"] = table["cluster"].map(names).astype("str").fillna(table["cluster_name"])
        return table, found

    def _placed(self, folder: Path, path: Path | None) -> Placed:
        def table_of(ids: Collection[str]) -> pd.DataFrame:
            return self.table

        files = decision_files(folder)
        others = [file for file in files if path is None or not file.samefile(path)]
        if path is not None and not holds_only_changes(path):
            found = placed(decision_memory.read_file(folder, path, table_of), self.table)
            found.notes += [f"{file} is not applied, since {path} takes its place." for file in others]
            return found
        decisions = decision_memory.read_folder(folder, table_of)
        if path is not None and others == files:
            decisions += decision_memory.read_file(folder, path, table_of)
        found = placed(decisions, self.table)
        found.notes += decision_memory.on_unapplied_files(folder)
        return found


def with_decisions(table: pd.DataFrame, found: Placed, kept_issues: Collection[str] = ()) -> pd.DataFrame:
    """The table under the policy. What the user must know of decisions that reach other rows is added to the notes."""
    found.notes += rejected_when_fitted(table, found.by_row)
    found.notes += contradictions(table, found.by_row)
    table = with_policy(table, found.by_row, kept_issues)
    found.notes += rejected_elsewhere(table, found.by_row)
    return table


def on_other_encodings(table: pd.DataFrame) -> list[str]:
    """Rows that are skipped only for the way in which their caption files were saved are easily won back."""
    skipped = table.loc[table["reason_code"] == "unreadable", ["id", "reason"]]
    ids = skipped["id"][skipped["reason"].str.contains(OTHER_ENCODING, regex=False)]
    if ids.empty:
        return []
    line = spelled(
        f"{len(ids):,} row(s), such as '{ids.iloc[0]}', are skipped since their caption files are in another encoding, "
        "such as UTF-16 or cp1252. Save all the captions in one encoding, name it in ",
        Argument("encoding"),
        " unless it is UTF-8, and run again.",
    )
    return [line]


def cached_input(results: Path, role: str) -> Path:
    """The folder in the cache of one of the jobs that a workflow's results came from."""
    provenance = read_provenance(results)
    keys = provenance["spec"]["inputs"].get(role)
    if not keys:
        raise InputError(f"{results} has no final run; give a run's folder in the cache, or set final_method")
    return in_cache(dataset_cache(results, provenance) / keys[0])


def decisions_to_carry(folder: Path, source: Source) -> list[Decision]:
    """Before the rows of `source` replace a folder's: its decisions, each bound to the content that it was made on."""

    def table_of(ids: Collection[str]) -> pd.DataFrame:
        if not (folder / "run.json").exists():
            return pd.DataFrame(columns=["id", "digest"], dtype="str")
        return table_with_digests(StoredRun(folder).table, folder, ids, source)

    return decision_memory.read_folder(folder, table_of)
