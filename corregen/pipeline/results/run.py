"""One method's run at one noise level with one seed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from corregen.arrays import View, from_arrays, row_keys
from corregen.evaluation.metrics import MAX_PAIRS_RETRIEVED
from corregen.evaluation.noise import Noise
from corregen.io.model_file import SavedModel
from corregen.io.storage import read_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.pipeline.results import run_files
from corregen.pipeline.results.run_files import READOUT_FILE, RunFiles, in_cache
from corregen.rows.vectors import read_views, subset

Restore = Callable[[SavedModel], Method]


class Run:
    """A run on its training rows. Every array has a row for each of them, and is read when it is first used.

    `scored_on` is "observed" for the rows as training saw them, or "clean" for the same without their corruption.
    """

    def __init__(self, files: RunFiles, scored_on: str, restore: Restore) -> None:
        self.scored_on = scored_on
        self._files = files
        self._restore = restore

    @cached_property
    def ids(self) -> np.ndarray:
        return run_files.read_column(self._files.join, "id")[self._rows].to_numpy(object)

    @cached_property
    def labels(self) -> np.ndarray | None:
        """The class of each row's anchor, or None if the data set has no labels."""
        return run_files.as_labels(run_files.read_column(self._files.join, "label")[self._rows])

    @cached_property
    def views(self) -> list[np.ndarray]:
        """The views with their noise."""
        return [np.asarray(view) for view in self.stored_views]

    @cached_property
    def stored_views(self) -> list[View]:
        """As `views`, but one that no noise touched stays on the disk until it is indexed."""
        if self.scored_on == "clean":
            return self._noise.mismatched(self.original_views)
        return self._noise.observed(self.original_views)

    @cached_property
    def original_views(self) -> list[View]:
        """The views without any noise. They stay on the disk until they are indexed."""
        return [subset(view, self._rows) for view in read_views(in_cache(self._files.join))[0]]

    @property
    def sources(self) -> np.ndarray:
        """[views, N]: the row from which each row got each of its views."""
        return self._noise.partners

    @cached_property
    def is_mismatched(self) -> np.ndarray:
        """True for a row that was given a view of another row, unless the two are duplicates in either view.

        Another caption of the same image, or the same caption again, leaves the pair right.
        """
        anchor_keys, *other_keys = map(row_keys, self.original_views)
        is_wrong = [
            (anchor_keys[sources] != anchor_keys) & (keys[sources] != keys)
            for keys, sources in zip(other_keys, self.sources[1:], strict=True)
        ]
        return np.asarray(np.any(is_wrong, axis=0))

    @cached_property
    def model(self) -> Method:
        model = self._restore(run_files.saved_model(self._files, self.scored_on))
        if self._files.noise.is_dir():
            steps.remember_training_views(model, self.stored_views)
        return model

    @property
    def clusters(self) -> np.ndarray:
        return self._clustering.labels

    @property
    def aligned_sources(self) -> np.ndarray:
        """[views, N]: the `sources` after the method's read-out has re-paired the rows."""
        return np.take_along_axis(self.sources, self._clustering.partners, axis=1)

    @property
    def trust(self) -> np.ndarray | None:
        """The method's probability that each pair is right, or None if it does not judge pairs."""
        return self._clustering.pair_trust

    @property
    def estimated_mismatch(self) -> float | None:
        """The share of the pairs that the method takes to be wrong, or None if it cannot say."""
        return self._clustering.mismatch_rate

    @property
    def can_predict(self) -> bool:
        """False for a user's method whose own `_read_out` gives clusters and keeps nothing for new rows."""
        return {"centres", "widths"} <= self._clustering.fitted.keys()

    @cached_property
    def can_embed(self) -> bool:
        return self.can_predict and steps.has_embedding(self.model)

    @cached_property
    def embeddings(self) -> list[np.ndarray] | None:
        """`model.embed(views)`, or None if the method does not match its views in one space."""
        return self.model.embed(self.views) if self.can_embed else None

    def embeddings_of(self, rows: np.ndarray) -> list[np.ndarray]:
        """The embeddings of `rows[v]` of each view v. A large data set is not embedded whole for them."""
        if len(self._rows) <= MAX_PAIRS_RETRIEVED and self.embeddings is not None:
            return [embeddings[taken] for embeddings, taken in zip(self.embeddings, rows, strict=True)]
        return self.model.embed([view[taken] for view, taken in zip(self.stored_views, rows, strict=True)])

    @cached_property
    def _rows(self) -> np.ndarray:
        used = read_views(in_cache(self._files.join))[1]
        has_holdout = len(self.clusters) < len(used)
        return run_files.read_split(self._files.noise).training if has_holdout else used

    @cached_property
    def _noise(self) -> Noise:
        return run_files.read_noise(self._files.noise)

    @cached_property
    def _clustering(self) -> Clustering:
        arrays, _ = read_arrays(self._files.readout / READOUT_FILE)
        return from_arrays(Clustering, run_files.read_out_of(arrays, self.scored_on))


class HeldOutRun(Run):
    """A run on its held-out rows. They have no noise, and the frozen model assigns each to a cluster."""

    def __init__(self, observed: Run) -> None:
        super().__init__(observed._files, "heldout", observed._restore)
        self._observed = observed

    @cached_property
    def model(self) -> Method:
        return self._observed.model

    @property
    def can_predict(self) -> bool:
        return self._observed.can_predict

    @property
    def estimated_mismatch(self) -> None:
        """The model's estimate is of its training rows."""

    @cached_property
    def _rows(self) -> np.ndarray:
        return run_files.read_split(self._files.noise).heldout

    @cached_property
    def _noise(self) -> Noise:
        return Noise.draw(len(self._rows), len(self.original_views), mismatch=0, corruption=0, seed=0)

    @cached_property
    def _clustering(self) -> Clustering:
        return steps.assign(self.model, self.stored_views)
