"""How well each word of a text fits its picture, where the two share a space. It is learnt from the set's own pairs.

A word's direction is what it adds to the vectors of the texts that hold it. A logistic curve turns a picture's place
along that direction into p(word | picture), and the word's fit is log p(word | picture) - log p(word).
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

_WORD = re.compile(r"[^\s,.;:!?()\[\]|/\"]+")
# Text encoders read no further.
_CHARACTERS = 600
_FEWEST_TEXTS, _COMMONEST, _MOST_WORDS = 5, 0.7, 1500
_DIRECTION_RIDGE, _SLOPE_RIDGE, _NEWTON_STEPS = 2, 8, 10
# Whitens the pictures a little, and makes a common word the likelier one to have been changed.
_POWER = 0.25
_STAND_INS = 24
# A word is blamed if it fits this badly, in nats, and has this share of its text's blame. So too for what is suggested.
_MISFIT, _CLEAR_SHARE, _LEAST_MERIT = -1.0, 0.65, 0.03


def words_of(text: str) -> list[str]:
    return _WORD.findall(text[:_CHARACTERS].lower())


class Words(NamedTuple):
    spellings: np.ndarray
    """The words as UTF-8, with a space between them."""
    shares: np.ndarray
    """p(word)"""
    slopes: np.ndarray
    """[words, width]. With `offsets`, they give the log odds of each word from a picture's unit vector."""
    offsets: np.ndarray
    stand_ins: np.ndarray
    """[words, a few]: the words that are most often found between the same neighbours."""
    likeness: np.ndarray
    """How well each of those can take its place, from 0 to 1."""

    @classmethod
    def of(cls, pictures: np.ndarray, vectors: np.ndarray, texts: Sequence[str]) -> "Words | None":
        """From the unit vectors of the pictures and of the `texts`. None if no two words recur."""
        spoken = list(map(words_of, texts))
        counts = Counter(chain.from_iterable(map(set, spoken)))
        usable = (word for word, count in counts.items() if _FEWEST_TEXTS <= count <= _COMMONEST * len(texts))
        if len(known := sorted(usable, key=lambda word: (-counts[word], word))[:_MOST_WORDS]) < 2:
            return None
        has = _counted(spoken, known).toarray()
        centred, mean = has - has.mean(0), pictures.mean(0)
        gram = centred.T @ centred + _DIRECTION_RIDGE * np.eye(len(known), dtype=np.float32)
        spread, axes = linalg.eigh((pictures - mean).T @ (pictures - mean))
        directions = (
            linalg.solve(gram, centred.T @ vectors) @ axes * (spread + spread.mean() + 1e-9) ** -_POWER @ axes.T
        )
        places = (pictures - mean) @ directions.T
        deviations = places.std(0) + 1e-9
        offsets, steepness = _logistic_curves(places / deviations, has)
        slopes = (directions * (steepness.clip(min=0) / deviations)[:, None]).astype(np.float32)
        spellings = np.frombuffer(" ".join(known).encode(), np.uint8)
        return cls(spellings, has.mean(0), slopes, offsets - slopes @ mean, *_stand_ins(spoken, known))

    @property
    def known(self) -> list[str]:
        return self.spellings.tobytes().decode().split(" ")

    def fits(self, pictures: np.ndarray, texts: Sequence[str]) -> sparse.coo_array:
        """[N, words]: the fit of each word that a text has."""
        has = _counted(list(map(words_of, texts)), self.known).tocoo()
        for some in blocks(has.nnz):
            rows, words = has.row[some], has.col[some]
            log_odds = np.einsum("ij,ij->i", pictures[rows], self.slopes[words]) + self.offsets[words]
            has.data[some] = (log_expit(log_odds) - np.log(self.shares[words])).clip(min=-20)
        return has

    def signs(self, pictures: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """[N]: twice the log ratio of "all its words fit" to "one was drawn without regard to the picture"."""
        fits = self.fits(pictures, texts)
        weights, unknown = self.shares[fits.col] ** _POWER, self.shares.min() ** _POWER
        misfits, totals = (np.bincount(fits.row, own, len(texts)) for own in (weights * np.exp(-fits.data), weights))
        return 2 * np.log((totals + unknown) / (misfits + unknown))

    def blamed(self, pictures: np.ndarray, texts: Sequence[str]) -> list[tuple[str | None, str | None]]:
        """For each pair, the one word that does not fit and a word that would. Either is None unless it stands out."""
        known, fits = self.known, self.fits(pictures, texts).tocsr()
        found: list[tuple[str | None, str | None]] = []
        for picture, (start, end) in zip(pictures, pairwise(fits.indptr), strict=True):
            words, own = fits.indices[start:end], fits.data[start:end]
            others = self.stand_ins[words]
            chances = expit(self.slopes[others] @ picture + self.offsets[others])
            merits = chances * self.likeness[words] * ((chances > self.shares[others]) & ~np.isin(others, words))
            # A word is the likelier culprit if another would do in its place. The rest of the text must fit.
            worst = _standing_out(np.exp(-own) * (merits.sum(1) + 1e-3))
            if worst is None or own[worst] > _MISFIT or own.sum() < own[worst]:
                found.append((None, None))
                continue
            best = _standing_out(merits[worst]) if merits[worst].max() > _LEAST_MERIT else None
            found.append((known[words[worst]], None if best is None else known[others[worst, best]]))
        return found


def _standing_out(values: np.ndarray) -> int | None:
    return int(values.argmax()) if len(values) and values.max() > _CLEAR_SHARE * values.sum() else None


def _counted(spoken: Sequence[list[str]], known: Sequence[str]) -> sparse.csr_array:
    """[N, words]: 1 where a text has the word."""
    numbers = {word: number for number, word in enumerate(known)}
    held = [sorted({numbers[word] for word in words if word in numbers}) for words in spoken]
    starts, columns = np.cumsum([0, *map(len, held)]), np.fromiter(chain.from_iterable(held), np.int64)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(spoken), len(known)))


def _logistic_curves(places: np.ndarray, has: np.ndarray) -> np.ndarray:
    """[2, words]: the offset and the slope of each column's own logistic regression, by Newton's method."""
    curves = np.stack([logit(has.mean(0)), np.zeros(has.shape[1], np.float32)])
    for _ in range(_NEWTON_STEPS):
        chances = expit(curves[0] + curves[1] * places)
        errors, variances = has - chances, chances * (1 - chances)
        gradients = np.stack([errors.sum(0), (errors * places).sum(0) - _SLOPE_RIDGE * curves[1]], 1)
        plain, mixed, squared = ((variances * factor).sum(0) for factor in (1, places, places**2))
        hessians = np.array([[plain + 1e-3, mixed], [mixed, squared + _SLOPE_RIDGE]]).T
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0].T
        curves += steps / np.maximum(np.abs(steps).max(0), 1)
    return curves


def _stand_ins(spoken: Sequence[list[str]], known: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    numbers, other = {word: number for number, word in enumerate(known)}, len(known)
    follows = np.zeros((other + 1, other + 1), np.float32)
    for words in spoken:
        sequence = [other, *(numbers.get(word, other) for word in words), other]
        np.add.at(follows, (sequence[:-1], sequence[1:]), 1)
    before, after = (unit(np.sqrt(counts[:other])) for counts in (follows.T, follows))
    likeness = np.sqrt((before @ before.T) * (after @ after.T))
    np.fill_diagonal(likeness, 0)
    best = np.argsort(-likeness, axis=1, kind="stable")[:, :_STAND_INS]
    return best.astype(np.int16), np.take_along_axis(likeness, best, 1) ** 3
