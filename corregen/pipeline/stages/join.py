"""Match the views by id. Labels go in a file of their own, which training never opens."""

import math
from collections import Counter
from typing import Any

from corregen.errors import InputError
from corregen.io.feature_file import MARKED_MISSING, OK, Features, read_feature_file
from corregen.io.join_by_id import join
from corregen.io.storage import write_arrays, write_json
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import JoinSpec
from corregen.pipeline.stages.context import Context
from corregen.validation import check_varies


def run(context: Context[JoinSpec]) -> None:
    spec = context.spec
    shards = [
        (
            name if not name.isdecimal() else f"view {name}",
            [read_feature_file(f / "features.h5", with_vectors=False) for f in context.inputs(f"view{i}")],
        )
        for i, name in enumerate(spec.views)
    ]
    extraction = {name: _how_extracted(name, files) for name, files in shards}
    ids, views, skipped = join(shards)
    total = len(ids) + len(skipped)
    if len(skipped) > spec.max_skipped * total or not ids:
        raise InputError(_too_many_skipped(spec.dataset, skipped, total))
    for (name, _), view in zip(shards, views, strict=True):
        check_varies(f"{name} of {spec.dataset}", view)
    log.info(f"{len(ids)} samples, {len(skipped)} skipped; view widths {[view.shape[1] for view in views]}")
    label_of = {sample.id: sample.label for sample in context.samples()}
    labels = [label_of[sample_id] for sample_id in ids]
    arrays = {f"view{index}": view for index, view in enumerate(views)}
    write_arrays(context.folder / "views.safetensors", arrays, context.about(n_classes=len(set(labels) - {None})))
    samples = {"ids": ids, "labels": labels, "skipped": list(skipped.items()), "extraction": extraction}
    write_json(context.folder / "samples.json", context.about(**samples))


def _too_many_skipped(dataset: str, skipped: dict[str, str], total: int) -> str:
    """The example is of the commonest reason."""
    reason = Counter(skipped.values()).most_common(1)[0][0]
    example = next(name for name in skipped if skipped[name] == reason)
    problem = f"{len(skipped)} of {dataset}'s {total} samples cannot be used, such as '{example}' ({reason})"
    enough = math.ceil(100 * len(skipped) / total) / 100
    way_out = f"raise datasets.{dataset}.max_skipped to {enough}" if len(skipped) < total else None
    if MARKED_MISSING in reason:
        only_complete = f"; {way_out} to go on with the complete rows" if way_out else ""
        return f"{problem}; missing views are not supported, so a row that lacks one is skipped{only_complete}"
    return f"{problem}; check the files, or {way_out}" if way_out else f"{problem}; check the files"


def _how_extracted(name: str, shards: list[Features]) -> dict[str, Any]:
    shards = [shard for shard in shards if OK in shard.status] or shards  # the others never met the model
    revisions = {shard.about.get("model_revision") for shard in shards}
    if len(revisions) > 1:
        raise InputError(
            f"the shards of {name} come from different revisions of its model; pin one with extractors.{name}.revision"
        )
    facts = {**shards[0].about, "spec": {"extractor": shards[0].about["spec"]["extractor"]}}
    if None not in (counts := [shard.about.get("truncated_texts") for shard in shards]):
        return facts | {"truncated_texts": sum(filter(None, counts))}
    return {key: value for key, value in facts.items() if key != "truncated_texts"}
