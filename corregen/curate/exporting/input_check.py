"""An export reads the input again, so it must first make sure that the rows still hold what was checked."""

from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from corregen.arrays import blocks
from corregen.curate.exporting.columns_check import check_other_columns
from corregen.curate.exporting.embeddings_check import check_embeddings
from corregen.curate.folder import output_folder
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.inputs.user_input import reopened
from corregen.errors import InputError
from corregen.io.digests import FileDigests
from corregen.migrations.digests import table_to_verify
from corregen.pipeline.datasets.raw_files import DIGEST_MEMO, with_digests, with_member_digests
from corregen.rows.table import TABLE_FILE, places_of, table_of, text_column
from extractors.sources.base import Source

_COMPARED = ["pair_image", "pair_text", "digest", "picture_digest"]
_AGAIN = "cluster it again, which extracts only what is new"


class CheckedInput(NamedTuple):
    source: Source
    order: np.ndarray
    """The table's row for each of the source's, since the input may have been sorted. -1 is for none."""


def checked_source(run: StoredRun) -> CheckedInput:
    if "input" not in run.origin.places:
        raise InputError(f"{run.folder} does not record where its input is; give that to `corregen cluster` once more")
    output_folder.check_unchanged(run.folder, [TABLE_FILE, "clusters.csv", "suspect_pairs.csv", "skipped.csv"])
    path = run.origin.places["input"]
    if not path.exists():
        raise InputError(f"the run's input, {path}, is gone; put it back, or {_AGAIN}")
    source = reopened(run.origin)
    order = places_of(text_column(sample.id for sample in source.listing.samples), run.table["id"])
    checked = CheckedInput(source, order)
    _check_images_and_texts(run, checked)
    check_embeddings(run, source, order)
    check_other_columns(run.table, source, order, run.origin)
    return checked


def _check_images_and_texts(run: StoredRun, checked: CheckedInput) -> None:
    source, order = checked
    origin = run.origin
    samples = source.listing.samples
    changed = InputError(f"the ids, images or texts in {origin.places['input']} have changed since the run; {_AGAIN}")
    table = table_to_verify(run.table, run.folder, source, order)
    if table is None:
        raise changed
    file_digest = FileDigests(origin.places["join"].parents[1] / DIGEST_MEMO if "join" in origin.places else None)
    known_samples = compress(samples, order >= 0)
    for rows in blocks(order[order >= 0]):
        then = table[_COMPARED].iloc[rows].reset_index()
        listed = list(islice(known_samples, len(rows)))
        if then["picture_digest"].notna().any():
            listed = with_member_digests(with_digests(listed, source.root, file_digest), source.root, file_digest)
        now = table_of(listed, source.root, source.encoding)
        for name in ("pair_image", "pair_text"):
            if (then["digest"].notna() & (then[name].fillna("") != now[name].fillna(""))).any():
                raise changed
        # An image that has only gone is missed by the formats that copy it.
        has_both = then["picture_digest"].notna() & now["picture_digest"].notna()
        replaced = now["pair_image"][has_both & (then["picture_digest"] != now["picture_digest"])]
        if len(replaced):
            raise InputError(f"the image {replaced.iloc[0]} has changed since the run, and is unchecked; {_AGAIN}")
