"""Find the directions in which text embeddings differ by their language, so that clusters can do without them."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from corregen.numeric.scaling import Projection

# A smaller group makes no cluster of its own.
_MIN_ROWS = 10
_MIN_SHARE = 0.01
_MAX_AXES = 30
# An offset counts if its square is this many times what sampling would give, and this share of the texts' variance.
_TIMES_CHANCE = 4
_MIN_VARIANCE_SHARE = 0.1
_RIDGE = 1.0


def without_languages(images: np.ndarray, texts: np.ndarray, languages: Sequence[str]) -> Projection | None:
    """The projection that removes each language's offset from the commonest one. None if there is no such offset.

    A language may have subjects of its own. So its offset is the part of its mean that its images do not explain.
    """
    names, numbers, counts = np.unique(languages, return_inverse=True, return_counts=True)
    main, *others = np.argsort(-counts, kind="stable")[: _MAX_AXES + 1]
    others = [other for other in others if counts[other] >= max(_MIN_ROWS, _MIN_SHARE * len(texts))]
    if not others:
        return None
    image_means, text_means = (
        np.stack([view[numbers == number].mean(0) for number in range(len(names))]) for view in (images, texts)
    )
    centred_images = images - image_means[numbers]
    centred_texts = texts - text_means[numbers]
    gram = centred_images.T @ centred_images
    ridge = _RIDGE * gram.diagonal().mean() + 1e-9
    to_texts = linalg.solve(gram + ridge * np.eye(len(gram)), centred_images.T @ centred_texts)
    offsets = (text_means - text_means[main] - (image_means - image_means[main]) @ to_texts)[others]
    by_chance = 1 / counts[others] + 1 / counts[main]
    shares = (offsets**2).sum(1) / (centred_texts.var(0).sum() + 1e-12)
    offsets = offsets[shares > np.maximum(_TIMES_CHANCE * by_chance, _MIN_VARIANCE_SHARE)]
    if not len(offsets) or 4 * len(offsets) > texts.shape[1]:
        return None
    return Projection(text_means[main].astype(np.float32), linalg.orth(offsets.T).T.astype(np.float32))
