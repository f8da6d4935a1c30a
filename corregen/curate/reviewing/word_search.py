"""Search all the rows by their words. workflow/report/scripts/words.js follows the same rules."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

_TERM = re.compile(r'"([^"]*)"?|(id [0-9]+)(?!\S)|([^ "]+)')
_UNSPACED = r"^[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def haystacks(table: pd.DataFrame) -> pa.Array:
    """Each row's words: not its folder, its reason, nor the text that is suggested for it."""
    cells = table.reindex(columns=["id", "pair_image", "label", "pair_text"]).astype("str").fillna("")
    files = cells["pair_image"].str.replace(r"^.*[\\/]", "", regex=True)
    return _folded(pa.array("id " + cells["id"] + " | " + files + " | " + cells["label"] + " | " + cells["pair_text"]))


def matching(haystacks: pa.Array, query: str) -> np.ndarray:
    """Which have every term. One matches at the start of a word, or anywhere in a script written without spaces."""
    n_rows = len(haystacks)
    rows = np.arange(n_rows)
    plain_query = re.sub("[“”„«»]", '"', _folded(pa.array([query]))[0].as_py())
    for phrase, row_id, word in _TERM.findall(plain_query):
        term = (phrase or row_id or word).strip()
        if term:
            found = compute.match_substring_regex(haystacks, _pattern(term, is_whole=bool(phrase or row_id)))
            rows = rows[np.asarray(found)]
            haystacks = haystacks.filter(found)
    return np.isin(np.arange(n_rows), rows, kind="table")


def _pattern(term: str, is_whole: bool) -> str:
    """A phrase and an id are whole, and must end where a word does. Any term must end where a letter does."""
    is_spaced = not compute.match_substring_regex(term, _UNSPACED).as_py()
    before = ""
    if is_spaced and term[0].isnumeric():
        before = r"(^|\PN)"
    elif is_spaced and term[0].isalpha():
        before = r"(^|[^\pL\pM])"
    after = r"($|[^\pL\pN\pM])" if is_whole and is_spaced else r"($|[^\pM\x{11a8}-\x{11ff}])"
    literal = "".join(f"\\x{{{ord(letter):x}}}" for letter in term)
    return before + literal + after


def _folded(texts: pa.Array) -> pa.Array:
    """Only Latin and Greek letters lose their accents. In other scripts, a mark makes another word."""
    texts = compute.utf8_lower(compute.utf8_normalize(texts, "NFKD"))
    texts = compute.replace_substring(texts, "ς", "\N{GREEK SMALL LETTER SIGMA}")
    texts = compute.replace_substring_regex(texts, r"([\p{Latin}\p{Greek}])\pM+", r"\1")
    return compute.replace_substring_regex(texts, r"\s\s+|[\t\n\r\f]", " ")
