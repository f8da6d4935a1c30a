"""Notice precomputed embeddings of another kind than a model was fitted on, which it would confidently misjudge."""

import numpy as np

from corregen.arrays import Arrays, without_prefix
from corregen.checks.evidence.space import sample
from corregen.errors import InputError
from corregen.io.model_file import SavedModel
from corregen.methods.base import BY_DIRECTION
from corregen.numeric.scaling import directions, unit
from corregen.numeric.whitening import Squash
from corregen.rows.table import Rows
from corregen.rows.vectors import NARROWEST_EMBEDDING

# A network's embeddings fill a narrow cone: their cosine to their mean is above the first of these. Another network's
# is below the second, and so is that of images to the mean of the captions in a joint embedding space.
_MIN_COSINE_IN_CONE = 0.6
_MAX_COSINE_OUTSIDE = 0.25
# Fewer rows may lie outside by being of a new topic.
_MIN_ROWS = 10
_MIN_WIDTH = 64


def check_vectors_fit(saved: SavedModel, rows: Rows) -> None:
    """The model's scaling holds the mean and the spread of the embeddings that it saw."""
    for index, (name, view, kind) in enumerate(zip(rows.view_names, rows.views, rows.kinds, strict=True)):
        scale = without_prefix(f"scale{index}", saved.fitted)
        if kind is not None or not _shows_distribution(saved, scale, view.shape[1]):
            continue
        given = view[sample(np.arange(len(rows)))]
        if not given.any():
            continue
        inverse = scale["inverse_deviation"]
        usual_length = np.sqrt(scale["mean"] @ scale["mean"] + np.sum(inverse[inverse > 0] ** -2))
        ignores_length = BY_DIRECTION in saved.fitted and saved.fitted[BY_DIRECTION][index]
        if not ignores_length:
            _check_length(name, given, usual_length)
        _check_direction(name, given, scale["mean"], usual_length)


def _shows_distribution(saved: SavedModel, scale: Arrays, width: int) -> bool:
    """Whether the scaling is a plain z-score of embeddings of that width."""
    is_z_score = saved.settings.get("scaling", "zscore") == "zscore"
    is_linear = scale.get("squash", 0) in (Squash.NONE, Squash.ONE_SCALE)
    return is_z_score and is_linear and width >= NARROWEST_EMBEDDING and width == len(scale.get("mean", ()))


def _check_length(name: str, given: np.ndarray, usual_length: float) -> None:
    lengths = np.linalg.norm(given, axis=1)
    lengths = lengths[lengths > 0]
    is_normalised = np.allclose(lengths, 1, atol=0.01)
    is_rescaled = abs(usual_length - 1) > 0.2 if is_normalised else abs(usual_length - 1) < 0.02
    if is_rescaled:
        raise InputError(
            f"the vectors of view {name} have a length of about {np.median(lengths):.3g}, and the model was fitted "
            f"on a length of about {usual_length:.3g}",
            advice="normalise both alike, or neither",
        )


def _check_direction(name: str, given: np.ndarray, mean: np.ndarray, usual_length: float) -> None:
    is_cone = np.linalg.norm(mean) / usual_length > _MIN_COSINE_IN_CONE and len(mean) >= _MIN_WIDTH
    if not is_cone or len(given) < _MIN_ROWS:
        return
    if np.median(directions(given) @ unit(mean[None])[0]) < _MAX_COSINE_OUTSIDE:
        raise InputError(
            f"the vectors of view {name} point elsewhere than those that the model was fitted on",
            advice="make them with the same network, and give the views in the same order",
        )
