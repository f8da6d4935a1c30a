"""Whether two pictures show one photograph, though cropped, padded, mirrored or watermarked.

One is laid on the other, by ORB's points and a RANSAC fit. Matching points are not enough, since two shirts share their
model, so the regions where they then differ decide.
"""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import cv2
import faiss
import numpy as np

from corregen.checks.pictures.whole import resized

SIDE = 256
_POINTS, _RATIO, _FEWEST_INLIERS = 400, 0.8, 10
# A picture this small has too few points.
_TINY = 96
_LEAST_OVERLAP = 0.5
# In levels of 255: the mean difference from which a region differs, and the usual one of a copy.
_DIFFERS, _USUAL = 20, 7
# A watermark covers at most these shares of the picture, and of its detail.
_MARK_SHARE, _MARK_SHARE_OF_DETAIL = 0.1, 0.3
# With this share of one brightness, it may be a slide or a product on white, where a small difference is no watermark.
_PLAIN_SHARE = 0.4
# In levels of 255: a region that differs by more has other content, though it may be too faint for a watermark.
_FAINTLY_DIFFERS = 12
# A change of light is measured in so many bands of brightness, on one pixel in so many.
_LIGHT_BANDS, _LIGHT_STRIDE = 12, 7


class Likeness(IntEnum):
    NONE = 0
    DOUBTFUL = 1
    """They may differ in what matters, as two slides of one deck do."""
    SAME = 2
    WHOLE = 3
    """The very same picture, at most resized or re-encoded."""


class Overlay(NamedTuple):
    """What shows when one image is laid on another. By default they do not fit."""

    likeness: Likeness = Likeness.NONE
    differs_locally: bool = False
    """They agree in most of their detail, but not in some region: a watermark, or a subject before one background."""
    is_reframed: bool = False
    """One is cropped, padded or mirrored."""


