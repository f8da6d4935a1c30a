"""What several checks ask about the rows' pictures and texts. Each answer is worked out once, if it is needed."""

from functools import cached_property

import numpy as np

from corregen.arrays import first_equal, row_keys
from corregen.checks import sameness
from corregen.checks.space import Space
from corregen.rows.table import Rows, hashes
from extractors.measures import MEASURES

# How near two vectors of one picture, or of one text, are: as a share of the distance to their tenth neighbours.
_PICTURE_SHARE, _TEXT_SHARE = 0.1, 0.01
# 1 - cosine between a notice and its resized copies.
_ALIKE = 0.15


class Sides:
    """Junk is looked for only in views that are known to be of pictures or of texts. Any views can have copies."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.anchor = rows, rows.sides[0] or 0
        self.spaces = list(map(Space, rows.views))
        self.picture, self.text = (None if view is None else self.spaces[view] for view in rows.sides)
        self.measures = np.broadcast_to(np.zeros(1, MEASURES), len(rows)) if rows.measures is None else rows.measures
        self.is_measured = bool(self.measures["width"].all())

    @cached_property
    def picture_keys(self) -> np.ndarray:
        """Equal for the very same picture, in any run."""
        digests = self.rows.table["picture_digest"]
        return np.where(digests.notna(), hashes(digests), row_keys(self.rows.views[self.anchor]))

    @cached_property
    def text_keys(self) -> np.ndarray:
        """Equal for texts that differ only in case and spacing. A row without a text goes by that view's vector."""
        texts, view = self.rows.table["pair_text"], self.rows.sides[1]
        keys = hashes(texts.map(lambda text: " ".join(text.casefold().split()), na_action="ignore"))
        return keys if view is None else np.where(texts.notna(), keys, row_keys(self.rows.views[view]))

    @property
    def same_picture(self) -> np.ndarray:
        return self._picture_groupings[0]

    @property
    def alike(self) -> np.ndarray:
        """A placeholder's vectors need only be close, since the test of its texts guards against a wide group."""
        return self._picture_groupings[-1]

    @cached_property
    def same_text(self) -> np.ndarray:
        """A grouping by all that a row has besides its picture: its text, or else its other vectors."""
        texts = self.rows.table["pair_text"]
        if texts.notna().all() or (self.picture is not None and self.text is None):
            return first_equal(self.text_keys)
        others = (space for view, space in enumerate(self.spaces) if view != self.anchor)
        by_vectors = (sameness.by_vectors(space, _TEXT_SHARE)[0] for space in others)
        return first_equal(np.where(texts.notna(), self.text_keys, 0), *by_vectors)

    @cached_property
    def _picture_groupings(self) -> list[np.ndarray]:
        if self.is_measured:
            return [sameness.by_thumbnails(self.measures, self.spaces[self.anchor])]
        return sameness.by_vectors(self.spaces[self.anchor], _PICTURE_SHARE, (0, _ALIKE))
