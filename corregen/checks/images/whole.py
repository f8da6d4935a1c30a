"""Whether two files hold the same whole image. Only this makes a row a duplicate, so in doubt the answer is no."""

import cv2
import numpy as np

LONGEST_SIDE = 2048
_BLOCK = 8
# A block's error is its difference over its own detail plus this, since compression errs most at edges.
_DETAIL_FLOOR = 40
# Compression spreads its errors over all the detail. A changed word, in an image that is otherwise the same, does not.
# So no block's error may exceed a fixed limit, nor a multiple of the median error plus some slack.
_MAX_ERROR = 0.3
_OUTLIER_FACTOR = 3
_SLACK = 0.05
# How far a region's mean colour may move, in levels: a little, and more where the files differ by their compression.
_REGION = 16
_BASE_COLOUR_SHIFT = 2
_COLOUR_SHIFT_PER_ERROR = 400
_MAX_COLOUR_SHIFT = 12
# Two faint textures differ little, but by as much as each varies. The likest handwritten digits differ by 9 % of that.
_SHARE_IF_RESIZED = 0.25
_SHARE_AT_ONE_SIZE = 0.05
_ROUNDING = 1


def is_same_whole(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare two RGB arrays at the size of the smaller, which is all that leaving that one out can lose."""
    height, width = min(first.shape[:2], second.shape[:2], key=np.prod)
    scale = min(1, LONGEST_SIDE / max(height, width))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    one, other = _ycrcb(first, size), _ycrcb(second, size)
    colour_shift = np.abs(cv2.blur(one - other, (_REGION, _REGION))).max()
    if colour_shift > _MAX_COLOUR_SHIFT:
        return False

    one, other = _smooth_luma(one), _smooth_luma(other)
    detail = np.minimum(_range_by_block(one), _range_by_block(other))
    errors = _max_by_block(np.abs(one - other)) / (detail + _DETAIL_FLOOR)
    is_detailed = detail >= np.quantile(detail, 0.99) / 4
    median_error = np.quantile(errors[is_detailed], 0.5)
    rms_difference = np.sqrt(np.mean((one - other) ** 2))
    share = _SHARE_AT_ONE_SIZE if first.shape == second.shape else _SHARE_IF_RESIZED

    has_even_errors = errors.max() <= min(_MAX_ERROR, _OUTLIER_FACTOR * median_error + _SLACK)
    has_same_colours = colour_shift <= _BASE_COLOUR_SHIFT + _COLOUR_SHIFT_PER_ERROR * median_error
    has_same_texture = rms_difference <= share * one.std() + _ROUNDING
    return bool(has_even_errors and has_same_colours and has_same_texture)


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _ycrcb(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.cvtColor(resized(rgb, size), cv2.COLOR_RGB2YCrCb).astype(np.float32)


def _smooth_luma(ycrcb: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.GaussianBlur(ycrcb[..., 0], (0, 0), 1), np.float32)


def _range_by_block(values: np.ndarray) -> np.ndarray:
    return _max_by_block(values) + _max_by_block(-values)


def _max_by_block(values: np.ndarray) -> np.ndarray:
    """The largest value in and around each block."""
    return cv2.dilate(values, np.ones((2 * _BLOCK - 1,) * 2, np.uint8))[::_BLOCK, ::_BLOCK]
