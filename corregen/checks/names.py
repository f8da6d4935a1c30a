"""Name each cluster by a phrase from its texts and file names."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from corregen.numeric.scaling import unit

PHRASES = 6
_AS_COMMON, _MOST, _MANY = 0.75, 0.6, 0.2
_LONGEST_PHRASE = 3
# scikit-learn's list has words that may well be what a cluster is about.
_TELLING = """one two three four five six eight nine ten bill fire mill top bottom front back side thick thin empty
    full""".split()
_STOP_WORDS = (ENGLISH_STOP_WORDS - set(_TELLING)) | {"jpg", "jpeg", "png", "img", "image", "photo"}
_CLAUSE = re.compile(r"[^\n,.;:!?()\[\]|/\"]+")
_WORD = re.compile(r"[^\W_]+(?:['\N{RIGHT SINGLE QUOTATION MARK}-][^\W_]+)*")


class Phrase(NamedTuple):
    text: str
    score: float
    share: float
    """Of its cluster's texts, those that have it."""
    is_noun: bool = True
    """Judged by whether it mostly ends its clause, as the thing does in a title, after its brand and its colour."""


def distinctive_phrases(clusters: Sequence[Sequence[str]]) -> list[list[Phrase]]:
    """For each cluster's texts, the phrases with the highest p²·log(p / q), best first.

    p is the share of its texts that have the phrase, and q the share of the other clusters' texts. The square keeps a
    brand that few of them have from winning by its rarity elsewhere.
    """
    found_in = [list(map(_phrases, texts)) for texts in clusters]
    counts = [Counter(key for phrases in own for key in set(map(_key, phrases))) for own in found_in]
    spelt = Counter(phrase for own in found_in for phrases in own for phrase in phrases)
    spellings = {_key(phrase): phrase for phrase in sorted(spelt, key=lambda phrase: (spelt[phrase], phrase))}
    everywhere: Counter[str] = Counter()
    for own in counts:
        everywhere.update(own)
    n_texts, found = sum(map(len, clusters)), []
    for texts, own in zip(clusters, counts, strict=True):
        scored, endings = [], Counter(key for text in texts for key in _endings(text))
        for phrase, count in own.items():
            if count >= min(2, len(texts)):
                p, q = count / len(texts), (everywhere[phrase] - count) / max(n_texts - len(texts), 1)
                # "onion rings" says more than "rings", if it is nearly as common.
                score = p**2 * np.log(p / (q + 0.002)) * (1 + 0.3 * phrase.count(" "))
                scored.append(Phrase(spellings[phrase], score, p, endings[phrase] >= count / 2))
        scored.sort(key=lambda phrase: (-phrase.score, phrase.text))
        found.append(_with_a_noun(_varied(scored), scored))
    return found


def file_name_words(clusters: Sequence[Sequence[str]]) -> list[list[str]]:
    """The words in each cluster's file names, less those that a site puts in all its names, such as "large"."""
    words = [[re.findall(r"[^\W_]+", PurePosixPath(name).stem.lower()) for name in names] for names in clusters]
    common: Counter[str] = Counter()
    for own in words:
        counts = Counter(word for name in own for word in set(name))
        common.update(word for word, count in counts.items() if count > len(own) / 4)
    stock = {word for word, count in common.items() if count > max(1, 0.8 * len(clusters))}
    return [[" ".join("," if word in stock else word for word in name) for name in own] for own in words]


def ranked_by_pictures(
    phrases: Sequence[Sequence[Phrase]], centres: np.ndarray, embed: Callable[[list[str]], np.ndarray]
) -> list[list[Phrase]]:
    """Of the phrases that are about as common as the best, those nearest to the cluster's mean picture come first."""
    texts = sorted({phrase.text for own in phrases for phrase in own})
    vectors = dict(zip(texts, unit(embed(texts)), strict=True)) if texts else {}
    ranked = []
    for own, centre in zip(phrases, unit(centres), strict=True):
        common = [phrase for phrase in own if phrase.share >= _AS_COMMON * own[0].share]
        common.sort(key=lambda phrase: -float(vectors[phrase.text] @ centre))
        ranked.append(common + [phrase for phrase in own if phrase not in common])
    return ranked


def unique_names(phrases: Sequence[Sequence[Phrase]]) -> list[str]:
    """Each cluster's best phrase, and another if that is no noun, is another's best too or is not true of most."""
    firsts, names = Counter(own[0].text for own in phrases if own), []
    for own in phrases:
        nouns = [phrase for phrase in own if phrase.is_noun and phrase.share >= _MANY]
        if nouns and not own[0].is_noun:
            chosen = [own[0], nouns[0]]
        else:
            chosen = list(own[: 2 if own and (firsts[own[0].text] > 1 or own[0].share < _MOST) else 1])
        names.append(", ".join(phrase.text for phrase in chosen))
    return names


def _phrases(text: str) -> set[str]:
    """Runs of words within a clause that neither start nor end with a stop word."""
    found = set()
    for clause in _CLAUSE.findall(text.lower()):
        words = _WORD.findall(clause)
        for start, first in enumerate(words):
            for end in range(start, min(start + _LONGEST_PHRASE, len(words))) if _tells(first) else ():
                if any(map(str.isdigit, words[end])):
                    break
                if _tells(words[end]):
                    found.add(" ".join(words[start : end + 1]))
    return found


def _endings(text: str) -> set[str]:
    clauses = (_WORD.findall(clause) for clause in _CLAUSE.findall(text.lower()))
    return {_key(" ".join(words[-length:])) for words in clauses for length in range(1, _LONGEST_PHRASE + 1)}


def _key(phrase: str) -> str:
    """The same for "T-shirts" and "tshirt", and for "watches" and "watch"."""
    return re.sub(r"(?<=ch|sh|ss)es\b|(?<=\w[^\Ws])s\b", "", phrase.replace("-", ""))


def _tells(word: str) -> bool:
    return 2 <= len(word) <= 24 and word not in _STOP_WORDS


def _varied(best_first: Iterable[Phrase]) -> list[Phrase]:
    """Leave out weak phrases, and those that are part of a better one."""
    kept: list[Phrase] = []
    for phrase in best_first:
        if len(kept) == PHRASES or phrase.score <= (0.03 * kept[0].score if kept else 0):
            break
        if not any(f" {phrase.text} " in f" {better.text} " for better in kept):
            kept.append(phrase)
    return kept


def _with_a_noun(kept: list[Phrase], scored: Sequence[Phrase]) -> list[Phrase]:
    """A thing that many clusters show sets none of them apart, and still says what their pictures are."""
    nouns = [phrase for phrase in scored if phrase.is_noun and phrase.share >= _MANY]
    if not kept or not nouns or set(nouns) & set(kept):
        return kept
    return [*kept[: PHRASES - 1], max(nouns, key=lambda phrase: phrase.share)]
