"""The sets of `against`, which a run's rows are compared with."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corregen.checks.evidence import embeddings
from corregen.checks.evidence.comparison import have_one_extractor
from corregen.checks.evidence.shared import CheckEvidence
from corregen.curate.folder.kept_file import KEPT_FILE, update_if_kept
from corregen.curate.folder.output_folder import origin_of
from corregen.curate.inputs.user_input import UserInput, as_its_origin, keys_of
from corregen.curate.steps.embed import embed
from corregen.curate.steps.read import Input, looked_over
from corregen.errors import Argument, InputError
from corregen.io.digests import content_digest
from corregen.pipeline.core.embedded import Embedded, read_embedded
from corregen.pipeline.core.leaks import OtherRows, rows_to_compare, with_images
from corregen.pipeline.datasets.matrix import Matrix
from corregen.pipeline.logs import say
from corregen.rows.table import JOINED_FILE, Rows, table_of
from corregen.rows.vectors import subset
from extractors.errors import ExtractionError, UserError
from extractors.sources.base import Source
from extractors.sources.tables.base import is_file_of_vectors

# Beside precomputed embeddings, the other set's images need only be decoded and measured, which this does quickly.
_CHEAP_VIEW = "phog-40"
UNREADABLE = (InputError, ExtractionError, FileNotFoundError)
_LOOKED_AT = 1000
_NO_IMAGES = "none of its images is on the disk"


def embed_other_sets(other_sets: Sequence["OtherSet"], embedded: Embedded, data: Input) -> list[OtherRows]:
    """Each set's images get embeddings like those of the `embedded` rows, where that is possible."""
    if not other_sets:
        return []
    ours = rows_to_compare(embedded.rows)
    return [other_set.embedded_like(ours, data) for other_set in other_sets] if len(ours) else []


