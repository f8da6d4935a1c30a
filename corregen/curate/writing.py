"""Write the folder of `cluster` or `predict` from what was found."""

import csv
import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from corregen.curate.output_folder import Origin, publishing
from corregen.io.cells import as_csv
from corregen.io.model_file import MODEL_FILE, SavedModel, write_model
from corregen.io.storage import atomic, write_json, write_text
from corregen.pipeline.logs import say
from corregen.pipeline.stages.aggregate import headlines_of, write_row_tables
from corregen.report.findings import Findings
from corregen.report.page import render
from corregen.study.score_section import score_section
from corregen.study.tables import METRICS_COLUMNS, write_csv
from extractors.sources.base import Source
from extractors.sources.formulas import defused

_SCORES = ("acc", "nmi", "ari", "cmr")


def write_folder(
    out: Path, found: Findings, model: SavedModel, source: Source, keys: dict[str, Any], join: Path | None = None
) -> None:
    """`keys` say how the source was read, and `join` is the folder in the cache that holds the views."""
    listing, kept = source.listing, set(found.ids) - {found.ids[suspect.row] for suspect in found.suspects}
    origin = Origin(
        places={"input": source.path, "root": source.root} | ({"join": join.resolve()} if join else {}),
        keys={key: value for key, value in keys.items() if key not in ("path", "sample")},
        columns=listing.columns,
        digest=pairs_digest(source),
        has_stored_pictures=any(sample.stored for sample in listing.samples),
    )
    run: dict[str, Any] = headlines_of(found) | {"n_input": len(listing.samples), "n_kept": len(kept)}
    with publishing(out, source.path, origin) as folder:
        _write_kept(folder / "kept.csv", source, kept)
        write_row_tables(folder, found)
        write_csv(folder / "skipped.csv", pd.DataFrame(found.skipped, columns=["id", "reason"]))
        write_json(folder / "run.json", run)
        write_model(folder / MODEL_FILE, model)
        say("Drawing the report")
        no_grid = score_section(found.dataset, pd.DataFrame(columns=METRICS_COLUMNS), [], [])
        write_text(folder / "report.html", render(found, no_grid, {}, {s: run[s] for s in _SCORES if s in run}))


def pairs_digest(source: Source) -> str:
    """Of each id's picture name and text. Sorting the table or changing its other columns leaves it as it is."""
    total = 0
    for sample in source.listing.samples:
        pair = json.dumps([sample.id, sample.image, sample.shown_text(source.root, source.encoding)])
        total ^= int.from_bytes(hashlib.blake2b(pair.encode(), digest_size=16).digest())
    return f"{total:032x}"


def _write_kept(path: Path, source: Source, kept: Collection[str]) -> None:
    """The user's own rows, in her order and with her values."""
    own = source.own_rows(light=True)
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(defused, own.columns))
        writer.writerows(map(_cell, cells) for sample, cells in own.rows if sample.id in kept)


def _cell(value: Any) -> str:
    return as_csv(value) if isinstance(value, int | float) else defused(as_csv(value))
