"""Search all the rows by their words. workflow/report/scripts/words.js follows the same rules."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

_TERM = re.compile(r'"([^"]*)"?|(id [0-9]+)(?!\S)|([^ "]+)')
_UNSPACED = r"^[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def haystacks(table: pd.DataFrame) -> pa.Array:
    """Each row's own words: not its folder, its reason, nor the text that is suggested for it."""
    cells = table.reindex(columns=["id", "pair_image", "label", "pair_text"]).astype("str").fillna("")
    files = cells["pair_image"].str.replace(r"^.*[\\/]", "", regex=True)
    return _folded(pa.array("id " + cells["id"] + " | " + files + " | " + cells["label"] + " | " + cells["pair_text"]))


def matching(haystacks: pa.Array, query: str) -> np.ndarray:
    """Which have every term. One matches at the start of a word, or anywhere in a script written without spaces."""
    rows = np.arange(count := len(haystacks))
    for phrase, name, word in _TERM.findall(re.sub("[“”„«»]", '"', _folded(pa.array([query]))[0].as_py())):
        if term := (phrase or name or word).strip():
            is_unspaced = compute.match_substring_regex(term, _UNSPACED).as_py()
            before = (
                r"(^|\PN)"
                if term[0].isnumeric() and not is_unspaced
                else r"(^|[^\pL\pM])"
                if term[0].isalpha() and not is_unspaced
                else ""
            )
            after = r"($|[^\pL\pN\pM])" if name or (phrase and not is_unspaced) else r"($|[^\pM\x{11a8}-\x{11ff}])"
            literal = "".join(f"\\x{{{ord(letter):x}}}" for letter in term)
            found = compute.match_substring_regex(haystacks, before + literal + after)
            rows, haystacks = rows[np.asarray(found)], haystacks.filter(found)
    return np.isin(np.arange(count), rows, kind="table")


def _folded(texts: pa.Array) -> pa.Array:
    """Only Latin and Greek letters lose their accents. In other scripts, a mark makes another word."""
    texts = compute.replace_substring(
        compute.utf8_lower(compute.utf8_normalize(texts, "NFKD")), "ς", "\N{GREEK SMALL LETTER SIGMA}"
    )
    texts = compute.replace_substring_regex(texts, r"([\p{Latin}\p{Greek}])\pM+", r"\1")
    return compute.replace_substring_regex(texts, r"\s\s+|[\t\n\r\f]", " ")
