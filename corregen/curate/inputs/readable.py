"""Stop before the extraction, which takes hours, if a few rows show that too many cannot be read."""

from collections.abc import Sequence

import numpy as np

from corregen.errors import Argument, InputError, Message
from extractors.errors import OTHER_ENCODING, UnreadableError
from extractors.images import read_image
from extractors.sources.base import Source
from extractors.sources.sample import Sample

_ROWS_TRIED = 100
# The probability of stopping a run whose share of unreadable rows is within the limit.
_RISK = 1e-6
# Fewer are extracted in a moment, and then all are counted.
_FEWEST_ROWS = 500
_SIDE_TO_DECODE = 32


def check_readable(source: Source, kinds: Sequence[str | None], max_skipped: float) -> None:
    """`kinds` has what each view's extractor reads."""
    samples = source.listing.samples
    if len(samples) < _FEWEST_ROWS or not any(kinds):
        return
    rows = np.sort(np.random.default_rng(0).choice(len(samples), _ROWS_TRIED, replace=False))
    faults = {samples[row].id: _fault(samples[row], source, kinds) for row in rows}
    unreadable = [sample_id for sample_id, fault in faults.items() if fault]
    if not unreadable:
        return
    from scipy.stats import binom  # slow to import

    if binom.sf(len(unreadable) - 1, _ROWS_TRIED, max_skipped) < _RISK:
        fault = str(faults[unreadable[0]])
        example = f"'{unreadable[0]}' ({fault})"
        remedy = Message("set ", Argument("encoding")) if OTHER_ENCODING in fault else Message("check the files")
        raise InputError(
            f"{len(unreadable)} of {_ROWS_TRIED} rows that were tried cannot be read, such as {example}",
            advice=(remedy, ", or raise ", Argument("max_skipped")),
        )


def _fault(sample: Sample, source: Source, kinds: Sequence[str | None]) -> str | None:
    image = sample.image_file(source.root)
    if "image" in kinds and image is not None:
        try:
            read_image(image, _SIDE_TO_DECODE)
        except UnreadableError as error:
            return str(error)
    return sample.text_fault if "text" in kinds else None