class OtherSet:
    """An input or a results folder. It is opened before the run's long work, so that a fault in it is said at once.

    A results folder may be of a sample, or older than its input. So it stands for the rows that it has and for all
    that its input has now.
    """

    def __init__(self, path: Path, user_input: UserInput) -> None:
        if not path.exists():
            raise InputError(f"there is no {path}", argument="against")
        if path.samefile(user_input.path):
            raise InputError(
                f"{path} is the input itself", argument="against", advice="leaks between its splits are found anyway"
            )
        self.path = path
        self._input = replace(user_input, path=path, is_frame=False, vectors=[])
        self._stored: Rows | None = None
        self._source: Source | None = None
        """The input, if it can be read."""
        self._keys: dict[str, Any] = {}
        self._has_images = False
        self._fault = _NO_IMAGES
        if (path / "run.json").exists():
            self._open_results(user_input.path)
        else:
            self._open_input(user_input)
        if self._stored is None and not self._has_images and not (self._source and self._source.vector_views):
            raise InputError(
                f"{path} cannot be compared, since {self._fault}",
                argument="against",
                advice="cluster it, and give its results folder",
            )

    def embedded_like(self, ours: Rows, data: Input) -> OtherRows:
        parts = []
        n_unread = 0
        view = self._view_like(ours)
        if view:
            current = self._embedded(view, data)
            parts.append(with_images(current))
            n_unread = len(current) - len(parts[0])
        if self._stored is not None:
            stored = with_images(self._stored)
            if parts:
                stored = stored.only(np.flatnonzero(~_is_among(stored, parts[0])))
            else:
                n_unread = self._n_rows_beyond(stored)
            if len(stored):
                parts.append(without_lost_pixels(stored))
        if not any(have_one_extractor(ours, part) or (_has_pixels(ours) and _has_pixels(part)) for part in parts):
            raise InputError(
                f"{self.path} and the input have neither images on the disk nor embeddings of one network",
                argument="against",
                advice=("cluster it with its own ", Argument("vectors"), ", and give that results folder"),
            )
        return OtherRows(self.path, parts, n_unread)

    def _open_results(self, our_input: Path) -> None:
        origin = origin_of(self.path)
        if not origin.places:
            raise InputError(
                f"{self.path} does not record where its input is", argument="against", advice="give that input"
            )
        stored = stored_rows(self.path)
        if stored is not None:
            self._stored = stored.rows
        if origin.places["input"].exists() and origin.places["input"].samefile(our_input):
            # That file now holds our own rows, each of which would match itself.
            self._fault = "it was made from the input itself, and the cache no longer has its rows"
        else:
            self._open([keys_of(origin)], origin.keys["vectors"])

    def _open_input(self, user_input: UserInput) -> None:
        """A test set mostly has the input's columns and its folder of images, and else is read by itself."""
        keys = self._input.keys()
        readings = [keys, keys | {"image_dir": ""}, keys | {"columns": {}, "image_dir": ""}]
        if self.path.name == KEPT_FILE:
            update_if_kept(self.path)
            bare = replace(self._input, id_column=None, image_column=None, text_column=None, image_dir=None)
            readings.insert(0, as_its_origin(bare).keys())
        self._open(readings, [name for name in user_input.vectors if not is_file_of_vectors(name)])

    def _open(self, readings: list[dict[str, Any]], vectors: list[str]) -> None:
        """Take the first reading that finds images on the disk, or else the first that works. Try `vectors` first."""
        tried = []
        for given in (vectors, vectors[:1], []):
            for keys in (reading | {"vectors": given} for reading in readings):
                if keys in tried:
                    continue
                tried.append(keys)
                try:
                    source = self._input.opened(**keys)
                    self._has_images = any(_images_on_disk(source))
                except UNREADABLE as error:
                    self._fault = str(error.problem if isinstance(error, UserError) else error)
                    continue
                if self._has_images or self._source is None:
                    self._source = source
                    self._keys = keys
                    self._fault = _NO_IMAGES
                if self._has_images:
                    return
            if self._source is not None:
                return

    def _view_like(self, ours: Rows) -> str | None:
        """What gives its input's images embeddings, if possible like ours. None if nothing can."""
        anchor = ours.image_and_text_views[0] or 0
        name = ours.view_names[anchor]
        precomputed = self._source.vector_views if self._source else []
        if ours.kinds[anchor] is None and isinstance(self._source, Matrix):
            # Its views have only positions, and may have been saved in another order than ours.
            data = self._source.load()
            views = [subset(view, np.flatnonzero(data.present[:, at])) for at, view in enumerate(data.views)]
            expected = precomputed.index(name) if name in precomputed else 0
            return precomputed[embeddings.most_alike(ours.views[anchor], views, expected)]
        if ours.kinds[anchor] is None and precomputed:
            return name if name in precomputed else precomputed[0]
        if not self._has_images:
            return None
        return name if ours.kinds[anchor] == "image" else _CHEAP_VIEW

    def _embedded(self, view: str, data: Input) -> Rows:
        """Only that view is read, so a row needs no text."""
        assert self._source is not None
        precomputed = self._source.vector_views
        vectors = [name for name, known in zip(self._keys["vectors"], precomputed, strict=False) if known == view]
        entry = self._keys | {"views": [view, view], "vectors": vectors, "labels": False, "max_skipped": 1}
        # The columns of the other embeddings are free now, and must not change the guess.
        entry["columns"] = {role: column for role, column in self._source.roles.items() if role != "label"}
        user_input = replace(self._input, config=data.config)
        source = user_input.opened(**entry)
        say(f"Reading {self.path}")
        try:
            return embed(looked_over(user_input, source, entry, data.precision, name=f"against-{user_input.name}")).rows
        except InputError as error:
            raise InputError(f"{self.path} cannot be compared: ", error.problem, argument="against") from None

    def _n_rows_beyond(self, stored: Rows) -> int:
        """How many rows the set has, as far as can be told, for which the results folder has no embedding."""
        assert self._stored is not None
        if self._source is None:
            return len(self._stored) - len(stored)
        names = ["id", "pair_image", "pair_text"]
        listed = table_of(self._source.listing.samples, self._source.root, self._source.encoding)
        return len(listed) - len(listed[names].merge(stored.table[names]))


def stored_rows(folder: Path) -> Embedded | None:
    places = origin_of(folder).places
    if "join" not in places or not (places["join"] / JOINED_FILE).exists():
        return None
    return read_embedded(places["join"], places["root"])


def _images_on_disk(source: Source) -> Iterator[bool]:
    samples = source.listing.samples
    for sample in samples[:: len(samples) // _LOOKED_AT + 1]:
        image = sample.image_file(source.root)
        yield image.exists() if isinstance(image, Path) else image is not None


def without_lost_pixels(rows: Rows, trusts_archives: bool = False) -> Rows:
    """An image that has gone or changed since it was measured is left to its embedding.

    So is one inside a tar or Parquet file, which is slow to check, unless the caller `trusts_archives`.
    """
    if rows.measures is None:
        return rows
    measures = rows.measures.copy()
    for position in np.flatnonzero(measures["width"]):
        row = rows.table.index[position]
        image = rows.image_file(row)
        if trusts_archives and not isinstance(image, Path):
            continue
        digest = content_digest(image.read_bytes()) if isinstance(image, Path) and image.is_file() else None
        if digest != rows.table.at[row, "picture_digest"]:
            measures["width"][position] = 0
    return replace(rows, measures=measures)


def _has_pixels(rows: Rows) -> bool:
    return rows.measures is not None and bool(rows.measures["width"].any())


def _is_among(rows: Rows, others: Rows) -> np.ndarray:
    return np.isin(CheckEvidence(rows).image_keys, CheckEvidence(others).image_keys)
