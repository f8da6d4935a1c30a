"""What each cluster is about: its typical rows and its distinctive words."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from corregen.app.results.findings import Findings
from extractors.texts import clean

MAX_CARDS = 200
_TYPICAL, _WORDS = 6, 6
# How many rows are read to describe the clusters: in all, and at least for each.
_READ, _READ_EACH = 4000, 30
# scikit-learn's list has words that may well be what a cluster is about.
_TELLING = "one two three four five six eight nine ten bill fire mill top bottom front back side thick thin empty full"
_STOP_WORDS = sorted(ENGLISH_STOP_WORDS - set(_TELLING.split()))


@dataclass(frozen=True)
class Card:
    cluster: int
    size: int
    flagged: int
    typical: list[int]
    words: list[str]
    label: str | None
    """The commonest label."""
    label_share: float


def make_cards(findings: Findings, flagged: np.ndarray, text_of: Callable[[int], str]) -> list[Card]:
    """The largest clusters, largest first. Flagged rows describe a cluster only if it has no others."""
    clusters, random = findings.clustering.labels, np.random.default_rng(0)
    sizes = np.bincount(clusters)
    largest = np.argsort(-sizes, kind="stable")[: min(MAX_CARDS, np.count_nonzero(sizes))].tolist()
    members = [np.flatnonzero(clusters == cluster) for cluster in largest]
    trusted = [rows if flagged[rows].all() else rows[~flagged[rows]] for rows in members]
    drawn = [random.permutation(rows)[: max(_READ_EACH, _READ // len(largest))] for rows in trusted]
    points = np.split(findings.points(np.concatenate(drawn)), np.cumsum([len(rows) for rows in drawn])[:-1])
    words = distinctive_words([[clean(text_of(row)) for row in rows.tolist()] for rows in drawn])
    cards = []
    for place, (cluster, rows) in enumerate(zip(largest, members, strict=True)):
        typical = drawn[place][np.argsort(-points[place] @ points[place].mean(0))[:_TYPICAL]].tolist()
        labels = Counter(label for row in rows.tolist() if (label := findings.labels[row]) is not None)
        label, count = labels.most_common(1)[0] if labels else (None, 0)
        share = count / max(labels.total(), 1)
        cards.append(Card(cluster, len(rows), int(flagged[rows].sum()), typical, words[place], label, share))
    return cards


def distinctive_words(groups: Sequence[Sequence[str]]) -> list[list[str]]:
    """For each group of texts, the words with the highest p·log(p / q).

    p is the share of its texts that have the word, and q the share of the other groups' texts.
    """
    counter = CountVectorizer(binary=True, stop_words=_STOP_WORDS, token_pattern=r"\b[^\W\d_]{2,24}\b")
    try:
        has_word = counter.fit_transform([text for texts in groups for text in texts])
    except ValueError:  # there are no words
        return [[] for _ in groups]
    vocabulary, everywhere = counter.get_feature_names_out(), np.asarray(has_word.sum(0)).ravel()
    words, start = [], 0
    for texts in groups:
        counts = np.asarray(has_word[start : start + len(texts)].sum(0)).ravel()
        start += len(texts)
        own = np.flatnonzero(counts >= min(2, len(texts)))
        p, q = counts[own] / len(texts), (everywhere - counts)[own] / max(has_word.shape[0] - len(texts), 1)
        scores = p * np.log(p / (q + 0.002))
        best = np.argsort(-scores, kind="stable")[:_WORDS]
        words.append(vocabulary[own[best[scores[best] > 0.1 * scores.max(initial=0)]]].tolist())
    return words
