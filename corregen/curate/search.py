"""Rank a run's rows by how well their pictures match a text or a picture, with the run's own extractors and vectors."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.arrays import blocks, present_mask
from corregen.curate.calls import library_call
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.inputs.new_rows import check_runnable
from corregen.errors import Argument, InputError
from corregen.io.model_file import ModelInput
from corregen.numeric.scaling import directions
from corregen.pipeline.settings.config import Configuration
from corregen.rows.coarse_index import CoarseIndex
from corregen.rows.results_table import with_typed_ids
from corregen.validation import OptionalCount, check_setting
from extractors import catalogue
from extractors.base import Extractor
from extractors.images import read_image

_SPARE_ROWS = 200


class Search:
    """It keeps each extractor that it has loaded."""

    def __init__(self, run: StoredRun, reading: ModelInput) -> None:
        self._run, self._reading, self._loaded = run, reading, dict[str, Extractor]()

    def best(self, text: str | None, image: Path | None, top: int, like: object = None) -> pd.DataFrame:
        check_setting(Argument("top"), top, OptionalCount)
        with library_call():
            if like is not None and (text or image):
                raise InputError("give ", Argument("like"), " alone, without a text or an ", Argument("image"))
            sought = self._sought(text, image) if like is None else self._direction_of(self._row_of(str(like)))
            index = self._index
            # The index is a little coarse, so more rows than are wanted get their true cosine.
            rows = np.sort(index.nearest(sought, top and 2 * top + _SPARE_ROWS))
            scores = np.concatenate([directions(index.view[some]) @ sought for some in blocks(rows)])
        order = np.argsort(-scores, kind="stable")[:top]
        found = with_typed_ids(self._run.table.iloc[rows[order]], self._run.id_type)
        columns = {"id": found["id"], "score": scores[order].round(4), "image": found["pair_image"]}
        return pd.DataFrame(columns | {"text": found["pair_text"]}).reset_index(drop=True)

    @property
    def takes_text(self) -> bool:
        """Whether the run has an extractor of texts whose vectors can be compared with the images'."""
        families = [catalogue.FAMILIES.get(spec["extractor"]["family"]) for spec in self._reading.extractors.values()]
        return self._has_joint_space and any(family and family.reads == "text" for family in families)

    def cosines_to_text(self, text: str) -> pd.Series:
        """By row, for all that were read."""
        return self._cosines(self._sought(text, None))

    def cosines_to_row(self, row: int) -> pd.Series:
        """The same for a row's own image, or its anchor if the views have no kinds."""
        return self._cosines(self._direction_of(row))

    def _cosines(self, sought: np.ndarray) -> pd.Series:
        return pd.Series(self._index.cosines(sought), self._index.rows)

    @property
    def _has_joint_space(self) -> bool:
        table = self._run.table
        return "similarity" in table and bool(table["similarity"].notna().any())

    def _row_of(self, name: str) -> int:
        if not len(rows := np.flatnonzero(self._run.table["id"] == name)):
            raise InputError(f"{self._run.folder} has no row with the id '{name}'", argument="like")
        return int(rows[0])

    def _direction_of(self, row: int) -> np.ndarray:
        if np.isnan(sought := directions(self._index.view[np.array([row])])[0]).any():
            raise InputError("that row has no picture to search by")
        return sought

    def _sought(self, text: str | None, image: Path | None) -> np.ndarray:
        if bool(text and text.strip()) == (image is not None):
            raise InputError("give a text or an ", Argument("image"), " to search by, and not both")
        if text and not self._has_joint_space:
            raise InputError(
                "a search by text needs views that share a space, as siglip and siglip-text do",
                advice=("search by an ", Argument("image")),
            )
        if image and not image.is_file():
            raise InputError(f"there is no file {image}", argument="image")
        return (
            self._vector(self._view_of("image"), read_image(image))
            if image
            else self._vector(self._view_of("text"), text)
        )

    @cached_property
    def _index(self) -> CoarseIndex:
        kinds = {
            view: catalogue.FAMILIES[own["extractor"]["family"]].reads for view, own in self._reading.extractors.items()
        }
        # A ready view beside an extractor of texts is the pictures'.
        at = min(
            range(len(self._reading.views)),
            key=lambda own: {"image": 0, None: 1, "text": 2}[kinds.get(self._reading.views[own])],
        )
        view = self._run.views()[at]
        return CoarseIndex(view, np.flatnonzero(self._run.table["cluster"].notna() & present_mask([view])[0]))

    def _view_of(self, kind: str) -> str:
        for view, spec in sorted(self._reading.extractors.items(), key=lambda own: self._reading.views.index(own[0])):
            check_runnable(view, spec["extractor"], Configuration())
            if catalogue.FAMILIES[spec["extractor"]["family"]].reads == kind:
                return view
        raise InputError(
            f"{self._run.folder} has no extractor for the {kind}s",
            advice=("search by a row with ", Argument("like"), ", or cluster its input without precomputed embeddings"),
        )

    def _vector(self, view: str, item: object) -> np.ndarray:
        if view not in self._loaded:
            spec = self._reading.extractors[view]
            self._loaded[view] = catalogue.build(spec["extractor"], "cpu", "float32")
            if spec["state"]:
                self._loaded[view].restore(spec["state"])
        return directions(self._loaded[view]([item]))[0]
