"""How many wrong pairs an export has left, from the user's answers on some that were drawn at random.

A digest is a hash, so the order of the digests is random. The sample is the exported rows in that order, up to the
first without an answer. It is thus a random sample of any export, whatever she has decided since.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy.stats import binomtest

from corregen.io.storage import read_json, write_json

AUDIT_FILE = "audit.json"


class Audit(NamedTuple):
    n_wrong: int
    n_answered: int
    next: int | None
    """The row to ask about."""

    @property
    def sentence(self) -> str:
        if not self.n_answered:
            return ""
        low, high = binomtest(self.n_wrong, self.n_answered).proportion_ci(0.95, "exact")
        return (
            f"The audit found {self.n_wrong:,} of {self.n_answered:,}: between {100 * low:.1f} and {100 * high:.1f} % "
            "of the exported pairs are wrong, with 95 % confidence."
        )


def read_answers(folder: Path) -> dict[str, bool]:
    """By digest, whether she called the pair wrong."""
    return dict(read_json(folder / AUDIT_FILE)["is_wrong"]) if (folder / AUDIT_FILE).exists() else {}


def write_answers(folder: Path, answers: Mapping[str, bool]) -> None:
    write_json(folder / AUDIT_FILE, {"is_wrong": answers})


def audit_of(table: pd.DataFrame, answers: Mapping[str, bool]) -> Audit:
    """A pair that she called wrong is no longer exported, but it still stands for those that were not drawn."""
    digests = table["digest"][table["exported"] | table["digest"].isin([own for own in answers if answers[own]])]
    is_answered = digests.isin(list(answers))
    answered, rest = digests[is_answered], digests[~is_answered]
    first = rest.min() if len(rest) else None
    sample = [answers[own] for own in answered if first is None or own < first]
    return Audit(sum(sample), len(sample), None if first is None else int(rest.index[rest == first][0]))
