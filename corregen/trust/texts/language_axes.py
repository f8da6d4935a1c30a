"""Find the directions in which text embeddings differ by their language, so that clusters can do without them."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from corregen.numeric.scaling import Projection

# A smaller group makes no cluster of its own.
_MIN_ROWS = 10
_MIN_SHARE = 0.01
_MAX_AXES = 30
# Two means are apart if their squared distance is this many times what sampling gives, and this share of the variance.
_TIMES_CHANCE = 3
_MIN_VARIANCE_SHARE = 0.1


def without_languages(images: np.ndarray, texts: np.ndarray, languages: Sequence[str]) -> Projection | None:
    """The projection that removes each language's offset from the commonest one. None if there is no such offset.

    A language whose images are apart too has subjects of its own, or was guessed from a subject's words. It stays.
    """
    _, numbers, counts = np.unique(languages, return_inverse=True, return_counts=True)
    main, *others = np.argsort(-counts, kind="stable")[: _MAX_AXES + 1]
    is_main = numbers == main
    offsets = []
    for other in others:
        is_other = numbers == other
        if counts[other] < max(_MIN_ROWS, _MIN_SHARE * len(texts)):
            break
        if _are_apart(texts[is_other], texts[is_main]) and not _are_apart(images[is_other], images[is_main]):
            offsets.append(texts[is_other].mean(0) - texts[is_main].mean(0))
    if not offsets or 4 * len(offsets) > texts.shape[1]:
        return None
    axes = linalg.orth(np.transpose(offsets)).T
    return Projection(texts[is_main].mean(0).astype(np.float32), axes.astype(np.float32))


def _are_apart(rows: np.ndarray, main_rows: np.ndarray) -> bool:
    squared_distance = ((rows.mean(0) - main_rows.mean(0)) ** 2).sum()
    by_chance = 1 / len(rows) + 1 / len(main_rows)
    return bool(squared_distance > max(_TIMES_CHANCE * by_chance, _MIN_VARIANCE_SHARE) * main_rows.var(0).sum())
