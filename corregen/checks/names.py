"""Name each cluster by a phrase from its texts and file names."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from corregen.numeric.scaling import unit
from corregen.trust.texts.languages import ENGLISH, languages_of
from corregen.trust.texts.words import PUNCTUATION

PHRASES = 6
# A phrase is about as common as the best one if it has this fraction of that one's share.
_AS_COMMON = 0.75
# Shares of a cluster's texts: a phrase names the cluster alone from the first, and a noun is added from the second.
_SUFFICIENT_SHARE = 0.6
_MIN_NOUN_SHARE = 0.2
# A phrase is dropped if it has no more than this fraction of the best score.
_WEAK_SCORE = 0.03
# Added to a phrase's share in the other clusters, which may be 0.
_SMOOTHING = 0.002
# "onion rings" says more than "rings", if it is nearly as common.
_BONUS_PER_WORD = 0.3
# A word is a site's habit if it is in over the first share of the file names, in over the second of the clusters.
_HABIT_SHARE_OF_NAMES = 0.25
_HABIT_SHARE_OF_CLUSTERS = 0.8
_LONGEST_PHRASE = 3
_SHORTEST_WORD = 2
_LONGEST_WORD = 24
# scikit-learn's list has words that may well be what a cluster is about.
_NOT_STOP_WORDS = """one two three four five six eight nine ten bill fire mill top bottom front back side thick
    thin empty full""".split()
# Captions use these whatever their images show.
_CAPTION_WORDS = "jpg jpeg png img image photo photograph picture different various showing shown shows wearing".split()
_STOP_WORDS = (ENGLISH_STOP_WORDS - set(_NOT_STOP_WORDS)) | set(_CAPTION_WORDS)
# Japanese writes its grammar in hiragana. They part phrases as punctuation does, and so do four Chinese particles.
_CLAUSE = re.compile(rf"[^\n{PUNCTUATION}\u3040-\u309f的在了着]+")
# Unlike that of `re`, this \w includes the vowel signs of Indic scripts.
_WORD = regex.compile(r"[^\W_]+(?:['\u2019-][^\W_]+)*")
# French and Italian attach an article to the next word.
_ELISION = re.compile(r"\b(?:[ldjcmnst]|qu|dell|all|un)['\u2019](?=\w)")
# In place of a list of stop words: a phrase starts and ends with a word that is this much commoner in its cluster.
_MIN_LIFT = 2.5
# A cluster has no name unless one of its phrases is in this share of its texts.
_MIN_NAMING_SHARE = 0.15
# The texts count as being in one language if this share of them is. The rest is mostly wrong guesses.
_ONE_LANGUAGE_SHARE = 0.85
_MIN_TEXTS_IN_LANGUAGE = 5


class Phrase(NamedTuple):
    text: str
    score: float
    share: float
    """The share of its cluster's texts that contain it."""
    is_noun: bool = True
    """Judged by whether it mostly ends its clause, as the thing does in a title, after its brand and its colour."""


def distinctive_phrases(clusters: Sequence[Sequence[str]]) -> list[list[Phrase]]:
    """For each cluster's texts, its best phrases. They are in the commonest language, if it has enough such texts."""
    languages = [languages_of(texts) for texts in clusters]
    counts = Counter(language for cluster in languages for language in cluster if language)
    counts = Counter({language: count for language, count in counts.items() if count >= _MIN_TEXTS_IN_LANGUAGE})
    commonest = max(counts, key=counts.__getitem__, default=ENGLISH)
    if counts[commonest] >= _ONE_LANGUAGE_SHARE * counts.total():
        return _phrases_in(commonest, clusters)
    chosen = [
        commonest
        if cluster.count(commonest) >= _MIN_TEXTS_IN_LANGUAGE
        else max(cluster, key=cluster.count, default=commonest)
        for cluster in languages
    ]
    by_language = {}
    for language in set(chosen):
        in_language = [
            [text for text, code in zip(texts, codes, strict=True) if code == language]
            for texts, codes in zip(clusters, languages, strict=True)
        ]
        by_language[language] = _phrases_in(language, in_language)
    return [by_language[language][number] for number, language in enumerate(chosen)]


