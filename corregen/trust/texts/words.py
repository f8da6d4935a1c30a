"""How well each word of a caption fits its image, in a joint embedding space. It is learnt from the data set's pairs.

A word's direction is what it adds to the embeddings of the captions that contain it. A logistic curve turns an image's
projection on that direction into p(word | image), and the word's fit is log p(word | image) - log p(word).
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, log_expit, logit

from corregen.arrays import blocks
from corregen.numeric.scaling import unit

PUNCTUATION = r",.;:!?()\[\]|/\"\u060c\u061b\u061f\u06d4\u0964\u0965\u00a1\u00bf\u00ab\u00bb\u3001-\u3003\u3008-\u3011"
HAN = r"\u3400-\u4dbf\u4e00-\u9fff"
# Chinese and Japanese put no spaces between words, but each Han character has a meaning of its own.
_WORD = re.compile(rf"[{HAN}]|[^\s{PUNCTUATION}{HAN}]+")
_HAN_CHARACTER = re.compile(f"[{HAN}]")
_MAX_CHARACTERS = 600

_MIN_TEXTS_PER_WORD = 5
_MAX_SHARE_OF_TEXTS = 0.7
_MAX_VOCABULARY = 1500

_DIRECTION_RIDGE = 2
_SLOPE_RIDGE = 8
_NEWTON_STEPS = 10
_WHITENING_POWER = 0.25
# Makes a common word the likelier one to have been changed.
_FREQUENCY_POWER = 0.25
_MIN_FIT = -20
_N_SUBSTITUTES = 24

# A word is blamed only if its fit, in nats, is at most this.
_MAX_BLAMED_FIT = -1.0
# A blamed word must have this share of its text's blame, and a suggested word this share of the substitutes' scores.
_DOMINANT_SHARE = 0.65
_MIN_SUBSTITUTE_SCORE = 0.03


def words_of(text: str) -> list[str]:
    return _WORD.findall(text[:_MAX_CHARACTERS].lower())


class Words(NamedTuple):
    spellings: np.ndarray
    """The vocabulary as UTF-8, with a space between the words."""
    shares: np.ndarray
    """p(word)"""
    slopes: np.ndarray
    """[words, width]. With `offsets`, they give the log odds of each word from an image's unit vector."""
    offsets: np.ndarray
    stand_ins: np.ndarray
    """[words, substitutes]: the words that most often occur between the same neighbours."""
    likeness: np.ndarray
    """How well each substitute can replace the word, from 0 to 1."""

    @classmethod
    def of(cls, images: np.ndarray, text_vectors: np.ndarray, texts: Sequence[str]) -> "Words | None":
        """Fit to the unit vectors of the images and of the `texts`. None if fewer than two words recur."""
        tokenised = [words_of(text) for text in texts]
        vocabulary = _vocabulary(tokenised)
        if len(vocabulary) < 2:
            return None
        has_word = _bag_of_words(tokenised, vocabulary).toarray()
        centred = has_word - has_word.mean(0)
        gram = centred.T @ centred + _DIRECTION_RIDGE * np.eye(len(vocabulary), dtype=np.float32)
        raw_directions = linalg.solve(gram, centred.T @ text_vectors)

        mean = images.mean(0)
        eigenvalues, axes = linalg.eigh((images - mean).T @ (images - mean))
        whitening_gains = (eigenvalues + eigenvalues.mean() + 1e-9) ** -_WHITENING_POWER
        directions = ((raw_directions @ axes) * whitening_gains) @ axes.T

        projections = (images - mean) @ directions.T
        deviations = projections.std(0) + 1e-9
        offsets, steepness = _logistic_curves(projections / deviations, has_word)
        slopes = (directions * (steepness.clip(min=0) / deviations)[:, None]).astype(np.float32)
        spellings = np.frombuffer(" ".join(vocabulary).encode(), np.uint8)
        substitutes, likeness = _substitutes(tokenised, vocabulary)
        return cls(spellings, has_word.mean(0), slopes, offsets - slopes @ mean, substitutes, likeness)

    @property
    def vocabulary(self) -> list[str]:
        return self.spellings.tobytes().decode().split(" ")

    def fits(self, images: np.ndarray, texts: Sequence[str]) -> sparse.coo_array:
        """[N, words]: the fit of each word that a text contains."""
        fits = _bag_of_words([words_of(text) for text in texts], self.vocabulary).tocoo()
        for entries in blocks(fits.nnz):
            rows, words = fits.row[entries], fits.col[entries]
            log_odds = np.einsum("ij,ij->i", images[rows], self.slopes[words]) + self.offsets[words]
            fits.data[entries] = (log_expit(log_odds) - np.log(self.shares[words])).clip(min=_MIN_FIT)
        return fits

    def scores(self, images: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """[N]: the "words" feature, twice the log ratio of "all words fit" to "one word ignores the image"."""
        fits = self.fits(images, texts)
        weights = self.shares[fits.col] ** _FREQUENCY_POWER
        unknown_word_weight = self.shares.min() ** _FREQUENCY_POWER
        misfits = np.bincount(fits.row, weights * np.exp(-fits.data), len(texts))
        totals = np.bincount(fits.row, weights, len(texts))
        return 2 * np.log((totals + unknown_word_weight) / (misfits + unknown_word_weight))

    def blamed(self, images: np.ndarray, texts: Sequence[str]) -> list[tuple[str | None, str | None]]:
        """For each pair, the one word that does not fit and a word that would. Either is None unless it stands out."""
        vocabulary = self.vocabulary
        fits = self.fits(images, texts).tocsr()
        return [
            self._blamed_word(image, fits.indices[start:end], fits.data[start:end], vocabulary)
            for image, (start, end) in zip(images, pairwise(fits.indptr), strict=True)
        ]

    def _blamed_word(
        self, image: np.ndarray, words: np.ndarray, fits: np.ndarray, vocabulary: Sequence[str]
    ) -> tuple[str | None, str | None]:
        substitutes = self.stand_ins[words]
        probabilities = expit(self.slopes[substitutes] @ image + self.offsets[substitutes])
        is_candidate = (probabilities > self.shares[substitutes]) & ~np.isin(substitutes, words)
        scores = probabilities * self.likeness[words] * is_candidate
        # A word is the likelier culprit if another would do in its place.
        worst = _dominant(np.exp(-fits) * (scores.sum(1) + 1e-3))
        if worst is None or fits[worst] > _MAX_BLAMED_FIT:
            return None, None
        if fits.sum() < fits[worst]:  # the rest of the text does not fit either
            return None, None
        if _HAN_CHARACTER.match(vocabulary[words[worst]]):  # it may be only a part of a word
            return None, None
        best = _dominant(scores[worst]) if scores[worst].max() > _MIN_SUBSTITUTE_SCORE else None
        suggestion = None if best is None else vocabulary[substitutes[worst, best]]
        return vocabulary[words[worst]], suggestion


def _dominant(values: np.ndarray) -> int | None:
    """The index of the value that makes up most of the sum, if there is one."""
    if len(values) and values.max() > _DOMINANT_SHARE * values.sum():
        return int(values.argmax())
    return None


def _vocabulary(tokenised: Sequence[list[str]]) -> list[str]:
    """The words that are neither rare nor in nearly every text, the commonest first."""
    counts = Counter(chain.from_iterable(map(set, tokenised)))
    max_count = _MAX_SHARE_OF_TEXTS * len(tokenised)
    usable = [word for word, count in counts.items() if _MIN_TEXTS_PER_WORD <= count <= max_count]
    return sorted(usable, key=lambda word: (-counts[word], word))[:_MAX_VOCABULARY]


def _bag_of_words(tokenised: Sequence[list[str]], vocabulary: Sequence[str]) -> sparse.csr_array:
    """[N, words]: 1 where a text contains the word."""
    word_ids = {word: index for index, word in enumerate(vocabulary)}
    ids_by_text = [sorted({word_ids[word] for word in words if word in word_ids}) for words in tokenised]
    row_starts = np.cumsum([0, *map(len, ids_by_text)])
    columns = np.fromiter(chain.from_iterable(ids_by_text), np.int64)
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, row_starts), shape=(len(tokenised), len(vocabulary)))


