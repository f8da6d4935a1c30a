"""Whether two files hold the same whole picture. Only this leaves a row out as a copy, so it errs towards no."""

import cv2
import numpy as np

_BLOCK, LONGEST_SIDE = 8, 2048
# A block's difference counts against its own detail plus this, since compression errs most at edges.
_DETAIL_FLOOR = 40
# Compression spreads its errors over all the detail. A changed word, in a picture that is otherwise the same, does not.
_WORST, _OUTLIER, _SLACK = 0.3, 3, 0.05
# How far a region's mean colour may move: a little, and more where the files differ by their compression.
_REGION, _FEWEST_LEVELS, _MOST_LEVELS, _LEVELS_PER_GAP = 16, 2, 12, 400
# Two faint textures differ little, but by as much as each varies. The likest handwritten digits differ by 9 % of that.
_SHARE_IF_RESIZED, _SHARE_AT_ONE_SIZE, _ROUNDING = 0.25, 0.05, 1


def is_same_whole(first: np.ndarray, second: np.ndarray) -> bool:
    """Of RGB arrays. They are compared at the size of the smaller, which is all that leaving that one out can lose."""
    height, width = min(first.shape[:2], second.shape[:2], key=np.prod)
    scale = min(1, LONGEST_SIDE / max(height, width))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    one, other = (cv2.cvtColor(resized(own, size), cv2.COLOR_RGB2YCrCb).astype(np.float32) for own in (first, second))
    if (shift := np.abs(cv2.blur(one - other, (_REGION, _REGION))).max()) > _MOST_LEVELS:
        return False
    one, other = (np.asarray(cv2.GaussianBlur(own[..., 0], (0, 0), 1), np.float32) for own in (one, other))
    details = np.minimum(*(_by_block(own) + _by_block(-own) for own in (one, other)))
    gaps = _by_block(np.abs(one - other)) / (details + _DETAIL_FLOOR)
    usual = np.quantile(gaps[details >= np.quantile(details, 0.99) / 4], 0.5)
    share = _SHARE_AT_ONE_SIZE if first.shape == second.shape else _SHARE_IF_RESIZED
    return bool(
        gaps.max() <= min(_WORST, _OUTLIER * usual + _SLACK)
        and shift <= _FEWEST_LEVELS + _LEVELS_PER_GAP * usual
        and np.sqrt(np.mean((one - other) ** 2)) <= share * one.std() + _ROUNDING
    )


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _by_block(values: np.ndarray) -> np.ndarray:
    """The greatest around each block."""
    return cv2.dilate(values, np.ones((2 * _BLOCK - 1,) * 2, np.uint8))[::_BLOCK, ::_BLOCK]
