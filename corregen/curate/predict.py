"""Assign and check new pairs with a stored model: read → embed → judge → write."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from corregen.arrays import has_all_views
from corregen.checks.screen import Checks
from corregen.curate.corrected_values import with_decided_values
from corregen.curate.folder import output_folder
from corregen.curate.folder.compared_sets import decisions_state
from corregen.curate.folder.options import as_arguments, options_of, remembering
from corregen.curate.folder.predictions import prediction_table
from corregen.curate.folder.stored_run import decisions_to_carry
from corregen.curate.inputs.fitted_rows import ModelFolderRows
from corregen.curate.inputs.new_rows import new_rows
from corregen.curate.inputs.other_sets import OtherSet, embed_other_sets
from corregen.curate.inputs.user_input import UserInput
from corregen.curate.inputs.vector_fit import check_vectors_fit
from corregen.curate.models import fit_of, model_in, with_names
from corregen.curate.steps.embed import embed
from corregen.curate.steps.read import Input, looked_over
from corregen.curate.steps.write import noted_origin, write
from corregen.errors import Argument, InputError
from corregen.io.model_file import MODEL_FILE, SavedModel, read_model
from corregen.pipeline.core.checked_columns import cells_in
from corregen.pipeline.core.embedded import Embedded
from corregen.pipeline.core.judge import Criteria, judge
from corregen.pipeline.core.leaks import OtherRows
from corregen.pipeline.execution.process import limited_threads
from corregen.pipeline.logs import say
from corregen.report.findings import Findings
from corregen.rows.decisions import name_files, read_cluster_names
from corregen.validation import Share, check_setting


class _Predicted(NamedTuple):
    data: Input
    embedded: Embedded
    found: Findings
    was_compared: bool
    """With any other set."""


def _predict(
    folder: Path,
    saved: SavedModel,
    user_input: UserInput,
    flag_worst: float | None,
    against: list[Path] | None,
    out: Path | None = None,
) -> _Predicted:
    """Without `against`, leaks are sought where the model's own were. `out` is a folder whose decisions apply."""
    assert saved.input is not None
    if flag_worst is not None:
        check_setting(Argument("flag_worst"), flag_worst, Share)
    checks = Checks(user_input.config.values.checks)

    data = _read(user_input, saved)
    fit = fit_of(saved, data.kinds)
    decisions = decisions_to_carry(out, data.source) if out else []
    other_sets, unusable = _other_sets(folder, user_input, data, against)

    embedded = embed(data)
    rows = embedded.rows
    check_vectors_fit(saved, rows.only(embedded.used[has_all_views(rows.views)[embedded.used]]))
    others = _embedded_sets(other_sets, embedded, data, None if against is not None else unusable)

    criteria = Criteria(
        threshold=saved.input.threshold,
        flag_worst=flag_worst,
        checks=checks,
        cells=cells_in(data.source, saved.input.checked),
        against=others,
        not_compared=[f"Leaks from {path} could not be sought: {error.problem}." for path, error in unusable.items()],
        model_folder=ModelFolderRows(folder, data.source),
        decisions=decisions,
    )
    as_the_models = embedded._replace(rows=replace(rows, view_names=saved.input.views))
    found = with_decided_values(judge(as_the_models, data.source, fit, criteria), folder)
    return _Predicted(data, embedded, found, was_compared=any(other.path not in unusable for other in other_sets))


def predict_table(
    folder: Path, saved: SavedModel, user_input: UserInput, flag_worst: float | None, against: list[Path] | None
) -> tuple[pd.DataFrame, Findings]:
    """The table has a row for every row of the input, in its order."""
    with limited_threads(user_input.host):
        predicted = _predict(folder, saved, user_input, flag_worst, against)
    return prediction_table(predicted.found, predicted.data.source.id_type, predicted.was_compared), predicted.found


def predict_folder(
    folder: Path,
    user_input: UserInput,
    out: Path,
    flag_worst: float | None,
    against: list[Path] | None,
    forget: Sequence[str],
) -> None:
    """Write the files that `cluster` writes."""
    saved = _model_for(out, folder, user_input)
    model_decisions = decisions_state(folder)
    inherited = options_of(folder).get("against", [])
    # The model's sets stay the model's in a rerun, so one that is out of reach is named again and stops nothing.
    inherits = against is None and options_of(out).get("against", inherited) == inherited
    given = {"flag_worst": flag_worst, "against": inherited if inherits else against}
    with remembering(out, user_input, given, forget) as (user_input, options), limited_threads(user_input.host):
        against = None if inherits else options.get("against", [])
        data, embedded, found, _ = _predict(folder, saved, user_input, options.get("flag_worst"), against, out)
        origin = noted_origin(out, data, embedded, options)
        origin = replace(origin, places=origin.places | {"model": folder.resolve()}, model_decisions=model_decisions)
        write(out, found, saved, data.source, origin)


def _model_for(out: Path, folder: Path, user_input: UserInput) -> SavedModel:
    """The model in `folder`, with the names that `out` gives its clusters. It refuses an `out` that cannot be used."""
    saved = model_in(folder)
    if out.resolve() == folder.resolve():
        raise InputError(
            f"that would replace the results that the model in {folder} came with",
            advice=("choose another ", Argument("out")),
        )
    output_folder.check_replaceable(out, user_input.path)
    output_folder.check_writable(out, "out")
    files = name_files(out)
    if not files:
        return saved
    if not (out / MODEL_FILE).exists() or not read_model(out / MODEL_FILE).has_clusters_of(saved):
        raise InputError(
            f"{files[0]} names another model's clusters", advice=("move it, or choose another ", Argument("out"))
        )
    return with_names(saved, read_cluster_names(out))


def _read(user_input: UserInput, saved: SavedModel) -> Input:
    assert saved.input is not None
    config = user_input.config
    source, keys, views = new_rows(user_input, saved.input, config)
    all_keys = keys | {"views": views, "max_skipped": 1}
    return replace(
        looked_over(user_input, source, all_keys, config.values.precision, saved.input.extractors), keys=keys
    )


def _other_sets(
    folder: Path, user_input: UserInput, data: Input, against: list[Path] | None
) -> tuple[list[OtherSet], dict[Path, InputError]]:
    """A model may be used far from its own test set. So one of its sets that is out of reach stops nothing."""
    columns = {f"{role}_column": name for role, name in data.keys["columns"].items()}
    as_read = replace(user_input, vectors=data.keys["vectors"], **columns)
    if against is not None:
        return [OtherSet(path, as_read) for path in against], {}
    inherited = options_of(folder).get("against", [])
    if inherited:
        remembered = as_arguments({"against": inherited})
        say(f"{folder} remembers ", remembered, ". To do without, give ", Argument("forget"), " against.")
    opened = []
    unusable = {}
    for path in inherited:
        try:
            opened.append(OtherSet(path, as_read))
        except InputError as error:
            unusable[path] = error
    return opened, unusable


def _embedded_sets(
    other_sets: list[OtherSet], embedded: Embedded, data: Input, unusable: dict[Path, InputError] | None
) -> list[OtherRows]:
    """With `unusable`, a set that cannot be compared is noted there, and is no error."""
    others = []
    for other_set in other_sets:
        try:
            others += embed_other_sets([other_set], embedded, data)
        except InputError as error:
            if unusable is None:
                raise
            unusable[other_set.path] = error
    return others