def _logistic_curves(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[2, words]: the offset and the slope of a separate logistic regression for each column, by Newton's method."""
    curves = np.stack([logit(targets.mean(0)), np.zeros(targets.shape[1], np.float32)])
    for _ in range(_NEWTON_STEPS):
        offsets, slopes = curves
        probabilities = expit(offsets + slopes * inputs)
        errors = targets - probabilities
        variances = probabilities * (1 - probabilities)
        gradients = np.stack([errors.sum(0), (errors * inputs).sum(0) - _SLOPE_RIDGE * slopes], 1)
        by_offset = variances.sum(0) + 1e-3
        mixed = (variances * inputs).sum(0)
        by_slope = (variances * inputs**2).sum(0) + _SLOPE_RIDGE
        hessians = np.array([[by_offset, mixed], [mixed, by_slope]]).T
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0].T
        curves += steps / np.maximum(np.abs(steps).max(0), 1)
    return curves


def _substitutes(tokenised: Sequence[list[str]], vocabulary: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each word, the words with the most similar bigrams on both sides, and how similar they are."""
    word_ids = {word: index for index, word in enumerate(vocabulary)}
    n_words = len(vocabulary)
    other_id = n_words  # any other word, or the end of a text
    bigrams = np.zeros((n_words + 1, n_words + 1), np.float32)
    for words in tokenised:
        sequence = [other_id, *(word_ids.get(word, other_id) for word in words), other_id]
        np.add.at(bigrams, (sequence[:-1], sequence[1:]), 1)
    before = unit(np.sqrt(bigrams.T[:n_words]))
    after = unit(np.sqrt(bigrams[:n_words]))
    likeness = np.sqrt((before @ before.T) * (after @ after.T))
    np.fill_diagonal(likeness, 0)
    best = np.argsort(-likeness, axis=1, kind="stable")[:, :_N_SUBSTITUTES]
    return best.astype(np.int16), np.take_along_axis(likeness, best, 1) ** 3
