"""The likelihood ratio of a right pair to an unrelated one, for a text of any language or length.

The ratio is exp(sharpness * cosine), divided by its mean over the negatives, which are other images of the data set.
Over unrelated images it therefore averages 1, whatever the text. So a text that the encoder reads poorly gets a ratio
near 1 with every image, and a long text gains nothing by having more sentences.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from corregen.numeric.scaling import directions

# The inverse temperatures that are tried, times the usual standard deviation of the cosines.
SHARPNESSES = np.r_[0, 2 ** np.arange(-1, 3.6, 0.25)]
_SAME_IMAGE_COSINE = 0.9995
# Some images suit every text of a language. Subtracting more of the mean text would lose what the texts share.
_MEAN_TEXT_WEIGHT = 0.5
_N_BEST_IMAGES = 3
_MIN_EXPONENT = -60


class Pairs(NamedTuple):
    """Unit vectors. A pair has one window for its whole text, followed by one for each sentence if it is long."""

    images: np.ndarray
    windows: np.ndarray
    starts: np.ndarray
    """[N]: where each pair's windows start."""

    @classmethod
    def of(cls, images: np.ndarray, texts: np.ndarray, sentences: Mapping[int, np.ndarray]) -> "Pairs":
        """`sentences` has the embeddings of the sentences, by the position of each pair that has them."""
        counts = np.ones(len(texts), int)
        counts[list(sentences)] += np.array([len(matrix) for matrix in sentences.values()], int)
        starts = counts.cumsum() - counts
        windows = np.repeat(texts, counts, axis=0)
        for row, matrix in sentences.items():
            windows[starts[row] + 1 : starts[row] + counts[row]] = matrix
        return cls(directions(images), directions(windows), starts)

    @property
    def texts(self) -> np.ndarray:
        return self.windows[self.starts]


class Ratios(NamedTuple):
    log_ratios: np.ndarray
    """[N, sharpnesses]"""
    information: np.ndarray
    """[N, sharpnesses]: the log ratio that the text would have on average with a right image."""
    peaks: np.ndarray
    """[N]: how far the best of the other images stand out. It is low for a text that describes none of them."""

    def only(self, rows: np.ndarray) -> "Ratios":
        return Ratios(*(field[rows] for field in self))


class Negatives(NamedTuple):
    images: np.ndarray
    """[M, width]: unit vectors of distinct images."""
    deviation: np.ndarray
    """The usual standard deviation of a text's cosines with them."""

    @classmethod
    def of(cls, images: np.ndarray, texts: np.ndarray) -> "Negatives":
        distinct = np.unique(directions(images).astype(np.float16), axis=0)
        cosines = directions(texts) @ distinct.astype(np.float32).T
        return cls(distinct, np.array(cosines.std(1).mean() + 1e-6))

    def ratios(self, pairs: Pairs, mean_text: np.ndarray) -> Ratios:
        """Each image is scored by the window that fits it best, the negatives too."""
        images = self.images.astype(np.float32)
        centre = images.mean(0)
        windows = (pairs.windows - _MEAN_TEXT_WEIGHT * mean_text) / np.float32(self.deviation)
        counts = np.diff(pairs.starts, append=len(windows))
        of_windows = np.einsum("ij,ij->i", windows, np.repeat(pairs.images - centre, counts, axis=0))
        positives = np.maximum.reduceat(of_windows, pairs.starts)
        by_window = windows @ (images - centre).T
        negatives = np.maximum.reduceat(by_window, pairs.starts)
        variances = np.maximum.reduceat(by_window.var(1), pairs.starts)
        is_negative = pairs.images @ images.T < _SAME_IMAGE_COSINE
        is_negative[~is_negative.any(1)] = True
        shares = is_negative / is_negative.sum(1, keepdims=True, dtype=np.float32)
        negatives = np.where(is_negative, negatives, negatives.min(1, keepdims=True))
        tops = negatives.max(1)
        log_ratios = []
        information = []
        for sharpness in SHARPNESSES.astype(np.float32):
            logits = np.maximum(sharpness * (negatives - tops[:, None]), _MIN_EXPONENT)
            weights = np.exp(logits) * shares
            totals = weights.sum(1)
            sampled = sharpness * tops + np.log(totals)
            # The negatives may hold no image that suits the text. The tail of a Gaussian then stands in for those.
            gaussian = sharpness**2 * variances / 2
            log_ratios.append(sharpness * positives - np.maximum(sampled, gaussian))
            information.append(np.einsum("ij,ij->i", weights, logits) / totals - np.log(totals))
        return Ratios(np.column_stack(log_ratios), np.column_stack(information), _peaks(negatives))

    def of_sentences(self, image: np.ndarray, sentences: np.ndarray, sharpness: float) -> tuple[np.ndarray, np.ndarray]:
        """The log ratio and the peak of each sentence of one pair."""
        images = self.images.astype(np.float32, copy=False)
        candidates = np.vstack([image, images[images @ image < _SAME_IMAGE_COSINE]])
        scores = sentences @ candidates.T / self.deviation
        scores -= scores.mean(1, keepdims=True)
        logits = sharpness * scores
        return logits[:, 0] - logsumexp(logits, axis=1) + np.log(len(candidates)), _peaks(scores)


def _peaks(scores: np.ndarray) -> np.ndarray:
    n_best = min(_N_BEST_IMAGES, scores.shape[1])
    return np.partition(scores, -n_best, axis=1)[:, -n_best:].mean(1)
