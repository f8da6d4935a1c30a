"""Rank a run's rows by how well their images match a text or an image, with the run's extractors and embeddings."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corregen.arrays import blocks, present_mask
from corregen.curate.calls import library_call
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.inputs.new_rows import check_runnable
from corregen.errors import Argument, InputError
from corregen.io.model_file import MODEL_FILE, ModelInput, read_model
from corregen.numeric.scaling import directions
from corregen.pipeline.datasets.recipes import stored_kind
from corregen.pipeline.settings.config import Configuration
from corregen.rows.coarse_index import CoarseIndex
from corregen.rows.results_table import with_typed_ids
from corregen.validation import OptionalCount, check_setting
from extractors import catalogue
from extractors.base import Extractor
from extractors.images import read_image
from extractors.queries import quick_embeddings

_SPARE_ROWS = 200
# The view that is searched is the first of the best kind. A precomputed view beside one of texts is the images'.
_KINDS_BEST_FIRST = ["image", None, "file", "text"]


def search_in(folder: Path) -> "Search":
    """It loads no method, and so starts sooner than `corregen.load`."""
    run = StoredRun(folder)
    return Search(run, read_model(folder / MODEL_FILE).input if (folder / MODEL_FILE).exists() else None)


class Search:
    """It keeps each extractor that it has loaded."""

    def __init__(self, run: StoredRun, model_input: ModelInput | None) -> None:
        if model_input is None:
            raise InputError(
                f"{run.folder} holds no extractors to search with", advice="give a folder that corregen cluster wrote"
            )
        self._run = run
        self._input = model_input
        self._loaded: dict[str, Extractor] = {}

    def best(self, text: str | None, image: Path | None, top: int, like: object = None) -> pd.DataFrame:
        check_setting(Argument("top"), top, OptionalCount)
        with library_call():
            if like is not None and (text or image):
                raise InputError("give ", Argument("like"), " alone, without a text or an ", Argument("image"))
            query = self._query(text, image) if like is None else self._embedding_of(self._row_with_id(str(like)))
            # The index is a little coarse, so more rows than are wanted get their true cosine.
            rows = np.sort(self._index.nearest(query, top and 2 * top + _SPARE_ROWS))
            scores = np.concatenate([directions(self._index.view[block]) @ query for block in blocks(rows)])
        order = np.argsort(-scores, kind="stable")[:top]
        found = with_typed_ids(self._run.table.iloc[rows[order]], self._run.id_type).reset_index(drop=True)
        return pd.DataFrame(
            {
                "id": found["id"],
                "score": scores[order].round(4),
                "image": found["pair_image"],
                "text": found["pair_text"],
            }
        )

    @property
    def takes_text(self) -> bool:
        """Whether the run has an extractor of texts whose embeddings can be compared with the images'."""
        return self._has_joint_space and "text" in self._kinds

    def cosines_to_text(self, text: str) -> pd.Series:
        """By row, for all that were read."""
        return self._cosines(self._query(text, None))

    def cosines_to_row(self, row: int) -> pd.Series:
        """The same for a row's image, or its anchor if the views have no kinds."""
        return self._cosines(self._embedding_of(row))

    def _cosines(self, query: np.ndarray) -> pd.Series:
        return pd.Series(self._index.cosines(query), self._index.rows)

    @property
    def _has_joint_space(self) -> bool:
        table = self._run.table
        return "similarity" in table and bool(table["similarity"].notna().any())

    @cached_property
    def _kinds(self) -> list[str | None]:
        """What each view's extractor reads. It is None for precomputed embeddings, and for an unknown family."""
        kinds = {view: stored_kind(spec) for view, spec in self._input.extractors.items()}
        return [kinds.get(view) for view in self._input.views]

    @cached_property
    def _index(self) -> CoarseIndex:
        kind = min(self._kinds, key=_KINDS_BEST_FIRST.index)
        view = self._run.views()[self._kinds.index(kind)]
        return CoarseIndex(view, np.flatnonzero(self._run.table["cluster"].notna() & present_mask([view])[0]))

    def _row_with_id(self, row_id: str) -> int:
        rows = np.flatnonzero(self._run.table["id"] == row_id)
        if not len(rows):
            raise InputError(f"{self._run.folder} has no row with the id '{row_id}'", argument="like")
        return int(rows[0])

    def _embedding_of(self, row: int) -> np.ndarray:
        embedding = directions(self._index.view[np.array([row])])[0]
        if np.isnan(embedding).any():
            raise InputError("that row has no image to search by")
        return embedding

    def _query(self, text: str | None, image: Path | None) -> np.ndarray:
        """The unit embedding of a text or of an image file."""
        if bool(text and text.strip()) == (image is not None):
            raise InputError("give a text or an ", Argument("image"), " to search by, and not both")
        if image is not None:
            if not image.is_file():
                raise InputError(f"there is no file {image}", argument="image")
            return self._embedded("image", read_image(image))
        if not self._has_joint_space:
            raise InputError(
                "a search by text needs views that share a space, as those of SigLIP do",
                advice=("search by an ", Argument("image")),
            )
        return self._embedded("text", text)

    def _embedded(self, kind: str, item: Any) -> np.ndarray:
        view = self._view_of(kind)
        spec = self._input.extractors[view]
        embeddings = quick_embeddings(spec["extractor"], [item]) if kind == "text" else None
        if embeddings is None:
            if view not in self._loaded:
                self._loaded[view] = catalogue.build(spec["extractor"], "cpu", "float32")
                if spec["state"]:
                    self._loaded[view].restore(spec["state"])
            embeddings = self._loaded[view]([item])
        return directions(embeddings)[0]

    def _view_of(self, kind: str) -> str:
        config = Configuration()
        for view, view_kind in zip(self._input.views, self._kinds, strict=True):
            if view in self._input.extractors:
                check_runnable(view, self._input.extractors[view], config)
            if view_kind == kind:
                return view
        raise InputError(
            f"{self._run.folder} has no extractor for the {kind}s",
            advice=("search by a row with ", Argument("like"), ", or cluster its input without precomputed embeddings"),
        )
