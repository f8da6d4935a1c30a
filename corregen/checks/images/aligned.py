"""Whether two images show one photograph, though cropped, padded, mirrored or watermarked.

One is laid on the other, by ORB's points and a RANSAC fit. Matching points are not enough, since two shirts share their
model, so the regions where they then differ decide.
"""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from corregen.checks.images.whole import resized

SIDE = 256
_KEYPOINTS = 400
# Lowe's ratio test: a keypoint's best match must be this much nearer than its second best.
_MATCH_RATIO = 0.8
_FEWEST_INLIERS = 10
# A fit that changes the area by this factor is spurious.
_MAX_AREA_RATIO = 25
# An image this small has too few keypoints.
_TINY = 96
# Correlations of 8 x 8 thumbnails: from the first a plain stretch is tried, and from the second a refined one, if tiny.
_STRETCH_CORRELATION = 0.9
_REFINE_CORRELATION = 0.5
_LEAST_OVERLAP = 0.5
# With less overlap than this, one image is cropped or padded.
_FULL_OVERLAP = 0.95
# In levels of 255: the mean difference from which a region differs.
_DIFFERS = 20
# A region that differs by more has other content, though it may be too faint for a watermark.
_FAINTLY_DIFFERS = 12
# The largest median difference between the detailed regions of two versions of one photograph.
_MAX_MEDIAN_DIFFERENCE = 7
# A watermark covers at most these shares of the image, and of its detail.
_MARK_SHARE = 0.1
_MARK_SHARE_OF_DETAIL = 0.3
# With this share of one brightness, it may be a slide or a product on white, where a small difference is no watermark.
_PLAIN_SHARE = 0.4
_LEVELS_OF_ONE_BRIGHTNESS = 5
# A change of light is measured in so many bands of brightness, on one pixel in so many.
_LIGHT_BANDS = 12
_LIGHT_STRIDE = 7
# How far a thumbnail's contrast and brightness may be adjusted to match another's.
_GAIN_RANGE = (0.7, 1.4)
_MAX_BRIGHTNESS_SHIFT = 25


class Likeness(IntEnum):
    NONE = 0
    DOUBTFUL = 1
    """They may differ in what matters, as two slides of one deck do."""
    SAME = 2
    WHOLE = 3
    """The very same image, at most resized or re-encoded."""


class Overlay(NamedTuple):
    """What shows when one image is laid on another. By default they do not fit."""

    likeness: Likeness = Likeness.NONE
    differs_locally: bool = False
    """They agree in most of their detail, but not in some region: a watermark, or a subject before one background."""
    is_reframed: bool = False
    """One is cropped, padded or mirrored."""


