"""Match the views by id. Labels go in a file of their own, which training never opens."""

from typing import Any

from corregen.app.logs import log
from corregen.app.planning.specs import JoinSpec
from corregen.app.stages.context import Context
from corregen.errors import InputError
from corregen.io.feature_file import Features, read_feature_file
from corregen.io.join_by_id import join
from corregen.io.storage import write_arrays, write_json
from corregen.validation import check_varies


def run(context: Context[JoinSpec]) -> None:
    spec = context.spec
    shards = [
        (
            name if not name.isdecimal() else f"view {name}",
            [read_feature_file(f / "features.h5") for f in context.inputs(f"view{i}")],
        )
        for i, name in enumerate(spec.views)
    ]
    extraction = {name: _how_extracted(name, files) for name, files in shards}
    ids, views, skipped = join(shards)
    total = len(ids) + len(skipped)
    if len(skipped) > spec.max_skipped * total or not ids:
        example, reason = next(iter(skipped.items()))
        way_out = f", or raise datasets.{spec.dataset}.max_skipped above {len(skipped) / total:.2f}" if ids else ""
        raise InputError(
            f"{len(skipped)} of {spec.dataset}'s {total} samples cannot be used, such as '{example}' ({reason}); "
            f"check the files{way_out}"
        )
    for (name, _), view in zip(shards, views, strict=True):
        check_varies(f"{name} of {spec.dataset}", view)
    log.info(f"{len(ids)} samples, {len(skipped)} skipped; view widths {[view.shape[1] for view in views]}")
    label_of = {sample.id: sample.label for sample in context.samples()}
    labels = [label_of[sample_id] for sample_id in ids]
    arrays = {f"view{index}": view for index, view in enumerate(views)}
    write_arrays(context.folder / "views.safetensors", arrays, context.about(n_classes=len(set(labels) - {None})))
    samples = {"ids": ids, "labels": labels, "skipped": list(skipped.items()), "extraction": extraction}
    write_json(context.folder / "samples.json", context.about(**samples))


def _how_extracted(name: str, shards: list[Features]) -> dict[str, Any]:
    revisions = {shard.about.get("model_revision") for shard in shards}
    if len(revisions) > 1:
        raise InputError(
            f"the shards of {name} come from different revisions of its model; pin one with extractors.{name}.revision"
        )
    facts = {**shards[0].about, "spec": {"extractor": shards[0].about["spec"]["extractor"]}}
    if None not in (counts := [shard.about.get("truncated_texts") for shard in shards]):
        return facts | {"truncated_texts": sum(filter(None, counts))}
    return {key: value for key, value in facts.items() if key != "truncated_texts"}
