"""The distinct images of some rows, and the pairs of them that are worth a look."""

import io
import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from tempfile import TemporaryFile
from typing import IO

import cv2
import numpy as np
from PIL import Image

from corregen.arrays import blocks
from corregen.checks.evidence.space import Space
from corregen.checks.images.aligned import SIDE, Overlay, Sketch, overlay
from corregen.checks.images.whole import LONGEST_SIDE, is_same_whole, resized
from corregen.numeric.inverted_file import neighbours
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows
from extractors.errors import ExtractionError
from extractors.images import HAS_MORE_FRAMES, read_image
from extractors.sources.stored import Cell

# An image's nearest few are candidates, if they are nearer than a share of the distance to its tenth nearest.
_NEAREST = 2
_NEIGHBOURS = 10
_STANDS_OUT = 0.7
# For that search, the embeddings are projected to this width and joined to the colours, which get this weight.
_PROJECTED_WIDTH = 128
_COLOURS_WEIGHT = 2
# How far two thumbnails may differ, as a share of their deviation: if one is resized, and if one has a watermark.
_RESIZED = 0.12
_MARKED = 0.25
# In levels, on top of those shares.
_ROUNDING = 2
_ASPECT_TOLERANCE = 0.03
# At a sketch's size, in levels. It spares most unlike images a look at their full size.
_PLAINLY_DIFFERS = 64
# The search by thumbnails uses 8 x 8 pixels.
_COARSE_PIXELS = 64


