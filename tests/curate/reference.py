"""A small made-up shop with every kind of row that the laws speak of, and the laws themselves in plain Python."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pictures import photo

KINDS = ["cup", "hat", "shoe"]
N_PLAIN = 42
WIDTH = 24
MISMATCHED = [2, 9, 16, 23, 30]
"""Their captions are of another kind, so they are flagged."""
SUBTLY_WRONG = [12, 15, 18, 21, 24, 27]
"""Cups whose captions only a person can see to be wrong."""
IN_TEST_SET = [3, 4]


@dataclass(frozen=True)
class Row:
    key: int
    image: int
    caption: int
    """The image that the text was written for."""
    label: str
    size: str
    split: str = "train"
    revision: int = 0

    @property
    def text(self):
        return f"a {KINDS[self.caption % 3]} of series{self.caption} take{self.revision}"

    @property
    def content(self):
        """Rows are duplicates if this is equal."""
        return self.image, self.text, self.label, self.size

    @property
    def is_wrong(self):
        return self.caption != self.image or (self.image in SUBTLY_WRONG and not self.revision)


def plain_rows():
    captions = [number + 100 * (number in MISMATCHED) for number in range(N_PLAIN)]
    return [Row(n, n, captions[n], KINDS[n % 3], "S" if n % 3 == 0 else "L") for n in range(N_PLAIN)]


def all_rows(has_splits):
    rows = plain_rows()
    rows += [replace(rows[number], key=50 + number) for number in (0, 1, 2, 3)]  # duplicates, one flagged, one a leak
    rows += [replace(rows[1], key=61), replace(rows[5], key=55, size="S"), replace(rows[6], key=56, label="hat")]
    if has_splits:
        rows += [replace(rows[7], key=57, split="test"), replace(rows[8], key=58, split="val", revision=9)]
    return rows


def embedding(thing, view, world=0):
    """Of an image, or of a text that was written for it. Those of another `world` have nothing in common with these."""
    kind = np.random.default_rng([world, 0, thing % 3]).normal(size=WIDTH)
    detail = np.random.default_rng([world, 1, thing]).normal(size=WIDTH)
    noise = np.random.default_rng([world, 2, thing, view]).normal(size=WIDTH)
    return (2 * kind + detail + 0.3 * noise).astype(np.float32)


def views_of(rows, world=0):
    images = [embedding(row.image, 0, world) for row in rows]
    texts = [embedding(row.caption, 1 + row.revision, world) for row in rows]
    return np.stack(images), np.stack(texts)


def table_of(rows, has_images):
    columns = {name: [getattr(row, name) for row in rows] for name in ("text", "label", "size")}
    table = pd.DataFrame({"id": [row.key for row in rows], **columns})
    table["colour"] = ["red" if row.image % 3 == 1 else "blue" for row in rows]
    if has_images:
        table["image"] = [f"{row.image}.png" for row in rows]
        table["split"] = [row.split for row in rows]
        for row in rows:
            if not Path(f"{row.image}.png").exists():
                photo(row.image, (80, 64)).save(f"{row.image}.png")
    return table


class Decision(NamedTuple):
    action: str = ""
    text: str = ""
    with_cluster: bool = False


NONE = Decision()


class Reference:
    """What the export must hold, given which pairs the fit has flagged."""

    def __init__(self, rows, has_test_set):
        self.rows = {row.key: row for row in rows}
        self.decisions = dict.fromkeys(self.rows, NONE)
        self.has_test_set = has_test_set

    def duplicates(self, key):
        """With the row itself, the best first."""
        return sorted(other for other, row in self.rows.items() if row.content == self.rows[key].content)

    def verdict(self, key):
        """Law 1: wrong and fix are about content."""
        theirs = [self.decisions[other] for other in self.duplicates(key)]
        inherited = [decision for action in ("fix", "wrong") for decision in theirs if decision.action == action]
        return self.decisions[key] if self.decisions[key].action or not inherited else inherited[0]

    def is_leak(self, key):
        """Law 2: a row of an evaluation split is no leak for being in the training split too."""
        row = self.rows[key]
        held_out = [other.image for other in self.rows.values() if other.split != "train"]
        return (self.has_test_set and row.image in IN_TEST_SET) or (row.split == "train" and row.image in held_out)

    def exported(self, flagged, kept_issues=()):
        """By key, the text."""

        def can_stay(key):
            action = self.verdict(key).action
            is_held_back = self.is_leak(key) and "leak" not in kept_issues and action != "keep"
            return action not in ("drop", "wrong") and (key not in flagged or action) and not is_held_back

        def pair(key):
            return self.rows[key].split, self.verdict(key).action == "fix"

        def is_spare(key):
            equals = [other for other in self.duplicates(key) if can_stay(other) and pair(other) == pair(key)]
            best = min(equals, key=lambda other: (self.decisions[other].action != "fix", other))
            return key != best and not self.decisions[key].action and "duplicate" not in kept_issues

        staying = [key for key in self.rows if can_stay(key) and not is_spare(key)]
        return {key: self.verdict(key).text or self.rows[key].text for key in staying}

    def in_bulk(self, keys, decision):
        """Law 9: the changes that one action on many rows makes. They spare her own work, and keep no leak."""
        if decision.action == "keep":
            return {key: decision for key in keys if not self.verdict(key).action and not self.is_leak(key)}
        if decision.action:
            return {key: decision for key in keys if not self.decisions[key].action}
        return {key: NONE for key in keys if self.decisions[key].action != "fix"}

    def edit(self, key, **changes):
        """A decision stays with the content that it was made on, which only a duplicate may still have."""
        others = [other for other in self.duplicates(key) if other != key]
        if others:
            self.decisions[others[0]] = self.decisions[key]
        self.decisions[key] = NONE
        self.rows[key] = replace(self.rows[key], **changes)

    def add_duplicate_of(self, key):
        """Returns the new row's key."""
        new = max(self.rows) + 1
        self.rows[new] = replace(self.rows[key], key=new)
        self.decisions[new] = NONE
        return new

    def is_wrong(self, key):
        """Law 8: the truth that an audit is about. Her fixes are right."""
        return self.rows[key].is_wrong and self.verdict(key).action != "fix"
