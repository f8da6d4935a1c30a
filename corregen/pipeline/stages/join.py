"""Make the table of rows, and find each row's vectors by its id. Training never opens the table, with its labels."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from corregen.arrays import blocks, present_mask, row_keys
from corregen.errors import Argument, InputError, Message
from corregen.io.digests import digest_of_texts
from corregen.io.feature_file import MARKED_MISSING, OK, Features, read_feature_file, read_rows
from corregen.io.storage import link, write_arrays
from corregen.io.table_files import write_table
from corregen.pipeline.datasets.vector_order import check_order
from corregen.pipeline.logs import log, progress_bar
from corregen.pipeline.planning.specs import JoinSpec
from corregen.pipeline.stages.context import Context
from corregen.rows.table import (
    JOINED_FILE,
    Rows,
    content_digests,
    in_id_order,
    places_of,
    table_of,
    text_column,
    with_twins_numbered,
)
from corregen.rows.vectors import PLACE, StoredVectors, subset, write_views
from corregen.validation import check_clusterable
from extractors.errors import OTHER_ENCODING, UnreadableError
from extractors.images import read_with_size
from extractors.measures import MEASURES, measure
from extractors.texts import EMPTY_TEXT

_SIDE_TO_MEASURE = 256
_ABSENCES = (MARKED_MISSING, "has no image", "has no text", EMPTY_TEXT)


def run(context: Context[JoinSpec]) -> None:
    spec, source = context.spec, context.source()
    if spec.vector_files:
        check_order(source, spec.vector_files, context.host.vectors_dir)
    table, is_sampled = _listed(context)
    source.release()
    names = [f"view {name}" if name.isdecimal() else name for name in spec.views]
    views, extraction, faults, ids = [], {}, dict[int, str](), table["id"]
    broken: set[int] = set()
    measures = np.zeros(len(table) if "image" in spec.kinds else 0, MEASURES)
    for index, name in enumerate(names):
        is_first_of_pictures = "image" in spec.kinds and index == spec.kinds.index("image")
        view, own, extraction[name] = _view(context, index, ids, measures if is_first_of_pictures else None)
        faults |= {row: "; ".join(filter(None, [faults.get(row), f"{name}: {own[row]}"])) for row in own}
        absences = _ABSENCES if spec.entry.source == "matrix" or spec.kinds[index] else ()
        broken.update(row for row, fault in own.items() if fault not in absences)
        views.append(view)
    present = present_mask(views)
    faults = {row: fault for row, fault in faults.items() if row in broken or not present[:, row].any()}
    table["fault"] = pd.Series(list(faults.values()), list(faults), "str").reindex(table.index)
    # A benchmark's missing views are part of its task. A picture without a text is no pair, and is only placed.
    is_used = is_sampled & table["fault"].isna() & (present.all(0) | (spec.entry.source == "matrix"))
    used, skipped = in_id_order(table["id"][is_used]), table[["id", "fault"]].dropna()
    if spec.is_for_fitting and not len(used) and not len(skipped):
        raise InputError(f"none of {spec.dataset}'s rows has both a picture and a text; check the columns")
    if (
        len(skipped) > spec.max_skipped * is_sampled.sum()
        or len(skipped) == is_sampled.sum()
        or (spec.is_for_fitting and not len(used))
    ):
        raise InputError(_too_many_skipped(spec.dataset, skipped, is_sampled.sum()))
    if spec.is_for_fitting:
        check_clusterable([subset(view, used) for view in views], 1, [f"{name} of {spec.dataset}" for name in names])
    log.info(
        f"{len(used)} samples, {(is_sampled & ~is_used).sum()} skipped; view widths {[view.width for view in views]}"
    )

    ready = (view.keys for view, kind in zip(views, spec.kinds, strict=True) if kind is None)
    digests = with_twins_numbered(
        content_digests(table, sum(ready, np.zeros(len(table), np.uint64)))[is_sampled], table
    )
    if "image" not in spec.kinds and table["picture_digest"].notna().any():
        measures = _measured(Rows(table, views, spec.views, spec.kinds, source.root), context.host.threads)
    write_arrays(context.folder / "measures.safetensors", {"records": measures.view(np.uint8)}, {})
    write_views(context.folder, views, used, context.about(n_classes=table["label"][used].nunique()))
    about = context.about(extraction=extraction, id_type=source.id_type)
    write_table(context.folder / JOINED_FILE, table.assign(digest=digests), about)


def _listed(context: Context[JoinSpec]) -> tuple[pd.DataFrame, np.ndarray]:
    """A line for each of the input's rows, and whether it is in a manifest."""
    spec, source = context.spec, context.source()
    table = pd.concat(
        (table_of(samples, source.root, source.encoding) for samples in context.shards()), ignore_index=True
    )
    if spec.order is None and not spec.entry.sample:  # each manifest is one of the source's parts
        return table, np.ones(len(table), bool)
    if spec.order not in (None, digest_of_texts(sample.id for sample in source.listing.samples)):
        raise InputError(f"{source.path} has changed since the run began; run again")
    names = text_column(sample.id for sample in source.listing.samples)
    places = places_of(names, table["id"])
    columns = {name: table.pop(name).array.take(places, allow_fill=True) for name in list(table)}
    return pd.DataFrame(columns, copy=False).assign(id=names), places >= 0


