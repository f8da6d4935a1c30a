"""Step 5: write the results folder from what was found."""

from pathlib import Path
from typing import Any

import numpy as np

from corregen.checks.policy import fixes_of
from corregen.curate.exporting.input_check import CheckedInput
from corregen.curate.folder.compared_sets import state_of
from corregen.curate.folder.kept_file import KEPT_FILE, note_written, write_kept
from corregen.curate.folder.output_folder import Origin, publishing
from corregen.curate.steps.read import Input
from corregen.io.feature_file import read_feature_file
from corregen.io.matrix_file import has_no_name
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, method_id, write_model
from corregen.io.storage import write_json, write_text
from corregen.methods import _steps as steps
from corregen.pipeline.core.embedded import Embedded
from corregen.pipeline.datasets.matrix import Matrix
from corregen.pipeline.datasets.recipes import SCRATCH, Recipe
from corregen.pipeline.logs import say
from corregen.pipeline.settings.method_settings import MethodChoice
from corregen.report.findings import Findings
from corregen.report.page import render
from corregen.rows.results_table import write_results
from extractors.catalogue import family_of, is_custom, settings_of
from extractors.sources.base import Source
from extractors.sources.tables.base import is_file_of_vectors


def write(
    out: Path, found: Findings, model: SavedModel, source: Source, origin: Origin, order: np.ndarray | None = None
) -> None:
    """`order` has the table's row for each of the source's, if the input has been sorted since it was embedded."""
    if order is None:
        order = np.arange(len(found.rows))
    fixes = fixes_of(found.table, found.decisions, found.corrections)
    with publishing(out, source.path, origin) as folder:
        write_results(folder, found.table, source.id_type)
        write_json(folder / "run.json", found.summary)
        write_model(folder / MODEL_FILE, model)
        say("Drawing the report")
        write_text(folder / "report.html", render(found))
        write_kept(folder / KEPT_FILE, CheckedInput(source, order), found.table, fixes)
    note_written(out, found.table, fixes)


def noted_origin(out: Path, data: Input, embedded: Embedded, options: dict[str, Any]) -> Origin:
    """What the folder is to record of where it came from. The cache is told too, so that it keeps what that needs."""
    data.cache.note_needed_by(out)
    source = data.source
    places = {"input": source.path, "root": source.root}
    if not data.cache.host.cache_dir.name.startswith(SCRATCH):
        places["join"] = embedded.folder.resolve()
    return Origin(
        places=places,
        keys={key: value for key, value in data.keys.items() if key not in ("path", "sample")},
        columns=source.roles,
        options=options,
        against_states=list(map(state_of, options.get("against", []))),
        has_stored_pictures=bool(embedded.rows.table["location"].str.contains('"stored": [', regex=False).any()),
    )


def saved_model(found: Findings, data: Input, method: MethodChoice) -> SavedModel:
    """All that `predict` needs."""
    state, fitted = steps.arrays_of(found.model)
    return SavedModel(
        method=method_id(method.estimator),
        n_clusters=found.model.n_clusters_,
        settings=method.settings,
        state=state,
        fitted=fitted,
        input=model_input(found, data),
        curation=found.learnt,
    )


def model_input(found: Findings, data: Input) -> ModelInput:
    source = data.source
    views = zip(found.rows.view_names, found.rows.views, strict=True)
    extractors = {name: _extractor(data.recipes[name], view.files[0]) for name, view in views if name in data.recipes}
    variables = data.entry.variables
    if isinstance(source, Matrix) and not variables and not all(map(has_no_name, source.names)):
        variables = source.names
    vectors = data.entry.vectors
    return ModelInput(
        views=list(found.rows.view_names),
        extractors=extractors,
        columns={role: name for role, name in source.roles.items() if role != "label"},
        variables=variables,
        threshold=found.threshold,
        vector_columns=[] if any(map(is_file_of_vectors, vectors)) else vectors,
        method=found.method,
        names=found.cluster_names,
        phrases=found.cluster_phrases,
        is_screened=True,
        checked=found.checked,
    )


def _extractor(recipe: Recipe, feature_file: Path) -> dict[str, Any]:
    """It is pinned to the very model that made the embeddings."""
    features = read_feature_file(feature_file)
    settings = dict(recipe.extractor)
    if is_custom(settings["family"]):
        custom = settings_of(settings)
        return {"extractor": settings, "precision": None, "state": {}, "reads": custom.reads, **custom.adjustments()}
    if features.about.get("model_revision") and "revision" in family_of(settings["family"]).model_fields:
        settings["revision"] = features.about["model_revision"]
    if recipe.model_files:
        settings["model"] = str(Path(settings["model"]).resolve())
    # Rounding to bfloat16 would shift the embeddings, which the scaling of a model fitted in float32 can magnify.
    return {"extractor": settings, "precision": features.about.get("precision"), "state": features.state}
