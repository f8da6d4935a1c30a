"""Stop before the extraction, which takes hours, if a few rows show that too many cannot be read."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binom

from corregen.errors import Argument, InputError
from extractors.errors import UnreadableError
from extractors.images import read_image
from extractors.sources.base import Source
from extractors.sources.sample import Sample

_DRAWN, _RISK = 100, 1e-6
# Fewer are extracted in a moment, and then all are counted.
_FEWEST_ROWS = 500


def check_readable(source: Source, kinds: Sequence[str | None], max_skipped: float) -> None:
    if len(samples := source.listing.samples) < _FEWEST_ROWS or not any(kinds):
        return
    drawn = [samples[row] for row in np.sort(np.random.default_rng(0).choice(len(samples), _DRAWN, replace=False))]
    faults = [(sample.id, fault) for sample in drawn if (fault := _fault(sample, source, kinds))]
    if faults and binom.sf(len(faults) - 1, len(drawn), max_skipped) < _RISK:
        raise InputError(
            f"{len(faults)} of {len(drawn)} rows that were tried cannot be read, such as '{faults[0][0]}' ("
            f"{faults[0][1]})",
            advice=("check the files, or raise ", Argument("max_skipped")),
        )


def _fault(sample: Sample, source: Source, kinds: Sequence[str | None]) -> str | None:
    try:
        if "image" in kinds and (picture := sample.picture(source.root)) is not None:
            read_image(picture, 32)
    except UnreadableError as error:
        return str(error)
    return sample.text_fault if "text" in kinds else None