class Sketch:
    """A picture at a small size, and what is found in it, on demand."""

    def __init__(self, pixels: np.ndarray) -> None:
        height, width = pixels.shape[:2]
        scale = min(1, SIDE / max(height, width))
        self.pixels = resized(pixels, (max(round(width * scale), 1), max(round(height * scale), 1)))

    @cached_property
    def mirrored(self) -> "Sketch":
        return Sketch(cv2.flip(self.pixels, 1))

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Their places and their descriptors."""
        if min(self.grey.shape) < _TINY // 2:
            return np.empty((0, 2), np.float32), None
        finder = cv2.ORB.create(_POINTS, nlevels=5, edgeThreshold=15, patchSize=15, fastThreshold=5)
        found, descriptors = finder.detectAndCompute(self.grey, None)
        return np.array([point.pt for point in found], np.float32), descriptors


def overlay(first: Sketch, second: Sketch) -> Overlay:
    """The first way of laying one on the other that shows a likeness."""
    found = (_compared(first, other, move, other is not second) for other, move in _moves(first, second))
    return next((way for way in found if way.likeness), Overlay())


def differ_before_one_background(first: Sketch, second: Sketch) -> bool:
    """Whether they agree in most of their detail, in whatever light, and yet differ in some region."""
    differ = False
    for other, move in _moves(first, second):
        found = _compared(first, other, move, other is not second, in_any_light=True)
        if found.likeness:
            return found.differs_locally
        differ |= found.differs_locally
    return differ


def _moves(first: Sketch, second: Sketch) -> Iterator[tuple[Sketch, np.ndarray]]:
    """Ways to lay the second, or its mirror image, on the first. The cheap ones come first."""
    across, down = np.divide(first.grey.shape, second.grey.shape)[::-1]
    stretch = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]], np.float32)
    coarse = [resized(own.grey, (8, 8)).astype(np.float32).ravel() for own in (first, second, second.mirrored)]
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.asarray(np.corrcoef(coarse))[0, 1:])
    for other, correlation in zip((second, second.mirrored), correlations, strict=True):
        if correlation > 0.9:
            yield other, stretch
        if correlation > 0.5 and min(max(first.grey.shape), max(second.grey.shape)) <= _TINY:
            with suppress(cv2.error):  # it does not converge on unlike pictures
                yield other, _refined(first, other, stretch)
    for other in (second, second.mirrored):
        if (move := _by_points(first, other)) is not None:
            yield other, move
            with suppress(cv2.error):
                yield other, _refined(first, other, move)


def _by_points(first: Sketch, second: Sketch) -> np.ndarray | None:
    (places, descriptors), (other_places, others) = first.points, second.points
    if descriptors is None or others is None or min(len(places), len(other_places)) < _FEWEST_INLIERS:
        return None
    distances, nearest = faiss.knn_hamming(others, descriptors, 2)
    if (is_clear := distances[:, 0] < _RATIO * distances[:, 1]).sum() < _FEWEST_INLIERS:
        return None
    move, inliers = cv2.estimateAffinePartial2D(other_places[is_clear], places[nearest[is_clear, 0]], maxIters=300)
    if move is None or inliers.sum() < _FEWEST_INLIERS or not 1 / 25 < np.linalg.det(move[:, :2]) < 25:
        return None
    return move


def _refined(first: Sketch, second: Sketch, move: np.ndarray) -> np.ndarray:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3)
    back = cv2.findTransformECC(first.grey, second.grey, cv2.invertAffineTransform(move), cv2.MOTION_AFFINE, stop)[1]
    return cv2.invertAffineTransform(back)


def _compared(
    first: Sketch, second: Sketch, move: np.ndarray, is_mirrored: bool, in_any_light: bool = False
) -> Overlay:
    """`move` lays the second on the first. They are compared at the coarser one's scale."""
    if (growth := abs(np.linalg.det(move[:, :2]))) > 1:
        first, second, move, growth = second, first, cv2.invertAffineTransform(move), 1 / growth
    is_tiny, size = max(first.grey.shape) <= _TINY, first.grey.shape[::-1]
    blur, region = (0.6, 5) if is_tiny else (1.5, 9)
    seen = cv2.warpAffine(np.full(second.grey.shape, 255, np.uint8), move, size)
    margin = np.ones((2 * region - 3,) * 2, np.uint8)  # as far as the blurs carry a border
    inside = cv2.erode(seen, margin, borderType=cv2.BORDER_CONSTANT, borderValue=0) == 255
    if not inside.any() or np.count_nonzero(seen) < _LEAST_OVERLAP * min(seen.size, growth * second.grey.size):
        return Overlay()
    one = cv2.GaussianBlur(first.pixels, (0, 0), blur).astype(np.float32)
    other = cv2.warpAffine(cv2.GaussianBlur(second.pixels, (0, 0), blur / max(growth, 0.01) ** 0.5), move, size)
    other = other.astype(np.float32)
    if in_any_light:
        other = _relit(one, other, inside)
    elif is_tiny:
        other = _in_the_light_of(one, other, inside)
    gaps = cv2.blur(np.maximum.reduce(cv2.split(cv2.absdiff(one, other))), (region, region))[inside]
    ranges = cv2.morphologyEx(first.grey, cv2.MORPH_GRADIENT, np.ones((region, region), np.uint8))[inside]
    differs, has_detail = gaps > _DIFFERS, ranges > 2 * _DIFFERS
    if not has_detail.any() or np.median(gaps[has_detail]) > _USUAL:
        return Overlay()
    differs_locally = bool(gaps.max() > _FAINTLY_DIFFERS)
    if differs.mean() > _MARK_SHARE * (not is_tiny) or differs.sum() > _MARK_SHARE_OF_DETAIL * has_detail.sum():
        return Overlay(Likeness.NONE, differs_locally)
    is_plain = np.convolve(np.bincount(first.grey[inside]), np.ones(5)).max() >= _PLAIN_SHARE * inside.sum()
    is_reframed = is_mirrored or np.count_nonzero(seen) < 0.95 * max(seen.size, growth * second.grey.size)
    # A tiny picture without colour, such as a digit, can be made to fit another by chance.
    is_simple = is_tiny and (is_plain or not np.ptp(first.pixels, axis=2).any())
    is_doubtful = is_simple or (is_plain and (differs.any() or not is_reframed))
    return Overlay(Likeness.DOUBTFUL if is_doubtful else Likeness.SAME, differs_locally, bool(is_reframed))


def _relit(one: np.ndarray, other: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each level of each channel becomes what the first image mostly has there, so a subject does not shift it."""
    channels = []
    for ours, theirs in zip(cv2.split(one), cv2.split(other), strict=True):
        levels, targets = theirs[inside][::_LIGHT_STRIDE], ours[inside][::_LIGHT_STRIDE]
        bands = np.array_split(np.argsort(levels), min(_LIGHT_BANDS, len(levels)))
        middles = [np.median(levels[band]) for band in bands]
        shifts = [np.median(targets[band] - levels[band]) for band in bands]
        channels.append(theirs + np.interp(theirs, middles, shifts).astype(np.float32))
    return cv2.merge(channels)


def _in_the_light_of(one: np.ndarray, other: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Thumbnails of one photo often differ in their contrast."""
    gain = np.clip(one[inside].std() / (other[inside].std() + 1e-3), 0.7, 1.4)
    return (other - other[inside].mean()) * gain + np.clip(
        one[inside].mean(), *(other[inside].mean() + np.array([-25, 25], np.float32))
    )
