"""The junk that a run found, kept so that a single new row with the same picture or text is known too."""

import numpy as np

from corregen.arrays import Arrays
from corregen.checks.issues import Issues
from corregen.checks.screen import Rows
from corregen.checks.space import Space, chunks, sample
from corregen.numeric.scaling import unit

_MOST_KEPT = 200
_SAME_COSINE = 0.999


def remember_junk(rows: Rows, issues: Issues) -> Arrays:
    known: Arrays = {}
    for cause, view in _views_by_cause(rows).items():
        if cause in issues.causes and issues.causes[cause].any():
            space = Space(rows.views[view])
            vectors, counts = np.unique(space[sample(np.flatnonzero(issues.causes[cause]))], axis=0, return_counts=True)
            known |= {f"{cause}/vectors": vectors[np.argsort(-counts)[:_MOST_KEPT]], f"{cause}/mean": space.mean}
    return known


def recognise_junk(rows: Rows, known: Arrays) -> Arrays:
    """For each cause that was remembered, whether each row has it."""
    causes = {}
    for cause, view in _views_by_cause(rows).items():
        if f"{cause}/vectors" in known:
            space, vectors, mean = Space(rows.views[view]), known[f"{cause}/vectors"], known[f"{cause}/mean"]
            cosines = (unit(space.directions(part) - mean) @ vectors.T for part in chunks(np.arange(len(space))))
            causes[cause] = np.concatenate([part.max(1) >= _SAME_COSINE for part in cosines])
    return causes


def _views_by_cause(rows: Rows) -> dict[str, int]:
    views = {"shared_picture": rows.picture_view, "notice": rows.picture_view, "shared_text": rows.text_view}
    return {cause: view for cause, view in views.items() if view is not None}
