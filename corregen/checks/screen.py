"""Look for junk and copies, before anything is fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.arrays import Arrays
from corregen.checks import sameness
from corregen.checks.copies import EQUAL, find_copies
from corregen.checks.issues import CAUSES, Issues
from corregen.checks.recurring import LEAST_REPEATS, with_unrelated_partners
from corregen.checks.space import Space
from corregen.checks.stock_texts import is_file_name, is_stock_phrase

# Of 255 levels. A sensor's noise spans about 5, and the flattest of 5,800 photos 105.
_BLANK_CONTRAST = 10
_TINY_SIDE, _TINY_SHARE = 64, 1 / 4
# The percentage of a notice that is bare background. No photo of those 5,800 has over 72.
_NOTICE_PLAIN, _USUAL_PLAIN = 80, 50
# How near two vectors of one picture, or of one text, are: as a share of the distance to their tenth neighbours.
_PICTURE_SHARE, _TEXT_SHARE = 0.1, 0.01
# 1 - cosine between a notice and its resized copies.
_ALIKE = 0.15


class Rows(NamedTuple):
    """What is known of the rows. Whatever is None is done without."""

    views: Sequence[np.ndarray]
    picture_view: int | None = None
    text_view: int | None = None
    texts: Sequence[str] | None = None
    measures: np.ndarray | None = None
    """A record for each picture, as `extractors.measures` takes them. A width of 0 marks one that was not measured."""
    are_ready: bool = False
    """The vectors came with the data, so equal texts do not prove them equal."""


def screen(rows: Rows, known: Arrays | None = None) -> Issues:
    """Junk is looked for only in views that are known to be pictures or texts. Any views can have copies.

    `known` marks, by cause, rows that are already known to be junk.
    """
    anchor = rows.picture_view or 0
    space, measures = Space(rows.views[anchor]), rows.measures
    if measures is not None and measures["width"].all():
        pictures, areas = sameness.by_thumbnails(measures, space), measures["width"].astype(int) * measures["height"]
        alike = pictures
    else:
        # For placeholders the vectors need only be close, since the test of their texts guards against a wide group.
        (pictures, alike), areas = sameness.by_vectors(space, _PICTURE_SHARE, (0, _ALIKE)), None
    texts = _same_texts(rows, anchor)

    causes = {} if measures is None else _poor_pictures(measures)
    if rows.texts is not None and rows.text_view is not None:
        causes |= _poor_texts(rows.texts)
    issues = Issues.none(len(space)).plus(**causes, **known or {})
    if rows.picture_view is not None and rows.text_view is not None:
        text_space, usable = Space(rows.views[rows.text_view]), ~issues.junk
        shared_picture = with_unrelated_partners(space, alike, text_space, texts, usable)
        shared_text = with_unrelated_partners(text_space, texts, space, pictures, usable & ~shared_picture)
        issues = issues.plus(shared_picture=shared_picture, shared_text=shared_text)
        issues = issues.plus(notice=_notices(alike, texts, issues, measures))
    # A row is one kind of junk, so that the counts add up. With no picture to describe, its text is beside the point.
    has_picture = ~issues.having("placeholder", "blank")
    of_texts = {
        cause: found & has_picture for cause, found in issues.causes.items() if CAUSES[cause][0] == "boilerplate"
    }
    issues = Issues(issues.causes | of_texts, issues.duplicate_of)

    copies = find_copies(space, pictures, texts, areas)
    # Junk is not also a copy, and so is never the best copy of a row that is kept.
    is_copy = (copies.duplicate_of >= 0) & ~issues.junk & ~issues.junk[copies.duplicate_of]
    for at, view in enumerate(rows.views if rows.are_ready else []):
        if at != anchor:
            is_copy[is_copy] = Space(view).distances(np.flatnonzero(is_copy), copies.duplicate_of[is_copy]) < EQUAL
    causes = {cause: found & is_copy for cause, found in copies.causes.items()}
    return Issues(issues.causes | causes, np.where(is_copy, copies.duplicate_of, -1))


def _same_texts(rows: Rows, anchor: int) -> np.ndarray:
    """Group by all that a row has besides its picture: its text, or else its other vectors."""
    texts = [" ".join(text.casefold().split()) for text in rows.texts or [""] * len(rows.views[0])]
    only_pictures = rows.picture_view is not None and rows.text_view is None
    if all(texts) or only_pictures:
        return sameness.by_value(texts)
    others = [sameness.by_vectors(Space(view), _TEXT_SHARE)[0] for at, view in enumerate(rows.views) if at != anchor]
    return sameness.by_value(zip(texts, *others, strict=True))


def _poor_texts(texts: Sequence[str]) -> dict[str, np.ndarray]:
    """Where nearly all of many texts have such a form, the user has chosen it, as by clustering on file names."""
    tests = {"file_name": is_file_name, "stock_phrase": is_stock_phrase}
    causes = {cause: np.array([test(text) for text in texts]) for cause, test in tests.items()}
    return {cause: found for cause, found in causes.items() if len(texts) < LEAST_REPEATS or found.mean() < 0.9}


def _poor_pictures(measures: np.ndarray) -> dict[str, np.ndarray]:
    """Tiny is relative, since some sets are small throughout."""
    is_measured, sides = measures["width"] > 0, np.minimum(measures["width"], measures["height"])
    if not is_measured.any():
        return {}
    limit = min(_TINY_SIDE, _TINY_SHARE * np.median(sides[is_measured]))
    return {"blank": is_measured & (measures["contrast"] <= _BLANK_CONTRAST), "tiny": is_measured & (sides < limit)}


def _notices(pictures: np.ndarray, texts: np.ndarray, issues: Issues, measures: np.ndarray | None) -> np.ndarray:
    """Pictures that recur with boilerplate; or that recur with one text and are mostly bare, among photos."""
    found, is_boilerplate = np.zeros(len(pictures), bool), issues.having("boilerplate")
    is_bare = np.zeros(len(pictures), bool)
    if measures is not None and np.quantile(measures["plain"], 0.75) < _USUAL_PLAIN:
        is_bare = measures["plain"] >= _NOTICE_PLAIN
    for group in sameness.groups(pictures, 3):
        repeats = np.unique(texts[group], return_counts=True)[1].max()
        # A real photo may have a true caption as well, and that pair is good.
        found[group] = is_boilerplate[group].all() or (is_bare[group[0]] and repeats >= LEAST_REPEATS)
    return found & ~issues.having("blank")