def _phrases_in(language: str, clusters: Sequence[Sequence[str]]) -> list[list[Phrase]]:
    """For each cluster's texts, the phrases with the highest p²·log(p / q), best first.

    p is the share of its texts that have the phrase, and q the share of the other clusters' texts. The square keeps a
    brand that few of them have from winning by its rarity elsewhere.
    """
    if language != ENGLISH:
        clusters = [[_ELISION.sub("", text.lower()) for text in texts] for texts in clusters]
    phrase_sets = [[_phrases(text) for text in texts] for texts in clusters]
    counts_by_cluster = [_count_texts(cluster) for cluster in phrase_sets]
    spellings = _commonest_spellings(phrase_sets)
    total_counts: Counter[str] = Counter()
    for counts in counts_by_cluster:
        total_counts.update(counts)
    n_texts = sum(map(len, clusters))
    best_phrases = []
    for texts, counts in zip(clusters, counts_by_cluster, strict=True):
        endings = Counter(key for text in texts for key in _endings(text))
        n_others = max(n_texts - len(texts), 1)
        lifts = {
            key: count / len(texts) / ((total_counts[key] - count) / n_others + _SMOOTHING)
            for key, count in counts.items()
        }
        scored = []
        for key, count in counts.items():
            if count < min(2, len(texts)) or not (language == ENGLISH or _is_telling(key, lifts)):
                continue
            share = count / len(texts)
            score = share**2 * np.log(lifts[key]) * (1 + _BONUS_PER_WORD * key.count(" "))
            # Other languages order their words otherwise.
            is_noun = language != ENGLISH or endings[key] >= count / 2
            scored.append(Phrase(spellings[key], score, share, is_noun))
        scored.sort(key=lambda phrase: (-phrase.score, phrase.text))
        best_phrases.append(_with_a_noun(_varied(scored), scored))
    return best_phrases


def _is_telling(key: str, lifts: dict[str, float]) -> bool:
    """`lifts` says of each phrase how many times as common it is in this cluster as in the others."""
    words = key.split(" ")
    return min(lifts.get(words[0], 0), lifts.get(words[-1], 0)) >= _MIN_LIFT


def file_name_words(clusters: Sequence[Sequence[str]]) -> list[list[str]]:
    """The words in each cluster's file names, less those that a site puts in all its names, such as "large"."""
    split_names = [
        [regex.findall(r"[^\W_]+", PurePosixPath(name).stem.lower()) for name in names] for names in clusters
    ]
    n_clusters_with: Counter[str] = Counter()
    for names in split_names:
        counts = Counter(word for name in names for word in set(name))
        n_clusters_with.update(word for word, count in counts.items() if count > _HABIT_SHARE_OF_NAMES * len(names))
    limit = max(1, _HABIT_SHARE_OF_CLUSTERS * len(clusters))
    habitual = {word for word, count in n_clusters_with.items() if count > limit}
    # A comma ends a clause, so no phrase spans the gap.
    return [[" ".join("," if word in habitual else word for word in name) for name in names] for names in split_names]


def ranked_by_images(
    phrases: Sequence[Sequence[Phrase]], centres: np.ndarray, embed: Callable[[list[str]], np.ndarray]
) -> list[list[Phrase]]:
    """Of the phrases that are about as common as the best, those nearest to the cluster's mean image come first."""
    contenders = [
        [phrase for phrase in candidates if phrase.share >= _AS_COMMON * candidates[0].share] for candidates in phrases
    ]
    texts = sorted({phrase.text for common in contenders if len(common) > 1 for phrase in common})
    vectors = dict(zip(texts, unit(embed(texts)), strict=True)) if texts else {}
    ranked = []
    for candidates, common, centre in zip(phrases, contenders, unit(centres), strict=True):
        if len(common) > 1:
            common.sort(key=lambda phrase: -float(vectors[phrase.text] @ centre))
        ranked.append(common + [phrase for phrase in candidates if phrase not in common])
    return ranked


