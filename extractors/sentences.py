"""Split a text into sentences, and pack those into windows that a text encoder can read whole."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

MIN_SENTENCES = 3
"""A text of this many sentences is a description, each of whose sentences may be about something else."""
MAX_TOKENS_READ = 16_384
"""Reading in windows stops here, which is after about 12,000 English words."""
# In a text with more sentences than this, neighbours share a window, so that its cost stays in bounds.
_MAX_SINGLE_SENTENCES = 48
# A shorter piece, such as a heading or a list's number, stays with the sentence after it.
_MIN_SENTENCE_BYTES = 12
_BYTES_PER_TOKEN = 4

_CLOSING = r"""["'\u2019\u201d\u00bb)\]\u300d\u300f]*"""
# Latin, Arabic, Urdu, Armenian and Greek marks, which need a space after them.
_SPACED_MARKS = r".!?\u2026\u061f\u06d4\u0589\u037e"
# Chinese, Japanese, Indic, Ethiopic, Burmese and Khmer marks, which do not.
_UNSPACED_MARKS = r"\u3002\uff01\uff1f\u0964\u0965\u1362\u104b\u17d4"
_FINAL_MARK = re.compile(rf"[{_SPACED_MARKS}{_UNSPACED_MARKS}]{_CLOSING}\s*\Z")
_BOUNDARY = re.compile(
    rf"[{_SPACED_MARKS}]{_CLOSING}\s+"
    rf"|[{_UNSPACED_MARKS}]+{_CLOSING}\s*"
    # A line that starts in lower case continues the one before.
    r"|\n\s*(?=[^\sa-z])"
)
_ABBREVIATION = re.compile(
    r"(?:^|[\s(.])(?:[a-z]|mrs?|ms|dr|st|mt|jr|sr|prof|no|nr|vs|ca|approx|inc|ltd|co|fig|tb?sp|oz|lbs?|ft|bzw)\Z",
    re.IGNORECASE,
)
_LONGEST_ABBREVIATION = 8
_PAUSE = re.compile(r"[,;:\u060c]\s|[\uff0c\u3001\uff1b]")

TokenCounter = Callable[[str], int]


def sentences_of(text: str) -> list[str]:
    """Each sentence keeps the white space after it, so together they are the text itself."""
    starts = [0]
    for boundary in _BOUNDARY.finditer(text):
        before = text[max(boundary.start() - _LONGEST_ABBREVIATION, 0) : boundary.start()]
        if boundary[0].startswith(".") and "\n" not in boundary[0] and _ABBREVIATION.search(before):
            continue
        if _is_sentence(text[starts[-1] : boundary.end()]):
            starts.append(boundary.end())
    if len(starts) > 1 and not _is_sentence(text[starts[-1] :]):
        starts.pop()
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


def is_list(sentences: Sequence[str]) -> bool:
    """Whether most of them are lines without a closing mark, as ingredients or a product's features are."""
    return sum(not _FINAL_MARK.search(sentence) for sentence in sentences) > len(sentences) / 2


def estimated_tokens(text: str) -> int:
    """Roughly, for where the encoder's tokenizer is not at hand."""
    return _n_bytes(text) // _BYTES_PER_TOKEN


def windows_of(
    sentences: Sequence[str], count_tokens: TokenCounter, room: int, by_sentence: bool
) -> list[tuple[str, int]]:
    """The windows up to `MAX_TOKENS_READ`, each with its number of tokens, which is at most `room`.

    A window holds as many whole sentences as fit, or `by_sentence` only one. A sentence that does not fit is divided.
    """
    pieces: list[tuple[str, int]] = []
    n_read = 0
    for sentence in sentences:
        if n_read > MAX_TOKENS_READ:
            break
        parts = _fitting_parts(sentence, count_tokens, room, MAX_TOKENS_READ - n_read)
        pieces += parts
        n_read += sum(n_tokens for _, n_tokens in parts)
    if by_sentence and len(sentences) <= _MAX_SINGLE_SENTENCES:
        return pieces
    wanted = n_read / _MAX_SINGLE_SENTENCES if by_sentence else room
    windows = pieces[:1]
    for piece, n_tokens in pieces[1:]:
        window, n_in_window = windows[-1]
        if n_in_window < wanted and n_in_window + n_tokens <= room:
            windows[-1] = (f"{window} {piece}", n_in_window + n_tokens)
        else:
            windows.append((piece, n_tokens))
    return windows


def _fitting_parts(text: str, count_tokens: TokenCounter, room: int, budget: int) -> list[tuple[str, int]]:
    """Halve the text until each part fits. Parts are given until they pass `budget` tokens."""
    waiting = [text]
    parts = []
    while waiting and budget >= 0:
        part = waiting.pop()
        n_tokens = count_tokens(part)
        if n_tokens <= room or len(part) == 1:
            parts.append((part, n_tokens))
            budget -= n_tokens
        else:
            middle = _middle(part)
            waiting += [part[middle:].strip(), part[:middle].strip()]
    return parts


def _middle(text: str) -> int:
    """A place near the middle: after a comma if there is one, or else after a space."""
    half = len(text) // 2
    for pattern in (_PAUSE, re.compile(r"\s")):
        places = [found.end() for found in pattern.finditer(text, half // 2, half + half // 2)]
        if places:
            return min(places, key=lambda place: abs(place - half))
    return half


def _is_sentence(piece: str) -> bool:
    return _n_bytes(piece.strip()) >= _MIN_SENTENCE_BYTES


def _n_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