def _view(
    context: Context[JoinSpec], index: int, ids: pd.Series, measures: np.ndarray | None
) -> tuple[StoredVectors, dict[int, str], dict[str, Any]]:
    """Also the fault of each row that has no vector, and how they were made. It fills in the pictures' `measures`."""
    places, files, shards, faults = np.zeros(len(ids), PLACE), [], [], dict[int, str]()
    for number, folder in enumerate(context.inputs(f"view{index}")):
        shard = read_feature_file(path := folder / "features.h5")
        rows, is_ok = places_of(shard.ids, ids), np.array([status == OK for status in shard.status], bool)
        faults |= {rows[at]: shard.status[at] for at in np.flatnonzero(~is_ok)}
        for some in blocks(np.flatnonzero(is_ok)) if is_ok.any() else ():
            if not (found := read_rows(path, some)).is_whole.all():
                raise InputError(f"{path} is damaged (a vector's checksum does not match); delete it and run again")
            offsets = shard.offset + 4 * shard.width * some
            places[rows[some]] = np.rec.fromarrays(
                [np.full(len(some), number), offsets, row_keys(found.vectors)], PLACE
            )
            if measures is not None and found.measures is not None:
                measures[rows[some]] = found.measures
        # With a name of its own, the file stays as it is now whatever becomes of its job.
        link(path, own := context.folder / f"view{index}-{number}.h5")
        files.append(own)
        shards.append(shard._replace(ids=[], status=[OK] * int(is_ok.any())))
    view = StoredVectors(files, max(shard.width for shard in shards), places)
    return view, faults, _how_extracted(context.spec.views[index], shards)


def _measured(rows: Rows, threads: int) -> np.ndarray:
    """With precomputed embeddings no extractor has decoded the images. One that cannot be decoded is no fault."""

    def measures_of(row: int) -> np.ndarray:
        with suppress(UnreadableError):
            if (picture := rows.picture(row)) is not None:
                return measure(*read_with_size(picture, _SIDE_TO_MEASURE))
        return np.zeros((), MEASURES)

    numbers, digests = pd.factorize(rows.table["picture_digest"])
    firsts, found = np.unique(numbers, return_index=True)[1][-len(digests) :], np.zeros(len(digests) + 1, MEASURES)
    with ThreadPoolExecutor(threads) as pool:
        measured = (own for some in blocks(firsts) for own in pool.map(measures_of, some.tolist()))
        for number, own in enumerate(progress_bar("images measured", measured, total=len(firsts))):
            found[number] = own
    return found[numbers]


def _too_many_skipped(dataset: str, skipped: pd.DataFrame, total: int) -> Message:
    """The example is of the commonest reason."""
    example, reason = skipped[skipped["fault"] == skipped["fault"].mode()[0]].iloc[0]
    problem = f"{len(skipped)} of {dataset}'s {total} samples cannot be used, such as '{example}' ({reason})"
    enough = math.ceil(100 * len(skipped) / total) / 100
    advice = Message("set ", Argument("encoding", dataset)) if reason == OTHER_ENCODING else Message("check the files")
    if len(skipped) < total:
        advice = Message(advice, ", or raise ", Argument("max_skipped", dataset), f" to {enough}")
    return Message(problem, "; ", advice)


def _how_extracted(name: str, shards: list[Features]) -> dict[str, Any]:
    shards = [shard for shard in shards if OK in shard.status] or shards  # the others never met the model
    revisions = {shard.about.get("model_revision") for shard in shards}
    if len(revisions) > 1:
        raise InputError(
            f"the shards of {name} come from different revisions of its model; pin one with extractors.{name}.revision"
        )
    if 0 < sum(shard.about.get("precision") == "int8" for shard in shards) < len(shards):
        raise InputError(
            f"only some shards of {name} could be extracted in int8; run again with the precision float32 or bfloat16"
        )
    facts = {**shards[0].about, "spec": {"extractor": shards[0].about["spec"]["extractor"]}}
    if None not in (counts := [shard.about.get("truncated_texts") for shard in shards]):
        return facts | {"truncated_texts": sum(filter(None, counts))}
    return {key: value for key, value in facts.items() if key != "truncated_texts"}
