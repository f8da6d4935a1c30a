"""Write one view of one shard into a feature file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from corregen.app.logs import log, progress_bar
from corregen.app.planning.specs import FeaturesSpec
from corregen.app.settings.host import Host
from corregen.app.stages.context import Context
from corregen.app.stages.reuse import MADE, known_vectors
from corregen.errors import InputError
from corregen.io.feature_file import OK, FeatureWriter, writing_features
from corregen.io.storage import read_json
from extractors import catalogue
from extractors.sources.sample import Sample
from extractors.texts import OTHER_ENCODING

if TYPE_CHECKING:
    from corregen.io.matrix_file import MatrixData

_COPIED_AT_ONCE = 8192


def run(context: Context[FeaturesSpec]) -> None:
    entry = context.spec.entry
    path = context.raw_path()
    manifests = [read_json(folder / "manifest.json") for folder in context.inputs("manifests")]
    records = [record for manifest in manifests for record in manifest["samples"]]
    with writing_features(context.folder / "features.h5", [record["id"] for record in records]) as writer:
        if (position := context.spec.position) is not None:
            from corregen.io.matrix_file import read_features

            data, rows = read_features(path, **entry.matrix_options), [int(record["id"]) for record in records]
            # The jobs of a file's views may run at once, so each lets go of the others.
            data.views[:] = [v if at == position else np.empty(0) for at, v in enumerate(data.views)]
            copy_view(data, position, rows, writer)
            facts: dict[str, Any] = {"reading": data.reading}
        else:
            samples = list(map(Sample.of, records))
            root = path.parent / entry.image_dir if entry.source == "table" else path
            spec = context.spec.model_dump()
            if context.spec.batch_size:
                spec["extractor"]["batch_size"] = context.spec.batch_size
            facts = extract(
                spec, context.host, samples, root, entry.encoding, writer, partial(known_vectors, context, records)
            )
        writer.state = facts.pop("state", {})
        writer.about = context.about(**facts)
    (context.folder / MADE).touch()
    if unread := sum(status != OK for status in writer.status):
        log.info(f"{unread} of {len(records)} samples could not be read")
    if facts.get("truncated_texts"):
        log.info(f"{facts['truncated_texts']} of {len(records)} texts were cut to {facts['max_tokens']} tokens")


def copy_view(data: "MatrixData", position: int, rows: Sequence[int], writer: FeatureWriter) -> None:
    if position >= len(data.views):
        raise InputError(
            f"the file has views 0 to {len(data.views) - 1}, not {position}; correct the data set's `views`"
        )
    view = data.views[position]
    for start in range(0, len(rows), _COPIED_AT_ONCE):
        chunk = rows[start : start + _COPIED_AT_ONCE]
        with np.errstate(over="ignore"):
            vectors = (given := view[chunk]).astype(np.float32, copy=False)
        absent = start + np.flatnonzero(~data.present[chunk, position])
        vast = start + np.flatnonzero(np.isinf(vectors).any(1) & np.isfinite(given).all(1))
        failures = dict.fromkeys(vast.tolist(), "a value is beyond 3e38; scale the view down")
        failures |= dict.fromkeys(absent.tolist(), "marked as missing in the file")
        writer.add(range(start, start + len(chunk)), vectors, failures)


def extract(
    spec: dict[str, Any],
    host: Host,
    samples: list[Sample],
    root: Path,
    encoding: str,
    writer: FeatureWriter,
    recall: Callable[[str, dict[str, Any]], dict[int, np.ndarray]] | None = None,
) -> dict[str, Any]:
    """`spec` has the `extractor` and the `precision`, and may have `masked_phrases` and a fitted `state`."""
    family = catalogue.FAMILIES[spec["extractor"]["family"]]
    device, precision = "cpu", "float32"
    if family.neural:
        from corregen.nn.hardware import choose_device, choose_precision

        chosen = choose_device(host.device)
        device, precision = str(chosen), choose_precision(spec["precision"], chosen)
    extractor = catalogue.build(spec["extractor"], device, precision)
    if spec.get("state"):
        extractor.restore(spec["state"])
    if family.reads == "text":
        vars(extractor).update(encoding=encoding, masked_phrases=spec.get("masked_phrases", ()))
    contents = [sample.content(family.reads, root) for sample in samples]
    faults = {row: f"has no {family.reads}" for row, content in enumerate(contents) if not content}
    faults |= {row: OTHER_ENCODING for row, own in enumerate(samples) if own.is_garbled and family.reads == "text"}
    recalled = recall(family.reads, extractor.facts()) if recall and not family.fitted else {}
    known = {row: vector for row, vector in recalled.items() if row not in faults}
    if known:
        log.info(f"{len(known)} of {len(samples)} vectors are kept from before the change")
        writer.add(list(known), np.stack(list(known.values())), {})
        extractor.count([contents[row] for row in known])
    rows = [row for row in range(len(samples)) if row not in faults and row not in known]
    writer.add([], np.empty(0), faults)
    with progress_bar(f"{family.reads}s", total=len(rows)) as bar:
        for batch in extractor.stream([contents[row] for row in rows], host.threads):
            failures = {rows[index]: reason for index, reason in batch.failures.items()}
            writer.add([rows[index] for index in batch.rows], batch.vectors, failures)
            bar.update(len(batch.rows) + len(failures))
    return extractor.facts()
