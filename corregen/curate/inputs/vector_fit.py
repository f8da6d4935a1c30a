"""Notice precomputed embeddings of another kind than a model was fitted on, which it would confidently misjudge."""

import numpy as np

from corregen.arrays import without_prefix
from corregen.checks.evidence.space import sample
from corregen.errors import InputError
from corregen.io.model_file import SavedModel
from corregen.methods.base import BY_DIRECTION
from corregen.numeric.scaling import directions, unit
from corregen.numeric.whitening import Squash
from corregen.rows.table import Rows
from corregen.rows.vectors import NARROWEST_EMBEDDING

# A network's vectors fill a narrow cone: their cosine to their mean is above the first, and another network's below
# the second. So are pictures' vectors to the mean of the texts' in a shared space.
_IN_A_CONE, _OUTSIDE = 0.6, 0.25
# Fewer rows may lie outside by being of a new topic.
_FEWEST_ROWS, _LEAST_WIDTH = 10, 64


def check_vectors_fit(saved: SavedModel, rows: Rows) -> None:
    """The model's scaling holds the mean and the spread of the vectors that it saw."""
    for index, (name, view, kind) in enumerate(zip(rows.view_names, rows.views, rows.kinds, strict=True)):
        scale = without_prefix(f"scale{index}", saved.fitted)
        is_plain = saved.settings.get("scaling", "zscore") == "zscore" and scale.get("squash", 0) in (
            Squash.NONE,
            Squash.ONE_SCALE,
        )
        if kind or not is_plain or not NARROWEST_EMBEDDING <= view.shape[1] == len(scale.get("mean", ())):
            continue
        mean, inverse, given = scale["mean"], scale["inverse_deviation"], view[sample(np.arange(len(rows)))]
        usual, lengths = np.sqrt(mean @ mean + np.sum(inverse[inverse > 0] ** -2)), np.linalg.norm(given, axis=1)
        if not (lengths := lengths[lengths > 0]).size:
            continue
        is_rescaled = abs(usual - 1) > 0.2 if np.allclose(lengths, 1, atol=0.01) else abs(usual - 1) < 0.02
        if is_rescaled and not (BY_DIRECTION in saved.fitted and saved.fitted[BY_DIRECTION][index]):
            raise InputError(
                f"the vectors of view {name} have a length of about {np.median(lengths):.3g}, and the model was fitted "
                f"on a length of about {usual:.3g}; normalise both alike, or neither"
            )
        in_cone = np.linalg.norm(mean) / usual > _IN_A_CONE and len(given) >= _FEWEST_ROWS and len(mean) >= _LEAST_WIDTH
        if in_cone and np.median(directions(given) @ unit(mean[None])[0]) < _OUTSIDE:
            raise InputError(
                f"the vectors of view {name} point elsewhere than those that the model was fitted on; make them with "
                "the same network, and give the views in the same order"
            )
