"""Which images of one set are in another, and which could not be compared."""

from functools import cached_property

import numpy as np
import pandas as pd

from corregen.checks.evidence import embeddings
from corregen.checks.evidence.shared import CheckEvidence, image_view_of
from corregen.checks.images.aligned import Likeness
from corregen.checks.images.between import matching_images
from corregen.rows.table import Rows


class Comparison:
    """The pixels decide where both images are at hand, and the embeddings where they are not."""

    def __init__(self, rows: Rows, other: Rows, has_one_model: bool = False) -> None:
        """With `has_one_model` the embeddings are known to be comparable, as those of one input are."""
        self.has_one_extractor = has_one_model or have_one_extractor(rows, other)
        self.has_one_space = has_one_model or (self.has_one_extractor and not _seem_of_two_models(rows, other))
        """Whether the embeddings can rule a match out. A match that they show counts in any case."""
        self.theirs = CheckEvidence(other, is_comparable=self.has_one_space)
        # Centred on the other set, so that no row's match depends on the rows that come with it.
        centre = self.theirs.spaces[self.theirs.image_view].mean if self.has_one_extractor else None
        self.ours = CheckEvidence(rows, centre)

    @property
    def ours_not_compared(self) -> np.ndarray:
        """For each of our rows: whether it could be compared with none of theirs."""
        return ~(self.has_one_space | (self.ours.has_pixels & self.theirs.has_pixels.any()))

    @property
    def theirs_not_compared(self) -> np.ndarray:
        return ~(self.has_one_space | (self.theirs.has_pixels & self.ours.has_pixels.any()))

    @cached_property
    def matches(self) -> pd.DataFrame:
        """The `key` of one of our images, a `row` of theirs that has it or may, and the `level` of their likeness."""
        ours = self.ours
        theirs = self.theirs
        found = [self._equal_files()]
        if len(ours.gallery) and len(theirs.gallery):
            found.append(self._by_pixels())
        if self.has_one_extractor and not (ours.has_pixels.all() and theirs.has_pixels.all()):
            found.append(self._by_embeddings())
        pairs = pd.concat(found)
        columns = {"key": ours.image_keys[pairs["our"]], "row": pairs["their"], "level": pairs["level"]}
        return pd.DataFrame(columns).drop_duplicates(ignore_index=True)

    def best_matches(self) -> pd.DataFrame:
        """For each of our rows, by position: the `level`, which is 0 without a match, and their `id`."""
        best = self.matches.sort_values("level", ascending=False, kind="stable").drop_duplicates("key")
        best = best.assign(id=self.theirs.rows.table["id"].array[best["row"]])
        best = best.set_index("key").reindex(self.ours.image_keys).reset_index(drop=True)
        return best[["id"]].assign(level=best["level"].fillna(0).astype(int))

    def _equal_files(self) -> pd.DataFrame:
        rows = np.flatnonzero(self.ours.rows.table["picture_digest"].notna())
        distinct, firsts = np.unique(self.theirs.image_keys, return_index=True)
        places = pd.Index(distinct).get_indexer(self.ours.image_keys[rows])
        is_found = places >= 0
        return pd.DataFrame({"our": rows[is_found], "their": firsts[places[is_found]], "level": int(Likeness.WHOLE)})

    def _by_pixels(self) -> pd.DataFrame:
        ours = self.ours.gallery
        theirs = self.theirs.gallery
        images = matching_images(ours, theirs)
        return images.assign(our=ours.positions[images["our"]], their=theirs.positions[images["their"]])

    def _by_embeddings(self) -> pd.DataFrame:
        ours, theirs = (evidence.spaces[evidence.image_view] for evidence in (self.ours, self.theirs))
        pairs = pd.concat([embeddings.equal_rows(ours.vectors, theirs.vectors), embeddings.near_rows(ours, theirs)])
        has_both_images = self.ours.has_pixels[pairs["our"]] & self.theirs.has_pixels[pairs["their"]]
        return pairs[~has_both_images]


def have_one_extractor(rows: Rows, other: Rows) -> bool:
    """Whether the images' embeddings are of one extractor, or are both precomputed and of one width."""
    return _extractor_and_width(rows) == _extractor_and_width(other)


def _extractor_and_width(rows: Rows) -> tuple[str | None, int]:
    """The extractor is None for precomputed embeddings."""
    view = image_view_of(rows)
    extractor = rows.kinds[view] and rows.view_names[view]
    return extractor, rows.views[view].shape[1]


def _seem_of_two_models(rows: Rows, other: Rows) -> bool:
    """Only precomputed embeddings do not say what made them."""
    ours = rows.views[image_view_of(rows)]
    theirs = other.views[image_view_of(other)]
    is_precomputed = rows.kinds[image_view_of(rows)] is None
    return is_precomputed and embeddings.seem_of_two_spaces(ours, theirs)
