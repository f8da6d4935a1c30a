"""What several checks ask about the rows' images and texts. Each answer is worked out once, if it is needed."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import Image

from corregen.arrays import View, first_equal, row_keys
from corregen.checks.evidence import sameness
from corregen.checks.evidence.space import Space
from corregen.checks.images.gallery import Gallery
from corregen.checks.images.groups import whole_sets
from corregen.checks.issues import having
from corregen.checks.junk.text_forms import form_of
from corregen.rows.table import Rows, hashes, hashes_of, text_column
from corregen.rows.vectors import subset
from extractors.errors import ExtractionError
from extractors.images import read_image
from extractors.measures import MEASURES

# How near two embeddings of one image, or of one text, are: as a share of the distance to their tenth neighbours.
SAME_IMAGE_SHARE = 0.1
_SAME_TEXT_SHARE = 0.01
# 1 - cosine between a placeholder and its resized versions.
_SIMILAR_DISTANCE = 0.15


def image_view_of(rows: Rows) -> int:
    """The position of the view in which images are compared. It is the first if none is known to be of images."""
    image_view, _ = rows.image_and_text_views
    return image_view or 0


def has_images(rows: Rows) -> bool:
    """False if every row's image would be a text or another file. A precomputed view may be of images."""
    return rows.kinds[image_view_of(rows)] in ("image", None)


class CheckEvidence:
    """The rows as a check sees them. A grouping gives each row the position of its group's leader.

    Junk is looked for only in views that are known to be of images or of texts. Any views can have duplicates.
    """

    def __init__(self, rows: Rows, centre: np.ndarray | None = None, is_comparable: bool = True) -> None:
        """For a comparison with another set, give that set's mean image as `centre`.

        `is_comparable` then says whether the two sets' embeddings are in one space.
        """
        self.rows = rows
        self.table = rows.table
        """The rows' ids, captions and splits, and the columns of the checks that have run."""
        self.is_comparable = is_comparable
        image_view, text_view = rows.image_and_text_views
        self.image_view = image_view_of(rows)
        self._text_view = text_view
        self.spaces = [
            Space(view, centre if position == self.image_view else None) for position, view in enumerate(rows.views)
        ]
        self.image_space = None if image_view is None else self.spaces[image_view]
        self.text_space = None if text_view is None else self.spaces[text_view]
        self.measures = np.broadcast_to(np.zeros(1, MEASURES), len(rows)) if rows.measures is None else rows.measures
        self.has_pixels = self.measures["width"] > 0
        """Whether each row's pixels are at hand."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def captions(self) -> pd.Series:
        """A row without one has an empty text."""
        return self.table["pair_text"].fillna("")

    @property
    def image_embeddings(self) -> View | None:
        """Index it with positions to read those rows. None if no view is of the images."""
        return None if self.image_space is None else self.image_space.vectors

    @property
    def caption_embeddings(self) -> View | None:
        return None if self.text_space is None else self.text_space.vectors

    def image(self, position: int) -> Image.Image | None:
        """A row's image in RGB, or None if it is not at hand."""
        source = self.rows.image_file(self.table.index[position])
        with suppress(ExtractionError, FileNotFoundError):
            return None if source is None else read_image(source, None)
        return None

    def measure(self, name: str) -> np.ndarray:
        """A measure of the images' quality, from `extractors.measures`. NaN for an image that was not measured."""
        is_measured = self.has_pixels & ~np.isnan(self.measures["sharpness"])
        return np.where(is_measured, self.measures[name], np.float32("nan"))

    def has_issue(self, *issues: str) -> np.ndarray:
        """Whether a shipped check has found any of `issues` in each row so far."""
        return having(self.table, *issues)

    @cached_property
    def image_keys(self) -> np.ndarray:
        """Equal for the very same image, in any run."""
        digests = self.rows.table["picture_digest"]
        return np.where(digests.notna(), hashes(digests), row_keys(self.rows.views[self.image_view]))

    @cached_property
    def text_keys(self) -> np.ndarray:
        """Equal for texts that differ only in case and spacing. A row without a text goes by that view's embedding."""
        texts = self.rows.table["pair_text"]
        view = self._text_view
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
        space = self.spaces[self.image_view] if self.is_comparable else None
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
        """A grouping by all that a row has besides its image: its text, or else its other embeddings."""
        texts = self.rows.table["pair_text"]
        if texts.notna().all() or (self.image_space is not None and self.text_space is None):
            return first_equal(self.text_keys)
        others = (space for view, space in enumerate(self.spaces) if view != self.image_view)
        by_embeddings = (sameness.by_embeddings(space, _SAME_TEXT_SHARE)[0] for space in others)
        return first_equal(np.where(texts.notna(), self.text_keys, 0), *by_embeddings)

    @cached_property
    def _by_embeddings(self) -> list[np.ndarray]:
        """`close_images` and `similar_images`, from one search among the rows whose pixels are not at hand."""
        floors = (0, _SIMILAR_DISTANCE)
        groupings = [self.same_image.copy() for _ in floors]
        unseen = np.flatnonzero(~self.has_pixels)
        if len(unseen):
            space = self.spaces[self.image_view]
            unseen_space = Space(subset(space.vectors, unseen), space.mean)
            unseen_groupings = sameness.by_embeddings(unseen_space, SAME_IMAGE_SHARE, floors)
            for grouping, leaders in zip(groupings, unseen_groupings, strict=True):
                grouping[unseen] = unseen[leaders]
        return groupings