class Gallery:
    """The distinct images of some rows, numbered in the order of their first rows."""

    def __init__(self, rows: Rows, has_pixels: np.ndarray, keys: np.ndarray, space: Space | None) -> None:
        """`keys` are equal for equal files. `space` has the images' embeddings, where they can be compared."""
        sorted_keys, firsts, numbers = np.unique(keys[has_pixels], return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        self.keys = sorted_keys[order]
        self.positions = np.flatnonzero(has_pixels)[firsts[order]]
        """Each image's first row."""
        self.numbers = np.full(len(rows), -1)
        """Each row's image."""
        self.numbers[has_pixels] = np.argsort(order)[numbers]
        self.rows = rows
        self.space = space
        assert rows.measures is not None
        self.measures = rows.measures[self.positions]
        self.sketch: Callable[[int], Sketch | None] = lru_cache(1024)(self._sketch)
        self._pixels = lru_cache(4)(self.read_whole)

    def __len__(self) -> int:
        return len(self.positions)

    def is_same_whole(self, number: int, gallery: "Gallery", other: int) -> bool:
        """Whether our image `number` is the same whole image as `other` in `gallery`. Cheap tests come first."""
        measures, other_measures = self.measures[number], gallery.measures[other]
        if _aspects_differ(measures, other_measures) or _thumbnails_differ(measures["grey"], other_measures["grey"]):
            return False
        first = self.sketch(number)
        if first is None:
            return False
        second = gallery.sketch(other)
        if second is None or _sketches_differ(first, second):
            return False
        pixels = self._pixels(number, LONGEST_SIDE)
        other_pixels = gallery._pixels(other, LONGEST_SIDE)
        return pixels is not None and other_pixels is not None and is_same_whole(pixels, other_pixels)

    def overlay(self, number: int, gallery: "Gallery", other: int) -> Overlay:
        first, second = self.sketch(number), gallery.sketch(other)
        return Overlay() if first is None or second is None else overlay(first, second)

    def by_thumbnails(self, ours: np.ndarray, gallery: "Gallery", theirs: np.ndarray, is_whole: bool) -> np.ndarray:
        """Pairs of `ours` and `theirs` whose thumbnails are alike. Unless `is_whole`, one may be mirrored or marked."""
        thumbnails = self._coarse[ours]
        if is_whole:
            tolerance = _RESIZED
            count = 5
            queries = [thumbnails]
        else:
            tolerance = _MARKED
            count = 2
            queries = [thumbnails, thumbnails[:, :, ::-1]]
        limits = _COARSE_PIXELS * (tolerance * thumbnails.std((1, 2)) + _ROUNDING) ** 2
        pairs = []
        for query in queries:
            distances, near = neighbours(_flat(gallery._coarse[theirs]), count, _flat(query), n_probes=4)
            rows, places = np.nonzero(distances <= limits[:, None])
            pairs.append(np.c_[ours[rows], theirs[near[rows, places]]])
        return np.concatenate(pairs)

    def by_embeddings(self, ours: np.ndarray, gallery: "Gallery", theirs: np.ndarray) -> np.ndarray:
        """Pairs of `ours` and `theirs` whose colours are near, alone or together with their embeddings.

        Among a shop's shirts, embeddings alone miss half of the crops. Colours alone serve where embeddings are weak.
        """
        is_one_gallery = gallery is self
        n_self_matches = int(is_one_gallery)  # each image then finds itself first
        has_embeddings = self.space is not None and gallery.space is not None
        pairs = []
        for with_embeddings in [False, True] if has_embeddings else [False]:
            points = gallery._points(theirs, with_embeddings)
            sought = points if is_one_gallery else self._points(ours, with_embeddings)
            distances, near = neighbours(points, _NEIGHBOURS + n_self_matches, sought, n_probes=16)
            # Among few images the tenth nearest is no measure, so the nearest ones are always candidates.
            limits = _STANDS_OUT * distances[:, -1:] if len(theirs) > 2 * _NEIGHBOURS else np.finfo(np.float32).max
            rows, places = np.nonzero(distances[:, : _NEAREST + n_self_matches] <= limits)
            pairs.append(np.c_[ours[rows], theirs[near[rows, places]]])
        return np.concatenate(pairs)

    def nearest(self, ours: np.ndarray, gallery: "Gallery", count: int) -> np.ndarray:
        """For each of `ours`, the `count` images of `gallery` with the most similar thumbnails."""
        return neighbours(_flat(gallery._coarse), count, _flat(self._coarse[ours]), n_probes=4)[1]

    def _points(self, numbers: np.ndarray, with_embeddings: bool) -> np.ndarray:
        colours = self.measures["palette"][numbers] * np.float32(_COLOURS_WEIGHT / 255)
        if self.space is None or not with_embeddings:
            return colours
        return np.hstack([colours, directions(self.space.sketches(self.positions[numbers], _PROJECTED_WIDTH))])

    @cached_property
    def _coarse(self) -> np.ndarray:
        grey = self.measures["grey"].reshape(-1, 8, 2, 8, 2)
        return np.concatenate([grey[block].mean((2, 4), dtype=np.float32) for block in blocks(len(grey))])

    def _sketch(self, number: int) -> Sketch | None:
        image = self._read(number, SIDE)
        return None if image is None else Sketch(np.asarray(image))

    def read_whole(self, number: int, least_side: int | None = None) -> np.ndarray | None:
        """All that the file shows. None for an animation, whose first frame says too little to leave it out."""
        image = self._read(number, least_side)
        return None if image is None or image.info[HAS_MORE_FRAMES] else np.asarray(image)

    def _read(self, number: int, least_side: int | None) -> Image.Image | None:
        """None for an image that has gone since it was measured."""
        source = self.rows.image_file(self.rows.table.index[self.positions[number]])
        with suppress(ExtractionError, FileNotFoundError):
            if isinstance(source, Cell):
                file, places = self._unpacked
                return read_image(io.BytesIO(os.pread(file.fileno(), *places[source])), least_side)
            return None if source is None else read_image(source, least_side)
        return None

    @cached_property
    def _unpacked(self) -> tuple[IO[bytes], dict[Cell, tuple[int, int]]]:
        """A temporary file with the images that are stored in Parquet, and the length and offset of each.

        Parquet gives an image only with its whole row group, so they are copied out once, in order.
        """
        file = TemporaryFile(dir=self.rows.scratch)  # noqa: SIM115  it goes with the gallery
        weakref.finalize(self, file.close)
        sources = map(self.rows.image_file, self.rows.table.index[self.positions])
        places = {}
        for cell in sorted(source for source in sources if isinstance(source, Cell)):
            content = cell.read_bytes()
            places[cell] = len(content), file.tell()
            file.write(content)
        file.flush()
        return file, places


def _aspects_differ(measures: np.ndarray, other_measures: np.ndarray) -> bool:
    width, height = measures[["width", "height"]].tolist()
    other_width, other_height = other_measures[["width", "height"]].tolist()
    one_pixel = max(height, other_height)
    return abs(width * other_height - height * other_width) > _ASPECT_TOLERANCE * width * other_height + one_pixel


def _thumbnails_differ(thumbnail: np.ndarray, other: np.ndarray) -> bool:
    thumbnail = thumbnail.astype(np.float32)
    rms_difference = np.sqrt(np.mean((thumbnail - other) ** 2))
    return bool(rms_difference > _RESIZED * thumbnail.std() + _ROUNDING)


def _sketches_differ(first: Sketch, second: Sketch) -> bool:
    size = min(first.grey.shape, second.grey.shape)[::-1]
    differences = cv2.absdiff(resized(first.grey, size), resized(second.grey, size))
    return bool(cv2.blur(differences, (5, 5)).max() > _PLAINLY_DIFFERS)


def _flat(thumbnails: np.ndarray) -> np.ndarray:
    return thumbnails.reshape(-1, _COARSE_PIXELS)
