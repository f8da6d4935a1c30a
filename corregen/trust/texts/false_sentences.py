"""Name the one sentence of a description that does not fit its image, where the others do."""

import numpy as np

from corregen.trust.texts.ratios import Negatives

# In nats: the log ratio below which a sentence is false, and above which it fits.
_MAX_FALSE_LOG_RATIO = -2.5
_MIN_FITTING_LOG_RATIO = 1.0
_MIN_FITTING_SHARE = 0.6
# Small talk fits no image and is not false. A false sentence describes other images about as well as the rest do.
_MIN_PEAK_SHARE = 0.6


def false_sentence(negatives: Negatives, image: np.ndarray, sentences: np.ndarray, sharpness: float) -> int | None:
    """Its position among the `sentences`, which are unit vectors, as the image is."""
    log_ratios, peaks = negatives.of_sentences(image, sentences, sharpness)
    fits = log_ratios >= _MIN_FITTING_LOG_RATIO
    if fits.sum() < max(2, _MIN_FITTING_SHARE * (len(sentences) - 1)):
        return None
    is_false = (log_ratios <= _MAX_FALSE_LOG_RATIO) & (peaks >= _MIN_PEAK_SHARE * np.median(peaks[fits]))
    return int(np.where(is_false, log_ratios, np.inf).argmin()) if is_false.any() else None
