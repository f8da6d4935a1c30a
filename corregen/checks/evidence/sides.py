"""What several checks ask about the rows' pictures and texts. Each answer is worked out once, if it is needed."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from corregen.arrays import first_equal, row_keys
from corregen.checks.evidence import sameness
from corregen.checks.evidence.space import Space
from corregen.checks.evidence.text_forms import form_of
from corregen.checks.pictures.gallery import Gallery
from corregen.checks.pictures.groups import whole_sets
from corregen.rows.table import Rows, hashes, hashes_of, text_column
from corregen.rows.vectors import subset
from extractors.measures import MEASURES

# How near two vectors of one picture, or of one text, are: as a share of the distance to their tenth neighbours.
PICTURE_SHARE, _TEXT_SHARE = 0.1, 0.01
# 1 - cosine between a notice and its resized copies.
_ALIKE = 0.15


class Sides:
    """Junk is looked for only in views that are known to be of pictures or of texts. Any views can have copies."""

    def __init__(self, rows: Rows, centre: np.ndarray | None = None, is_comparable: bool = True) -> None:
        """To compare them with other rows: those pictures' mean, and whether the vectors can be compared."""
        self.rows, self.anchor = rows, rows.sides[0] or 0
        self.spaces = [Space(view, centre if at == self.anchor else None) for at, view in enumerate(rows.views)]
        self.picture, self.text = (None if view is None else self.spaces[view] for view in rows.sides)
        self.measures = np.broadcast_to(np.zeros(1, MEASURES), len(rows)) if rows.measures is None else rows.measures
        self.is_seen, self.is_comparable = self.measures["width"] > 0, is_comparable

    @cached_property
    def picture_keys(self) -> np.ndarray:
        """Equal for the very same picture, in any run."""
        digests = self.rows.table["picture_digest"]
        return np.where(digests.notna(), hashes(digests), row_keys(self.rows.views[self.anchor]))

    @cached_property
    def text_keys(self) -> np.ndarray:
        """Equal for texts that differ only in case and spacing. A row without a text goes by that view's vector."""
        texts, view = self.rows.table["pair_text"], self.rows.sides[1]
        keys = hashes_of(" ".join(text.casefold().split()) for text in texts.fillna(""))
        return keys if view is None else np.where(texts.notna(), keys, row_keys(self.rows.views[view]))

    @cached_property
    def text_forms(self) -> pd.Series:
        """The code of each text that has a form of junk. Texts that no view reads have none."""
        texts = self.rows.table["pair_text"]
        forms = (form_of(text) if self.text is not None and isinstance(text, str) else None for text in texts)
        return text_column(forms).set_axis(texts.index).astype("category")

    @cached_property
    def gallery(self) -> Gallery:
        space = self.spaces[self.anchor] if self.is_comparable else None
        return Gallery(replace(self.rows, measures=self.measures), self.is_seen, self.picture_keys, space)

    @cached_property
    def wholes(self) -> np.ndarray:
        """For each picture of the gallery, the largest that is the same whole picture."""
        return whole_sets(self.gallery)

    @cached_property
    def same_picture(self) -> np.ndarray:
        """A grouping by the pixels, and where those cannot be seen, by equal vectors."""
        found = first_equal(self.picture_keys)
        found[self.is_seen] = self.gallery.positions[self.wholes[self.gallery.numbers[self.is_seen]]]
        return found

    @property
    def close(self) -> np.ndarray:
        """The same, but vectors need only be very near."""
        return self._by_vectors[0]

    @property
    def alike(self) -> np.ndarray:
        """A placeholder's vectors need only be near, since the test of its texts guards against a wide group."""
        return self._by_vectors[1]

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
    def _by_vectors(self) -> list[np.ndarray]:
        found, unseen, space = (
            [self.same_picture.copy() for _ in "ab"],
            np.flatnonzero(~self.is_seen),
            self.spaces[self.anchor],
        )
        if len(unseen):
            groupings = sameness.by_vectors(
                Space(subset(space.vectors, unseen), space.mean), PICTURE_SHARE, (0, _ALIKE)
            )
            for own, grouping in zip(found, groupings, strict=True):
                own[unseen] = unseen[grouping]
        return found
