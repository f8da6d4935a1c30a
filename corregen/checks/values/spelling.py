"""A column's values as texts: which are the same, which look like typing slips, and which a caption names."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

# Shorter values are often one letter apart, as S and XS are.
_MIN_SLIP_LENGTH = 4
# A slip is on at most this many rows, or on a twentieth as many as the value that was meant.
_MAX_SLIP_ROWS = 2
_MIN_ROWS_PER_SLIP = 20
_MAX_WORDS_SOUGHT = 4
_WORD = re.compile(r"[^\W_]+")
_NAME_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{2,}(?![^\W_])")


def keys_of(cells: pd.Series) -> pd.Series:
    """Equal for values that differ only in case, in spacing, or in the type that they were read as: 7, 7.0 and 007."""
    texts = cells.astype("str").str.normalize("NFC").str.casefold()
    texts = texts.str.replace(r"\s+", " ", regex=True).str.strip()
    return texts.str.replace(r"^(-?)0*(\d+)(?:\.0*)?$", r"\1\2", regex=True)


def counted(cells: pd.Series) -> pd.Series:
    """The number of rows by value, commonest first. Each value has its commonest spelling."""
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings = pd.DataFrame({"value": counts.index, "rows": counts.to_numpy()})
    values = spellings.groupby(keys_of(spellings["value"])).agg({"value": "first", "rows": "sum"})
    return values.set_index("value")["rows"].sort_values(ascending=False, kind="stable")


def positions_among(cells: pd.Series, values: Sequence[str]) -> np.ndarray:
    """Each cell's position among the `values`, or -1 for a cell that is empty or is none of them."""
    codes, spellings = pd.factorize(cells)
    keys = keys_of(pd.Series(values)).drop_duplicates()
    positions = pd.Series(keys.index, keys).reindex(keys_of(pd.Series(spellings)), fill_value=-1)
    return np.append(positions.to_numpy(int), -1)[codes]


def meant_values(cells: pd.Series, values: Sequence[str], counts: np.ndarray, min_rows: int) -> np.ndarray:
    """For each cell, the position of a far commoner value that is one keystroke away, or else -1.

    `counts` are of the `values`, and one that is meant is on at least `min_rows` rows.
    """
    by_variant = defaultdict(list)
    for position, key in enumerate(keys_of(pd.Series(values))):
        if counts[position] >= min_rows and len(key) >= _MIN_SLIP_LENGTH:
            for variant in _variants(key):
                by_variant[variant].append(position)

    codes, spellings = pd.factorize(cells)
    n_rows = np.append(counts, 0)[positions_among(pd.Series(spellings), values)]
    meant = np.full(len(spellings) + 1, -1)
    for code, key in enumerate(keys_of(pd.Series(spellings))):
        near = [position for variant in _variants(key) for position in by_variant.get(variant, ())]
        if not near:
            continue
        commonest = max(sorted(near), key=lambda position: counts[position])
        if n_rows[code] <= max(_MAX_SLIP_ROWS, counts[commonest] / _MIN_ROWS_PER_SLIP):
            meant[code] = commonest
    return meant[codes]


def _variants(key: str) -> set[str]:
    """Two texts that are one keystroke apart share a variant. Digits are kept, since class 101 is no slip for 102."""
    shortened = {key[:place] + key[place + 1 :] for place, letter in enumerate(key) if not letter.isdigit()}
    return shortened | {key}


def mentions(captions: pd.Series, values: Sequence[str]) -> sparse.csr_array:
    """[N, values]: 1 where the caption names the value. "Navy Blue" does not also name Blue, if both are values."""
    found = _occurrences(captions.fillna(""), values)
    alone = found - found @ refinements(values)
    return sparse.csr_array(alone > 0, dtype=np.float32)


def refinements(values: Sequence[str]) -> sparse.csr_array:
    """[values, values]: 1 where the first has the second's words and more, as Navy Blue has Blue's."""
    contains = sparse.csr_array(_occurrences(pd.Series(values), values) > 0, dtype=np.float32)
    return sparse.csr_array(contains > contains.T, dtype=np.float32)


def _occurrences(texts: pd.Series, values: Sequence[str]) -> sparse.csr_array:
    """[N, values]: how often each text has the value's words in a row."""
    phrases = [" ".join(_WORD.findall(value.lower())) for value in values]
    codes, vocabulary = pd.factorize(pd.Series(phrases))
    n_words = min(max(phrase.count(" ") for phrase in phrases) + 1, _MAX_WORDS_SOUGHT)
    counter = CountVectorizer(vocabulary=list(vocabulary), token_pattern=_WORD.pattern, ngram_range=(1, n_words))
    return sparse.csr_array(counter.transform(texts))[:, codes]


def in_words(value: str) -> str:
    """A class's name as a text model reads it: `001.Black_footedAlbatross` has three words, and `n01440764` none."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", value)
    return " ".join(_NAME_WORD.findall(spaced)).lower()
