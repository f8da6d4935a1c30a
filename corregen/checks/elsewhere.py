"""Rows whose picture is in another set: a test set, which makes them leaks, or the rows that a model was fitted on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from corregen.arrays import row_keys
from corregen.checks.copies import other_keys
from corregen.checks.evidence.sides import PICTURE_SHARE, Sides
from corregen.checks.evidence.space import neighbours
from corregen.checks.pictures.aligned import Likeness
from corregen.rows.table import Rows

_TENTH = 10


def can_compare_vectors(rows: Rows, other: Rows) -> bool:
    """Whether the pictures' vectors are of one extractor, or are both ready ones of one width."""

    def maker(own: Rows) -> tuple[str | None, int]:
        view = own.sides[0] or 0
        return own.kinds[view] and own.view_names[view], own.views[view].shape[1]

    return maker(rows) == maker(other)


def leaks(rows: Rows, others: Mapping[str, Rows]) -> pd.DataFrame:
    """`others` are by their names. `found_in` names the set and its row, and the score is the likeness, from 0 to 3."""
    levels, places = np.zeros(len(rows), int), pd.Series(index=range(len(rows)), dtype="str")
    for name, other in others.items():
        ours, theirs = _both(rows, other)
        found = pd.concat([_matches(ours, theirs), _close(ours, theirs)])
        best = found.sort_values("level", kind="stable").groupby("key").last().reindex(ours.picture_keys)
        is_better = (best["level"] > levels).to_numpy()
        levels[is_better] = best["level"][is_better]
        places[is_better] = f"{name}: " + other.table["id"].to_numpy(object)[best["row"][is_better].astype(int)]
    codes = pd.Categorical.from_codes(levels.clip(max=Likeness.SAME) - 1, ["maybe_leak", "leak"])
    columns = {"leak_score": levels.astype(np.float32), "leak_code": codes, "found_in": places.array}
    return pd.DataFrame(columns, rows.table.index)


def copies_of_fitted(rows: Rows, fitted: Rows) -> pd.DataFrame:
    """They are only marked, since the fitted rows may be checked once more, or not be used beside the new ones."""
    ours, theirs = _both(rows, fitted)
    found = _matches(ours, theirs).assign(other=lambda own: theirs.picture_keys[own["row"]])
    own = pd.DataFrame({"key": ours.picture_keys, "rest": other_keys(ours), "at": np.arange(len(rows))})
    originals = pd.DataFrame({"other": theirs.picture_keys, "rest": other_keys(theirs)}).drop_duplicates()
    copies = own.merge(found[found["level"] == Likeness.WHOLE]).merge(originals.reset_index(names="original"))
    copies = copies.assign(is_exact=copies["key"] == copies["other"]).sort_values("is_exact").groupby("at").last()
    places = found.groupby("key")["row"].first().reindex(ours.picture_keys).reset_index(drop=True)
    codes = pd.Series("fitted_picture", places.index).where(places.notna())
    codes[copies.index] = np.where(copies["is_exact"], "fitted_duplicate", "fitted_near_duplicate")
    places[copies.index] = copies["original"]
    names = fitted.table["id"].reset_index(drop=True).reindex(places)
    return pd.DataFrame({"fitted_code": codes.array, "found_in": names.array}, rows.table.index)


def _both(rows: Rows, other: Rows) -> tuple[Sides, Sides]:
    """Centred on the other set, so that no row's match depends on the rows that come with it."""
    theirs = Sides(other, is_comparable=can_compare_vectors(rows, other))
    return Sides(rows, theirs.spaces[theirs.anchor].mean if theirs.is_comparable else None), theirs


def _matches(ours: Sides, theirs: Sides) -> pd.DataFrame:
    """Our pictures' keys, each with a row of theirs that has it, and how alike they are."""
    found = [_equal(ours, ours.picture_keys, theirs.picture_keys)]
    if theirs.is_comparable and not (ours.is_seen.all() and theirs.is_seen.all()):
        found.append(_equal(ours, *(row_keys(own.rows.views[own.anchor]) for own in (ours, theirs))))
    if len(one := ours.gallery) and len(other := theirs.gallery):
        own, all_theirs = np.arange(len(one)), np.arange(len(other))
        shortlists = [one.by_thumbnails(own, other, all_theirs, is_whole) for is_whole in (True, False)]
        pairs = np.unique(np.concatenate([*shortlists, one.by_vectors(own, other, all_theirs)]), axis=0)
        pairs = pairs[one.keys[pairs[:, 0]] != other.keys[pairs[:, 1]]]
        levels = [
            Likeness.WHOLE if one.is_same_whole(a, other, b) else one.likeness(a, other, b) for a, b in pairs.tolist()
        ]
        table = pd.DataFrame(
            {"key": one.keys[pairs[:, 0]], "row": other.positions[pairs[:, 1]], "level": np.array(levels, int)}
        )
        found.append(table[table["level"] > 0])
    return pd.concat(found).drop_duplicates()


def _equal(ours: Sides, keys: np.ndarray, their_keys: np.ndarray) -> pd.DataFrame:
    distinct, firsts = np.unique(their_keys, return_index=True)
    places = pd.Index(distinct).get_indexer(keys)
    return pd.DataFrame(
        {"key": ours.picture_keys[places >= 0], "row": firsts[places[places >= 0]], "level": int(Likeness.WHOLE)}
    )


def _close(ours: Sides, theirs: Sides) -> pd.DataFrame | None:
    """Where either picture cannot be seen, a vector that is very near is a reason to look."""
    if not theirs.is_comparable or (ours.is_seen.all() and theirs.is_seen.all()):
        return None
    points, sought = (own.spaces[own.anchor].sketches(np.arange(len(own.rows))) for own in (theirs, ours))
    distances, near = neighbours(points, _TENTH, sought)
    is_close = (distances[:, 0] < PICTURE_SHARE * distances[:, -1]) & np.isfinite(distances[:, -1])
    is_close &= ~(ours.is_seen & theirs.is_seen[near[:, 0]])
    return pd.DataFrame({"key": ours.picture_keys[is_close], "row": near[is_close, 0], "level": int(Likeness.DOUBTFUL)})
