"""Join what the method found in the rows that it saw with what the screening found in all of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corregen.arrays import Arrays, without_prefix
from corregen.checks.issues import Issues
from corregen.checks.known_junk import recognise_junk
from corregen.checks.screen import Rows, screen
from corregen.checks.topics import Topics
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import BY_ROW, Clustering, as_paired
from corregen.trust.suspects import Suspect
from extractors.sources.sample import Sample


def sides_of(kinds: Sequence[str | None], samples: Sequence[Sample]) -> tuple[int | None, int | None]:
    """The first view of pictures and the first of texts. `kinds` says what each view's extractor reads.

    A ready view has no kind. Of two views beside pictures or texts, the anchor is taken for the picture's.
    """
    if len(kinds) == 2 and None in kinds and any(s.image or s.text or s.text_file for s in samples):
        return (1, 0) if kinds[0] == "text" or kinds[1] == "image" else (0, 1)
    return kinds.index("image") if "image" in kinds else None, kinds.index("text") if "text" in kinds else None


def rows_to_screen(
    views: Sequence[np.ndarray],
    kinds: Sequence[str | None],
    samples: Sequence[Sample],
    root: Path,
    encoding: str,
    measures: np.ndarray | None,
) -> Rows:
    texts = [sample.shown_text(root, encoding) for sample in samples]
    return Rows(views, *sides_of(kinds, samples), texts if any(texts) else None, measures, None in kinds)


def with_junk(
    model: Method, views: list[np.ndarray], issues: Issues, clustering: Clustering, suspects: list[Suspect]
) -> tuple[Clustering, list[Suspect]]:
    """Turn results for the rows that are not junk into results for all. Junk gets its nearest cluster and no trust."""
    junk, seen = np.flatnonzero(issues.junk), np.flatnonzero(~issues.junk)
    if not len(junk):
        return clustering, suspects
    placed, order = _distrusted(steps.assign(model, [view[junk] for view in views])), np.r_[seen, junk].argsort()
    fields: dict[str, Any] = {
        name: np.concatenate([own, getattr(placed, name)], axis=-1)[..., order]
        for name, own in _by_row(clustering).items()
    }
    partners = as_paired(views)
    partners[:, seen] = seen[clustering.partners]
    return replace(clustering, partners=partners, **fields), _junk_first(issues, suspects)


def check_new_rows(
    model: Method,
    rows: Rows,
    curation: Arrays | None,
    sides: Sequence[str],
    threshold: float,
    worst_share: float | None = None,
) -> tuple[Clustering, list[Suspect], Issues]:
    """All that a run finds, for rows that were not fitted. `curation` is the run's; None looks for no junk."""
    views = list(rows.views)
    issues = Issues.none(len(views[0]))
    if curation is not None:
        issues = screen(rows, recognise_junk(rows, without_prefix("junk", curation)))
    clustering, seen, suspects = steps.assign(model, views), ~issues.junk, []
    if seen.any():
        own_views = [view[seen] for view in views]
        own: dict[str, Any] = {name: field[..., seen] for name, field in _by_row(clustering).items()}
        suspects = steps.suspects(
            model, own_views, replace(clustering, partners=as_paired(own_views), **own), sides, threshold, worst_share
        )
    suspects = _junk_first(issues, suspects)
    topics = without_prefix("topics", curation or {})
    if topics:
        issues = with_off_topic(issues, Topics(**topics).is_far(views), suspects)
    return _distrusted(clustering, issues.junk), suspects, issues


def with_off_topic(issues: Issues, is_far: np.ndarray, suspects: list[Suspect]) -> Issues:
    """A flagged pair is not a right pair that is off topic."""
    is_far = is_far.copy()
    is_far[[suspect.row for suspect in suspects]] = False
    return issues.plus(off_topic=is_far)


def _by_row(clustering: Clustering) -> Arrays:
    return {name: field for name in BY_ROW if (field := getattr(clustering, name)) is not None}


def _distrusted(clustering: Clustering, rows: np.ndarray | slice = slice(None)) -> Clustering:
    if clustering.trust is None:
        return clustering
    trust = clustering.trust.copy()
    trust[1:, rows] = 0
    return replace(clustering, trust=trust)


def _junk_first(issues: Issues, suspects: list[Suspect]) -> list[Suspect]:
    """`suspects` number their rows among those that are not junk."""
    seen = np.flatnonzero(~issues.junk).tolist()
    junk = [Suspect(row, 0.0, 1, issues.reason(row), None) for row in np.flatnonzero(issues.junk).tolist()]
    return junk + [
        suspect._replace(row=seen[suspect.row], partner=None if suspect.partner is None else seen[suspect.partner])
        for suspect in suspects
    ]