class Sketch:
    """An image at a small size, and what is found in it, on demand."""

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
    def keypoints(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The positions of its ORB keypoints, and their descriptors."""
        if min(self.grey.shape) < _TINY // 2:
            return np.empty((0, 2), np.float32), None
        finder = cv2.ORB.create(_KEYPOINTS, nlevels=5, edgeThreshold=15, patchSize=15, fastThreshold=5)
        points, descriptors = finder.detectAndCompute(self.grey, None)
        return np.array([point.pt for point in points], np.float32), descriptors


def overlay(first: Sketch, second: Sketch) -> Overlay:
    """The result of the first alignment that shows a likeness."""
    for other, transform in _alignments(first, second):
        result = _compare(first, other, transform, is_mirrored=other is not second)
        if result.likeness:
            return result
    return Overlay()


def differ_before_one_background(first: Sketch, second: Sketch) -> bool:
    """Whether they agree in most of their detail, in whatever light, and yet differ in some region."""
    differ = False
    for other, transform in _alignments(first, second):
        found = _compare(first, other, transform, is_mirrored=other is not second, in_any_light=True)
        if found.likeness:
            return found.differs_locally
        differ |= found.differs_locally
    return differ


def _alignments(first: Sketch, second: Sketch) -> Iterator[tuple[Sketch, np.ndarray]]:
    """Affine transforms that may align the second image, or its mirror image, with the first. Cheap ones come first."""
    across, down = np.divide(first.grey.shape, second.grey.shape)[::-1]
    stretch = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]], np.float32)
    coarse = [resized(sketch.grey, (8, 8)).astype(np.float32).ravel() for sketch in (first, second, second.mirrored)]
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.asarray(np.corrcoef(coarse))[0, 1:])
    has_tiny_image = min(max(first.grey.shape), max(second.grey.shape)) <= _TINY
    for other, correlation in zip((second, second.mirrored), correlations, strict=True):
        if correlation > _STRETCH_CORRELATION:
            yield other, stretch
        if correlation > _REFINE_CORRELATION and has_tiny_image:
            with suppress(cv2.error):  # it does not converge on unlike images
                yield other, _refined(first, other, stretch)
    for other in (second, second.mirrored):
        transform = _align_keypoints(first, other)
        if transform is not None:
            yield other, transform
            with suppress(cv2.error):
                yield other, _refined(first, other, transform)


def _align_keypoints(first: Sketch, second: Sketch) -> np.ndarray | None:
    points, descriptors = first.keypoints
    other_points, other_descriptors = second.keypoints
    if descriptors is None or other_descriptors is None or min(len(points), len(other_points)) < _FEWEST_INLIERS:
        return None
    distances, nearest = cv2.batchDistance(other_descriptors, descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2)
    is_clear = distances[:, 0] < _MATCH_RATIO * distances[:, 1]
    if is_clear.sum() < _FEWEST_INLIERS:
        return None
    matched_points = points[nearest[is_clear, 0].astype(int)]
    transform, inliers = cv2.estimateAffinePartial2D(other_points[is_clear], matched_points, maxIters=300)
    if transform is None or inliers.sum() < _FEWEST_INLIERS:
        return None
    area_ratio = np.linalg.det(transform[:, :2])
    return transform if 1 / _MAX_AREA_RATIO < area_ratio < _MAX_AREA_RATIO else None


def _refined(first: Sketch, second: Sketch, transform: np.ndarray) -> np.ndarray:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3)
    start = cv2.invertAffineTransform(transform)
    inverse = cv2.findTransformECC(first.grey, second.grey, start, cv2.MOTION_AFFINE, stop)[1]
    return cv2.invertAffineTransform(inverse)


def _compare(
    first: Sketch, second: Sketch, transform: np.ndarray, is_mirrored: bool, in_any_light: bool = False
) -> Overlay:
    """Align the second image with the first by `transform`, and compare them at the coarser one's scale."""
    area_ratio = abs(np.linalg.det(transform[:, :2]))
    if area_ratio > 1:
        first, second = second, first
        transform = cv2.invertAffineTransform(transform)
        area_ratio = 1 / area_ratio
    is_tiny = max(first.grey.shape) <= _TINY
    size = first.grey.shape[::-1]
    blur = 0.6 if is_tiny else 1.5
    region = 5 if is_tiny else 9

    covered = cv2.warpAffine(np.full(second.grey.shape, 255, np.uint8), transform, size)
    margin = np.ones((2 * region - 3,) * 2, np.uint8)  # as far as the blurs carry a border
    inside = cv2.erode(covered, margin, borderType=cv2.BORDER_CONSTANT, borderValue=0) == 255
    overlap = np.count_nonzero(covered)
    areas = (covered.size, area_ratio * second.grey.size)
    if not inside.any() or overlap < _LEAST_OVERLAP * min(areas):
        return Overlay()

    one = cv2.GaussianBlur(first.pixels, (0, 0), blur).astype(np.float32)
    other_blur = blur / max(area_ratio, 0.01) ** 0.5
    other = cv2.warpAffine(cv2.GaussianBlur(second.pixels, (0, 0), other_blur), transform, size).astype(np.float32)
    if in_any_light:
        other = _relit(one, other, inside)
    elif is_tiny:
        other = _with_contrast_of(one, other, inside)

    pixel_differences = np.maximum.reduce(cv2.split(cv2.absdiff(one, other)))
    differences = cv2.blur(pixel_differences, (region, region))[inside]
    local_contrast = cv2.morphologyEx(first.grey, cv2.MORPH_GRADIENT, np.ones((region, region), np.uint8))[inside]
    has_detail = local_contrast > 2 * _DIFFERS
    if not has_detail.any() or np.median(differences[has_detail]) > _MAX_MEDIAN_DIFFERENCE:
        return Overlay()

    differs = differences > _DIFFERS
    differs_locally = bool(differences.max() > _FAINTLY_DIFFERS)
    mark_share = 0 if is_tiny else _MARK_SHARE
    exceeds_a_watermark = differs.mean() > mark_share or differs.sum() > _MARK_SHARE_OF_DETAIL * has_detail.sum()
    if exceeds_a_watermark:
        return Overlay(Likeness.NONE, differs_locally)

    pixels_by_brightness = np.convolve(np.bincount(first.grey[inside]), np.ones(_LEVELS_OF_ONE_BRIGHTNESS))
    is_plain = pixels_by_brightness.max() >= _PLAIN_SHARE * inside.sum()
    is_reframed = is_mirrored or overlap < _FULL_OVERLAP * max(areas)
    # A tiny image without colour, such as a digit, can be made to fit another by chance.
    may_fit_by_chance = is_tiny and (is_plain or not np.ptp(first.pixels, axis=2).any())
    may_differ_in_content = is_plain and (differs.any() or not is_reframed)
    likeness = Likeness.DOUBTFUL if may_fit_by_chance or may_differ_in_content else Likeness.SAME
    return Overlay(likeness, differs_locally, bool(is_reframed))


def _relit(one: np.ndarray, other: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """`other` in the light of `one`. Each level moves by the median difference there, which a subject cannot shift."""
    channels = []
    for ours, theirs in zip(cv2.split(one), cv2.split(other), strict=True):
        levels = theirs[inside][::_LIGHT_STRIDE]
        targets = ours[inside][::_LIGHT_STRIDE]
        bands = np.array_split(np.argsort(levels), min(_LIGHT_BANDS, len(levels)))
        middles = [np.median(levels[band]) for band in bands]
        shifts = [np.median(targets[band] - levels[band]) for band in bands]
        channels.append(theirs + np.interp(theirs, middles, shifts).astype(np.float32))
    return cv2.merge(channels)


def _with_contrast_of(one: np.ndarray, other: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """`other` with about the contrast and brightness of `one`. Thumbnails of one photo often differ in those."""
    gain = np.clip(one[inside].std() / (other[inside].std() + 1e-3), *_GAIN_RANGE)
    other_mean = other[inside].mean()
    lowest, highest = other_mean + np.array([-_MAX_BRIGHTNESS_SHIFT, _MAX_BRIGHTNESS_SHIFT], np.float32)
    return (other - other_mean) * gain + np.clip(one[inside].mean(), lowest, highest)