def unique_names(phrases: Sequence[Sequence[Phrase]]) -> list[str]:
    """Each cluster's name: its best phrase, and a second one if the best is not enough. It may be empty."""
    n_clusters_led_by = Counter(candidates[0].text for candidates in phrases if candidates)
    names = []
    for candidates in phrases:
        if all(phrase.share < _MIN_NAMING_SHARE for phrase in candidates):
            names.append("")
            continue
        best = candidates[0]
        nouns = _common_nouns(candidates)
        if nouns and not best.is_noun:
            chosen = [best, nouns[0]]
        elif n_clusters_led_by[best.text] > 1 or best.share < _SUFFICIENT_SHARE:
            chosen = list(candidates[:2])
        else:
            chosen = [best]
        names.append(", ".join(phrase.text for phrase in chosen))
    return names


def _common_nouns(phrases: Iterable[Phrase]) -> list[Phrase]:
    return [phrase for phrase in phrases if phrase.is_noun and phrase.share >= _MIN_NOUN_SHARE]


def _count_texts(phrase_sets: Iterable[set[str]]) -> Counter[str]:
    """By a phrase's key, the number of texts that contain it."""
    return Counter(key for phrases in phrase_sets for key in set(map(_key, phrases)))


def _commonest_spellings(clusters: Iterable[Iterable[set[str]]]) -> dict[str, str]:
    counts = Counter(phrase for cluster in clusters for phrases in cluster for phrase in phrases)
    rarest_first = sorted(counts, key=lambda phrase: (counts[phrase], phrase))
    return {_key(phrase): phrase for phrase in rarest_first}


def _phrases(text: str) -> set[str]:
    """Runs of words within a clause that neither start nor end with a stop word."""
    found = set()
    for clause in _CLAUSE.findall(text.lower()):
        words = _WORD.findall(clause)
        for start, first in enumerate(words):
            if not _is_content_word(first):
                continue
            for end in range(start, min(start + _LONGEST_PHRASE, len(words))):
                if any(map(str.isdigit, words[end])):
                    break
                if _is_content_word(words[end]):
                    found.add(" ".join(words[start : end + 1]))
    return found


def _endings(text: str) -> set[str]:
    """The keys of the phrases that end a clause."""
    clauses = (_WORD.findall(clause) for clause in _CLAUSE.findall(text.lower()))
    return {_key(" ".join(words[-length:])) for words in clauses for length in range(1, _LONGEST_PHRASE + 1)}


def _key(phrase: str) -> str:
    """The same for "T-shirts" and "tshirt", and for "watches" and "watch"."""
    return re.sub(r"(?<=ch|sh|ss)es\b|(?<=\w[^\Ws])s\b", "", phrase.replace("-", ""))


def _is_content_word(word: str) -> bool:
    return _SHORTEST_WORD <= len(word) <= _LONGEST_WORD and word not in _STOP_WORDS


def _varied(best_first: Iterable[Phrase]) -> list[Phrase]:
    """Leave out weak phrases, and those that are part of a better one."""
    kept: list[Phrase] = []
    for phrase in best_first:
        weak_score = _WEAK_SCORE * kept[0].score if kept else 0
        if len(kept) == PHRASES or phrase.score <= weak_score:
            break
        if not any(f" {phrase.text} " in f" {better.text} " for better in kept):
            kept.append(phrase)
    return kept


def _with_a_noun(kept: list[Phrase], scored: Sequence[Phrase]) -> list[Phrase]:
    """Add the commonest noun if none was kept. It may not set the cluster apart, but it says what the images show."""
    nouns = _common_nouns(scored)
    if not kept or not nouns or set(nouns) & set(kept):
        return kept
    return [*kept[: PHRASES - 1], max(nouns, key=lambda phrase: phrase.share)]
