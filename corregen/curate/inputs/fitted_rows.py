"""What the rows of a model's folder mean for the new rows of `predict`: duplicates, rejected pairs and leaks."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.arrays import has_all_views, present_mask
from corregen.checks import policy
from corregen.checks.duplicates import other_columns, other_sets, split_leaks
from corregen.checks.issues import with_issue
from corregen.curate.folder.output_folder import origin_of
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.inputs.other_sets import UNREADABLE, stored_rows, without_lost_pixels
from corregen.curate.inputs.user_input import reopened
from corregen.pipeline.core.embedded import Embedded
from corregen.pipeline.datasets.other_columns import other_cells
from corregen.pipeline.logs import say
from corregen.rows.decisions import Decision, decision_files
from corregen.rows.table import TABLE_FILE, Rows, content_of, places_of, text_column
from extractors.sources.base import Source


class ModelFolderRows:
    """The folder may have only a model, and the cache may have lost its embeddings. What is there is used."""

    def __init__(self, folder: Path, source: Source) -> None:
        """`source` has the new rows."""
        self._folder = folder
        self._source = source
        has_results = (folder / "run.json").exists() and ((folder / TABLE_FILE).exists() or decision_files(folder))
        self._run = StoredRun(folder) if has_results else None
        self.not_compared: list[str] = []
        """A sentence for each comparison that could not be made."""

    def with_duplicates(self, rows: Rows, good: np.ndarray) -> Rows:
        """Marks those of the `good` rows that the folder has too, and notes the decisions that reject any row."""
        whole = rows.only(good[has_all_views(rows.views)[good]])
        rejections = self._rejections()
        if self._stored is None:
            say(f"The cache does not have the embeddings of {self._folder}, so duplicates of its rows are not marked.")
            if rejections:
                self.not_compared.append(
                    f"The decisions in {self._folder} reach only identical files, since the cache has lost its rows."
                )
        elif len(whole):
            fitted = _like(rows, self._stored.rows.only(self._stored.used))

            def say_the_same(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
                return self._say_the_same(rows, whole.table.index[ours], fitted.table["id"].iloc[theirs])

            is_rejected = fitted.table["id"].isin(list(rejections)).to_numpy()
            rows = rows.with_columns(other_sets.duplicates_of_fitted(whole, fitted, say_the_same, is_rejected))
        if not rejections:
            return rows
        originals = self._rejected_originals(rows, rejections)
        return rows.with_columns(policy.as_columns({row: rejections[name] for row, name in originals.items()}))

    def with_split_leaks(self, rows: Rows, screened: pd.DataFrame) -> pd.DataFrame:
        """The screen's columns for all the `rows`, with the leaks into the folder's test or validation split."""
        if self._run is None:
            return screened
        table = self._run.table
        evaluation = table[split_leaks.roles(table["split"])[1] & ~with_issue(table, "blank", "placeholder")]
        training = split_leaks.training_rows(rows, screened) if len(evaluation) else None
        if training is None:
            return screened
        if self._stored is None:
            found = split_leaks.of_equal_files(training, evaluation)
            self.not_compared.append(
                f"Only identical files were sought in the test and validation rows of {self._folder}, since the cache "
                "has lost them. To find other leaks, cluster its input again."
            )
        else:
            found = self._leaks_into(training, evaluation["id"])
        return split_leaks.merged(screened, found)

    def _leaks_into(self, training: Rows, ids: pd.Series) -> pd.DataFrame:
        assert self._stored is not None
        everything = _like(training, self._stored.rows)
        has_image = present_mask(everything.views)[everything.image_and_text_views[0] or 0]
        evaluation = everything.only(np.flatnonzero(everything.table["id"].isin(ids) & has_image))
        if len(evaluation) < len(ids):
            self.not_compared.append(
                f"Leaks were not sought in {len(ids) - len(evaluation):,} test or validation rows of {self._folder}, "
                "which could not be read or were not in its sample."
            )
        if not len(evaluation):
            return pd.DataFrame()
        has_input = origin_of(self._folder).places["input"].exists()
        return split_leaks.between(training, without_lost_pixels(evaluation, trusts_archives=has_input))

    @cached_property
    def _stored(self) -> Embedded | None:
        return stored_rows(self._folder)

    def _rejections(self) -> dict[str, Decision]:
        """By the id of each fitted row that was called wrong or fixed, or whose duplicate was."""
        if self._run is None:
            return {}
        table = self._run.table
        decisions = {}
        if decision_files(self._folder):
            decided = self._run.decided()[1]
            decisions = {row: decision for row, decision in decided.by_row.items() if decision.rejects}
            self.not_compared += [f"Not applied to these rows: {fault}." for fault in decided.faults[:1]]
        covered = policy.covering(table, decisions)
        return dict(zip(table["id"][list(covered)], covered.values(), strict=True))

    def _rejected_originals(self, rows: Rows, rejections: Mapping[str, Decision]) -> pd.Series:
        """By row, the id of the rejected row of which it is a duplicate."""
        assert self._run is not None
        table = rows.table
        marks = table.reindex(columns=["fitted_code", "fitted_found_in"])
        by_pixels = marks["fitted_found_in"][marks["fitted_code"] != "fitted_picture"]
        by_pixels = by_pixels[by_pixels.isin(list(rejections))]

        # Equal content is known without the cache, and for junk too.
        fitted = self._run.table
        fitted = fitted[fitted["id"].isin(list(rejections))]
        rejected = fitted[["id"]].assign(content=content_of(fitted["digest"])).dropna()
        # Beside an image file, a digest leaves out precomputed embeddings, which may be all there is of a caption.
        is_known = table["fault"].isna() & (table["pair_text"].notna() | table["picture_digest"].isna())
        equal = content_of(table["digest"][is_known]).rename("content").reset_index().merge(rejected)
        if len(equal):
            equal = equal[self._say_the_same(rows, pd.Index(equal["index"]), equal["id"])]
        originals = pd.concat([equal.set_index("index")["id"], by_pixels])
        return originals[~originals.index.duplicated()]

    def _say_the_same(self, rows: Rows, ours: pd.Index, fitted_ids: pd.Series) -> np.ndarray:
        """For each pair of a new and a fitted row: whether their other columns agree."""
        cells = other_columns.content_cells(rows.table, ours.to_numpy(), partial(other_cells, self._source))
        earlier = self._cells(fitted_ids)
        names = cells.columns.intersection(earlier.columns)
        return other_columns.keys_of(cells[names]).to_numpy() == other_columns.keys_of(earlier[names]).to_numpy()

    def _cells(self, ids: pd.Series) -> pd.DataFrame:
        """There are no columns if the folder's input has gone, or no longer has those rows."""
        origin = origin_of(self._folder)
        if "input" in origin.places:
            with suppress(*UNREADABLE):
                source = reopened(origin)
                places = places_of(ids, text_column(sample.id for sample in source.listing.samples))
                if (places >= 0).all():
                    return other_cells(source, places)
        return pd.DataFrame(index=ids.index)


def _like(rows: Rows, fitted: Rows) -> Rows:
    return replace(fitted, view_names=rows.view_names, scratch=rows.scratch)
