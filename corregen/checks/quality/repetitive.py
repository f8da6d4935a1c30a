"""Captions that repeat themselves, as a captioning model's do when it loops: "person, person, person and person".

The score is the share of a caption's pairs of adjacent words that it has used before.
"""

from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pydantic import Field

from corregen.arrays import Arrays, blocks
from corregen.checks.base import Check, Share, Verdict
from corregen.checks.evidence.shared import CheckEvidence

_JOINING_WORDS = pa.array(["", "a", "an", "and", "or", "the"], pa.large_string())
# Numbers and single letters recur in sizes, such as 10 x 10 x 10.
_NO_WORD = r"^(\d+|[a-z])$"
# In characters. A loop shows well within this.
_MAX_LENGTH = 2000


class Repetitive(Check):
    reasons: ClassVar = {"repetitive": "the text repeats itself"}

    max_repeated: Share = 0.4
    """A caption that says everything twice comes near 0.5. None of Flickr8k's 5,000 reaches 0.3."""
    max_words_for_run: int = Field(30, ge=0)
    """In a caption of up to this many words, one word three times in a row is enough."""

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        captions = rows.captions
        n_words, n_repeated, n_runs = np.hstack([_counts(captions.iloc[block]) for block in blocks(len(rows))])
        scores = n_repeated / np.maximum(n_words - 1, 1)
        has_run = (n_runs > 0) & (n_words <= self.max_words_for_run)
        is_repetitive = (scores > self.max_repeated) | has_run
        return Verdict(scores, {"repetitive": is_repetitive & ~rows.has_issue("boilerplate")})


def _counts(captions: pd.Series) -> np.ndarray:
    """[3, N]: each caption's words, its repeated pairs of words, and its runs of one word three times."""
    texts = pa.array(captions.str[:_MAX_LENGTH].str.lower(), pa.large_string())
    spaced = compute.replace_substring_regex(texts, r"[^\pL\pM\pN' ]+", " ")
    lists = compute.ascii_split_whitespace(spaced)
    words = compute.list_flatten(lists)
    is_kept = compute.invert(compute.is_in(words, _JOINING_WORDS))
    rows = np.asarray(compute.list_parent_indices(lists).filter(is_kept))
    numbers, vocabulary = pd.factorize(pd.Series(words.filter(is_kept), dtype="str"))
    is_word = ~np.asarray(vocabulary.str.match(_NO_WORD), bool)[numbers]

    is_pair = (rows[:-1] == rows[1:]) & is_word[:-1] & is_word[1:]
    pair_keys = (rows[1:] * len(vocabulary) + numbers[:-1]) * len(vocabulary) + numbers[1:]
    is_repeated = pd.Series(pair_keys[is_pair]).duplicated().to_numpy()
    is_double = is_pair & (numbers[:-1] == numbers[1:])
    is_run = is_double[:-1] & is_double[1:]
    counted = (rows, rows[1:][is_pair][is_repeated], rows[2:][is_run])
    return np.array([np.bincount(some, minlength=len(captions)) for some in counted])
