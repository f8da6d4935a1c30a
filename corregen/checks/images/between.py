"""The images of one gallery that are in another.

Two frames of a fixed camera agree but for a small region, as a photograph and its watermarked version do. What tells
them apart is the other images: many frames share that background, each with something else before it.
"""

import numpy as np
import pandas as pd

from corregen.checks.images.aligned import Likeness, differ_before_one_background
from corregen.checks.images.gallery import Gallery

# A background is shared if so many further images have it. They are sought among this many in each gallery.
_FEWEST_SHARING = 3
_LOOKED_AT = 8


def matching_images(ours: Gallery, theirs: Gallery) -> pd.DataFrame:
    """A line for each pair of different files that are alike: `our` number, `their` number, and the `level`."""
    pairs = _shortlist(ours, theirs)
    levels = np.zeros(len(pairs), int)
    needs_background = np.zeros(len(pairs), bool)
    for index, (our, their) in enumerate(pairs.tolist()):
        if ours.is_same_whole(our, theirs, their):
            levels[index] = Likeness.WHOLE
            continue
        found = ours.overlay(our, theirs, their)
        levels[index] = found.likeness
        # A crop or a mirror image that agrees everywhere is a duplicate, whatever its background.
        needs_background[index] = found.likeness == Likeness.SAME and (found.differs_locally or not found.is_reframed)
    unsure = np.flatnonzero(needs_background)
    levels[unsure[_share_a_background(ours, theirs, pairs[unsure])]] = Likeness.DOUBTFUL
    return pd.DataFrame({"our": pairs[:, 0], "their": pairs[:, 1], "level": levels})[levels > 0]


def _shortlist(ours: Gallery, theirs: Gallery) -> np.ndarray:
    all_ours, all_theirs = np.arange(len(ours)), np.arange(len(theirs))
    lists = [ours.by_thumbnails(all_ours, theirs, all_theirs, is_whole) for is_whole in (True, False)]
    lists.append(ours.by_embeddings(all_ours, theirs, all_theirs))
    pairs = np.unique(np.concatenate(lists), axis=0)
    return pairs[ours.keys[pairs[:, 0]] != theirs.keys[pairs[:, 1]]]


def _share_a_background(ours: Gallery, theirs: Gallery, pairs: np.ndarray) -> np.ndarray:
    """For each pair: whether many further images have its background, and differ from both of its images."""
    if not len(pairs):
        return np.zeros(0, bool)
    nearest = [(gallery, theirs.nearest(pairs[:, 1], gallery, _LOOKED_AT)) for gallery in (theirs, ours)]

    def is_shared(index: int) -> bool:
        our, their = pairs[index].tolist()
        counted = {ours.keys[our], theirs.keys[their]}
        pair = [sketch for sketch in (theirs.sketch(their), ours.sketch(our)) if sketch is not None]
        n_sharing = 0
        for gallery, numbers in nearest:
            for number in numbers[index].tolist():
                if gallery.keys[number] in counted:
                    continue
                counted.add(gallery.keys[number])
                sketch = gallery.sketch(number)
                if sketch is not None and all(differ_before_one_background(one, sketch) for one in pair):
                    n_sharing += 1
                if n_sharing == _FEWEST_SHARING:
                    return True
        return False

    return np.array([is_shared(index) for index in range(len(pairs))])
