"""The distinct pictures of some rows, and the pairs of them that are worth a look."""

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
from corregen.checks.evidence.space import Space, neighbours
from corregen.checks.pictures.aligned import SIDE, Overlay, Sketch, overlay
from corregen.checks.pictures.whole import LONGEST_SIDE, is_same_whole, resized
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows
from extractors.errors import ExtractionError
from extractors.images import HAS_MORE_FRAMES, read_image
from extractors.sources.stored import Cell

# A vector's nearest few are looked at, if they are nearer than this share of the distance to its tenth nearest.
_NEAREST, _TENTH, _STANDS_OUT, _WIDTH, _COLOURS_WEIGHT = 2, 10, 0.7, 128, 2
# How far two thumbnails may differ, as a share of their deviation: if one is resized, and if one has a watermark.
_RESIZED, _MARKED, _ROUNDING = 0.12, 0.25, 2
# At a sketch's size, in levels. It spares most unlike pictures a look at their full size.
_PLAINLY_DIFFERS = 64


class Gallery:
    def __init__(self, rows: Rows, is_seen: np.ndarray, keys: np.ndarray, space: Space | None) -> None:
        """`keys` are equal for equal files. `space` has the pictures' vectors, where they can be compared."""
        self.keys, firsts, numbers = np.unique(keys[is_seen], return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        self.keys, self.positions = self.keys[order], np.flatnonzero(is_seen)[firsts[order]]
        """Each picture's first row."""
        self.numbers = np.full(len(rows), -1)
        """Each row's picture."""
        self.numbers[is_seen] = np.argsort(order)[numbers]
        self.rows, self.space = rows, space
        assert rows.measures is not None
        self.measures = rows.measures[self.positions]
        self.sketch: Callable[[int], Sketch | None] = lru_cache(1024)(self._sketch)
        self._pixels = lru_cache(4)(self.read_whole)

    def __len__(self) -> int:
        return len(self.positions)

    def is_same_whole(self, number: int, gallery: "Gallery", other: int) -> bool:
        (width, height), (other_width, other_height) = (
            own[["width", "height"]].tolist() for own in (self.measures[number], gallery.measures[other])
        )
        if abs(width * other_height - height * other_width) > 0.03 * width * other_height + max(height, other_height):
            return False
        thumbnails = self.measures["grey"][number].astype(np.float32), gallery.measures["grey"][other]
        if np.sqrt(np.mean((thumbnails[0] - thumbnails[1]) ** 2)) > _RESIZED * thumbnails[0].std() + _ROUNDING:
            return False
        if (first := self.sketch(number)) is None or (second := gallery.sketch(other)) is None:
            return False
        size = min(first.grey.shape, second.grey.shape)[::-1]
        if (
            cv2.blur(cv2.absdiff(resized(first.grey, size), resized(second.grey, size)), (5, 5)).max()
            > _PLAINLY_DIFFERS
        ):
            return False
        one, two = self._pixels(number, LONGEST_SIDE), gallery._pixels(other, LONGEST_SIDE)
        return one is not None and two is not None and is_same_whole(one, two)

    def overlay(self, number: int, gallery: "Gallery", other: int) -> Overlay:
        first, second = self.sketch(number), gallery.sketch(other)
        return Overlay() if first is None or second is None else overlay(first, second)

    def by_thumbnails(self, ours: np.ndarray, gallery: "Gallery", theirs: np.ndarray, is_whole: bool) -> np.ndarray:
        """Pairs of those pictures that look alike from afar. Unless they must be whole, one may be mirrored."""
        own, found = self._coarse[ours], []
        limits = 64 * ((_RESIZED if is_whole else _MARKED) * own.std((1, 2)) + _ROUNDING) ** 2
        for sought, count in [(own, 5)] if is_whole else [(own, 2), (own[:, :, ::-1], 2)]:
            distances, near = neighbours(gallery._coarse[theirs].reshape(-1, 64), count, sought.reshape(-1, 64), 4)
            rows, places = np.nonzero(distances <= limits[:, None])
            found.append(np.c_[ours[rows], theirs[near[rows, places]]])
        return np.concatenate(found)

    def by_vectors(self, ours: np.ndarray, gallery: "Gallery", theirs: np.ndarray) -> np.ndarray:
        """Pairs of those pictures whose colours are near, alone or with their vectors.

        Among a shop's shirts, vectors alone miss half of the crops. Colours alone serve where the vectors are weak.
        """
        found, is_own = [], gallery is self
        for has_vectors in {False, self.space is not None and gallery.space is not None}:
            points = gallery._points(theirs, has_vectors)
            sought = points if is_own else self._points(ours, has_vectors)
            distances, near = neighbours(points, _TENTH + is_own, sought, n_probes=16)
            limits = _STANDS_OUT * distances[:, -1:] if len(theirs) > 2 * _TENTH else np.finfo(np.float32).max
            rows, places = np.nonzero(distances[:, : _NEAREST + is_own] <= limits)
            found.append(np.c_[ours[rows], theirs[near[rows, places]]])
        return np.concatenate(found)

    def nearest(self, ours: np.ndarray, gallery: "Gallery", count: int) -> np.ndarray:
        """For each of those images, the `count` of that gallery that look most like it from afar."""
        return neighbours(gallery._coarse.reshape(-1, 64), count, self._coarse[ours].reshape(-1, 64), 4)[1]

    def _points(self, numbers: np.ndarray, has_vectors: bool) -> np.ndarray:
        colours = self.measures["palette"][numbers] * np.float32(_COLOURS_WEIGHT / 255)
        if self.space is None or not has_vectors:
            return colours
        return np.hstack([colours, directions(self.space.sketches(self.positions[numbers], _WIDTH))])

    @cached_property
    def _coarse(self) -> np.ndarray:
        grey = self.measures["grey"].reshape(-1, 8, 2, 8, 2)
        return np.concatenate([grey[some].mean((2, 4), dtype=np.float32) for some in blocks(len(grey))])

    def _sketch(self, number: int) -> Sketch | None:
        return None if (image := self._read(number, SIDE)) is None else Sketch(np.asarray(image))

    def read_whole(self, number: int, least_side: int | None = None) -> np.ndarray | None:
        """All that the file shows. None for an animation, whose first frame says too little to leave it out."""
        image = self._read(number, least_side)
        return None if image is None or image.info[HAS_MORE_FRAMES] else np.asarray(image)

    def _read(self, number: int, least_side: int | None) -> Image.Image | None:
        """None for a picture that has gone since it was measured."""
        picture = self.rows.picture(self.rows.table.index[self.positions[number]])
        with suppress(ExtractionError, FileNotFoundError):
            if isinstance(picture, Cell):
                file, places = self._unpacked
                return read_image(io.BytesIO(os.pread(file.fileno(), *places[picture])), least_side)
            return None if picture is None else read_image(picture, least_side)
        return None

    @cached_property
    def _unpacked(self) -> tuple[IO[bytes], dict[Cell, tuple[int, int]]]:
        """Parquet gives a picture only with its whole row group, so they are copied once, in order, to a plain file.

        Each has its length and its offset there.
        """
        file, places = TemporaryFile(dir=self.rows.scratch), {}  # noqa: SIM115  it goes with the gallery
        weakref.finalize(self, file.close)
        pictures = map(self.rows.picture, self.rows.table.index[self.positions])
        for cell in sorted(own for own in pictures if isinstance(own, Cell)):
            places[cell] = len(content := cell.read_bytes()), file.tell()
            file.write(content)
        file.flush()
        return file, places
