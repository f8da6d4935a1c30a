"""What several checks ask about the rows' images and texts. Each answer is worked out once, if it is needed."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from corregen.arrays import first_equal, row_keys
from corregen.checks.evidence import sameness
from corregen.checks.evidence.space import Space
from corregen.checks.images.gallery import Gallery
from corregen.checks.images.groups import whole_sets
from corregen.checks.junk.text_forms import form_of
from corregen.rows.table import Rows, hashes, hashes_of, text_column
from corregen.rows.vectors import subset
from extractors.measures import MEASURES

# How near two embeddings of one image, or of one text, are: as a share of the distance to their tenth neighbours.
SAME_IMAGE_SHARE = 0.1
_SAME_TEXT_SHARE = 0.01
# 1 - cosine between a placeholder and its resized versions.
_SIMILAR_DISTANCE = 0.15


class CheckEvidence:
    """The evidence that the checks share. A grouping gives each row the position of its group's leader.

    Junk is looked for only in views that are known to be of images or of texts. Any views can have duplicates.
    """

    def __init__(self, rows: Rows, centre: np.ndarray | None = None, is_comparable: bool = True) -> None:
        """For a comparison with another set, give that set's mean image as `centre`.

        `is_comparable` then says whether the two sets' embeddings are in one space.
        """
        self.rows = rows
        self.is_comparable = is_comparable
        image_view, text_view = rows.sides
        self.anchor = image_view or 0
        self.spaces = [
            Space(view, centre if position == self.anchor else None) for position, view in enumerate(rows.views)
        ]
        self.image_space = None if image_view is None else self.spaces[image_view]
        self.text_space = None if text_view is None else self.spaces[text_view]
        self.measures = np.broadcast_to(np.zeros(1, MEASURES), len(rows)) if rows.measures is None else rows.measures
        self.has_pixels = self.measures["width"] > 0
        """Whether each row's pixels are at hand."""

    @cached_property
    def image_keys(self) -> np.ndarray:
        """Equal for the very same image, in any run."""
        digests = self.rows.table["picture_digest"]
        return np.where(digests.notna(), hashes(digests), row_keys(self.rows.views[self.anchor]))

    @cached_property
    def text_keys(self) -> np.ndarray:
        """Equal for texts that differ only in case and spacing. A row without a text goes by that view's vector."""
        texts = self.rows.table["pair_text"]
        view = self.rows.sides[1]
        keys = hashes_of(" ".join(text.casefold().split()) for text in texts.fillna(""))
        return keys if view is None else np.where(texts.notna(), keys, row_keys(self.rows.views[view]))

    @cached_property
    def text_forms(self) -> pd.Series:
        """The code of each text that has a form of junk. Texts that no view reads have none."""
        texts = self.rows.table["pair_text"]
        has_text_view = self.text_space is not None
        forms = (form_of(text) if has_text_view and isinstance(text, str) else None for text in texts)
        return text_column(forms).set_axis(texts.index).astype("category")

    @cached_property
    def gallery(self) -> Gallery:
        space = self.spaces[self.anchor] if self.is_comparable else None
        return Gallery(replace(self.rows, measures=self.measures), self.has_pixels, self.image_keys, space)

    @cached_property
    def whole_leaders(self) -> np.ndarray:
        """For each image of the gallery, the largest that is the same whole image."""
        return whole_sets(self.gallery)

    @cached_property
    def same_image(self) -> np.ndarray:
        """A grouping by the pixels, and where those are not at hand, by equal embeddings."""
        leaders = first_equal(self.image_keys)
        leaders[self.has_pixels] = self.gallery.positions[self.whole_leaders[self.gallery.numbers[self.has_pixels]]]
        return leaders

    @property
    def close_images(self) -> np.ndarray:
        """Like `same_image`, but the embeddings need only be very near."""
        return self._by_embeddings[0]

    @property
    def similar_images(self) -> np.ndarray:
        """A still wider grouping, for placeholders. The test of their captions guards against too wide a group."""
        return self._by_embeddings[1]

    @cached_property
    def same_text(self) -> np.ndarray:
        """A grouping by all that a row has besides its image: its text, or else its other vectors."""
        texts = self.rows.table["pair_text"]
        if texts.notna().all() or (self.image_space is not None and self.text_space is None):
            return first_equal(self.text_keys)
        others = (space for view, space in enumerate(self.spaces) if view != self.anchor)
        by_vectors = (sameness.by_vectors(space, _SAME_TEXT_SHARE)[0] for space in others)
        return first_equal(np.where(texts.notna(), self.text_keys, 0), *by_vectors)

    @cached_property
    def _by_embeddings(self) -> list[np.ndarray]:
        """`close_images` and `similar_images`, from one search among the rows whose pixels are not at hand."""
        floors = (0, _SIMILAR_DISTANCE)
        groupings = [self.same_image.copy() for _ in floors]
        unseen = np.flatnonzero(~self.has_pixels)
        if len(unseen):
            space = self.spaces[self.anchor]
            unseen_space = Space(subset(space.vectors, unseen), space.mean)
            unseen_groupings = sameness.by_vectors(unseen_space, SAME_IMAGE_SHARE, floors)
            for grouping, leaders in zip(groupings, unseen_groupings, strict=True):
                grouping[unseen] = unseen[leaders]
        return groupings
