"""Assign and check new pairs: the jobs and the checks of `cluster`, with a stored model in place of a fit."""

import errno
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.arrays import has_all_views
from corregen.checks import off_topic, pairs
from corregen.checks.issues import JUNK, having, with_issue
from corregen.checks.junk import missing_view
from corregen.checks.policy import rejected_when_fitted
from corregen.checks.screen import Checks, unscreened
from corregen.curate.folder import output_folder
from corregen.curate.folder.cleaning import note_needs
from corregen.curate.folder.compared_sets import decisions_state
from corregen.curate.folder.options import as_flags, options_of, remembering
from corregen.curate.folder.stored_run import decisions_to_carry
from corregen.curate.folder.writing import write_folder
from corregen.curate.inputs.fitted_rows import FittedRows
from corregen.curate.inputs.new_rows import NewRows, new_rows
from corregen.curate.inputs.other_sets import Leaks, OtherSet, find_leaks
from corregen.curate.inputs.user_input import UserInput
from corregen.curate.inputs.vector_fit import check_vectors_fit
from corregen.curate.models import as_estimator
from corregen.errors import Argument, InputError
from corregen.io.model_file import MODEL_FILE, SavedModel, read_model
from corregen.io.storage import read_json, write_json
from corregen.io.table_files import is_of_another_kind, print_csv, write_csv, write_table
from corregen.migrations.checked_columns import with_columns_named
from corregen.migrations.results import duplicate_groups
from corregen.pipeline.core.checked_columns import cells_in, with_values_judged
from corregen.pipeline.execution.in_process import context_of, finish
from corregen.pipeline.execution.process import limited_threads
from corregen.pipeline.logs import say
from corregen.pipeline.planning.data_plan import DataPlan
from corregen.pipeline.planning.run_plan import has_pairs
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.stages.final_run import with_statements
from corregen.pipeline.stages.joined import load_rows
from corregen.report.findings import Findings
from corregen.report.wording import FITTED_REASONS
from corregen.rows.decisions import name_files, read_own_names
from corregen.rows.results_table import with_typed_ids
from corregen.validation import Share, check_setting

_COLUMNS = ["id", "cluster", "confidence", "pair_trust", "reason", "similarity", "issues", "cluster_name"]
_COLUMNS += ["suspect_word", "suggested_word"]
# Beside the tables that `predict` wrote: their digests, by which an edited one is known.
_WRITTEN = ".corregen-predictions.json"


def model_in(folder: Path) -> SavedModel:
    """With the names that the user has given its clusters since."""
    saved = read_model(folder / MODEL_FILE)
    if saved.input is None:
        raise InputError("the model was fitted on arrays; load it with corregen.load_model, and give it views")
    return with_columns_named(_with_names(saved, read_own_names(folder)), folder)


def _with_names(saved: SavedModel, given: dict[int, str]) -> SavedModel:
    assert saved.input is not None
    names = [given.get(cluster, name) for cluster, name in enumerate(saved.input.names)]
    return replace(saved, input=replace(saved.input, names=names))


def predict_table(
    folder: Path, saved: SavedModel, user_input: UserInput, flag_worst: float | None, against: list[Path] | None
) -> tuple[pd.DataFrame, Findings]:
    """The table has a row for every row of the input, in its order."""
    plan, rows = _planned(saved, user_input)
    leaks, compared = _leaks(folder, plan, rows, user_input, against)
    found = leaks.added_to(_judged(folder, saved, plan, user_input, flag_worst))
    table = found.table
    is_left_out = table["flagged"] | with_issue(table, "leak")
    reasons = table["reason"].where(is_left_out, "skipped: " + found.rows.table["fault"])
    columns = _COLUMNS + [f"{name}_{part}" for name in found.checked for part in ("trust", "suggested")]
    if compared or with_issue(table, "leak").any():
        columns.append("found_in")
    if "fitted_action" in table:
        of_fitted = table["fitted_action"].map(FITTED_REASONS).astype("str")
        is_fixed_leak = (table["fitted_action"] == "fix") & with_issue(table, "leak")
        reasons = of_fitted.mask(is_fixed_leak).fillna(reasons)
        table = table.assign(fixed_text=table["fitted_text"])
        columns.append("fixed_text")
    return with_typed_ids(table, rows.source.id_type)[columns].assign(reason=reasons), found


def predict_file(
    folder: Path, user_input: UserInput, out: Path | None, flag_worst: float | None, against: list[Path] | None
) -> str:
    """Write that table to `out` or to standard output, and return the closing lines."""
    is_parquet = out is not None and out.suffix.lower() == ".parquet"
    if out is not None:
        if is_of_another_kind(out) and not is_parquet:
            raise InputError(f"{out} is named as a {out.suffix} file, which is not written; end it in .csv or .parquet")
        _check_replaceable(out, user_input.path)
        output_folder.check_writable(out.parent, "out")
    table, found = predict_table(folder, model_in(folder), user_input, flag_worst, against)
    if not is_parquet:
        table["id"] = found.table["id"]  # as the input spells them
    if out is None:
        _print(table)
    else:
        written = _check_replaceable(out, user_input.path)  # she may have edited it meanwhile
        write_table(out, table) if is_parquet else write_csv(out, table)
        write_json(out.with_name(_WRITTEN), {"files": written | {out.name: output_folder.file_digest(out)}})
    summary = found.summary
    lines = ["Read {n_input:,} pairs: {n_flagged:,} flagged, {n_skipped:,} skipped.".format_map(summary)]
    if "found_in" in table or summary["issues"]["leak"]:
        lines.append("Leaks: {leak:,}, and {possible_leak:,} possible ones.".format_map(summary["issues"]))
    lines += rejected_when_fitted(found.table, {})
    lines += found.not_compared
    # With no trust to rely on, "0 flagged" alone would read as an all-clear.
    if not summary["reliable"]:
        lines.append("{headline} {flagging}".format_map(summary).strip())
    return "\n".join(lines)


def predict_folder(
    folder: Path,
    user_input: UserInput,
    out: Path,
    flag_worst: float | None,
    against: list[Path] | None,
    forget: Sequence[str],
) -> None:
    """Write the files that `cluster` writes."""
    saved = model_in(folder)
    if out.resolve() == folder.resolve():
        raise InputError(
            f"that would replace the results that the model in {folder} came with",
            advice=("choose another ", Argument("out")),
        )
    output_folder.check_replaceable(out, user_input.path)
    output_folder.check_writable(out, "out")
    if files := name_files(out):
        if not (out / MODEL_FILE).exists() or not read_model(out / MODEL_FILE).has_clusters_of(saved):
            raise InputError(
                f"{files[0]} names another model's clusters", advice=("move it, or choose another ", Argument("out"))
            )
        saved = _with_names(saved, read_own_names(out))
    inherited = options_of(folder).get("against", [])
    # The model's sets stay the model's in a rerun, so one that is out of reach is named again and stops nothing.
    inherits = against is None and options_of(out).get("against", inherited) == inherited
    given = {"flag_worst": flag_worst, "against": inherited if inherits else against}
    with remembering(out, user_input, given, forget) as (user_input, options):
        plan, rows = _planned(saved, user_input)
        decisions = decisions_to_carry(out, rows.source)
        leaks = _leaks(folder, plan, rows, user_input, None if inherits else options.get("against", []))[0]
    model_state = decisions_state(folder)
    found = leaks.added_to(_judged(folder, saved, plan, user_input, options.get("flag_worst")))
    note_needs(out, plan.join.spec.model_copy(update={"inputs": {"join": [plan.join.key]}}), plan.host.cache_dir)
    with limited_threads(plan.host):
        write_folder(out, found, saved, plan, rows.keys, decisions, options, (folder, model_state))


def _planned(saved: SavedModel, user_input: UserInput) -> tuple[DataPlan, NewRows]:
    assert saved.input is not None
    rows = new_rows(user_input, saved.input, Configuration())
    extractors = {view: spec["extractor"] for view, spec in saved.input.extractors.items()}
    entry = rows.keys | {"views": rows.views, "max_skipped": 1}
    config = Configuration([{"extractors": extractors, "datasets": {user_input.name: entry}}])
    plan = DataPlan(config, user_input.host, user_input.name, saved.input)
    plan.opened = rows.source
    return plan, rows


def _leaks(
    folder: Path, plan: DataPlan, rows: NewRows, user_input: UserInput, against: list[Path] | None
) -> tuple[Leaks, list[Path]]:
    """In the sets of `against`, or else in those that the model's own rows were compared with. Returns the sets too."""
    columns = {f"{role}_column": name for role, name in rows.keys["columns"].items()}
    as_read = replace(user_input, vectors=rows.keys["vectors"], **columns)

    def leaks_in(paths: list[Path]) -> Leaks:
        return find_leaks(plan, [OtherSet(path, as_read) for path in paths], user_input)

    if against is not None:
        return leaks_in(against), against
    inherited = options_of(folder).get("against", [])
    if inherited:
        say(f"{folder} remembers {as_flags({'against': inherited})}. To do without, give --forget against.")
    with suppress(InputError):
        return leaks_in(inherited), inherited
    # A model may be used far from its test set. That is said, and does not stop its other verdicts.
    usable = []
    not_compared = []
    for path in inherited:
        try:
            leaks_in([path])
            usable.append(path)
        except InputError as error:
            not_compared.append(f"Leaks from {path} could not be sought: {error.problem}.")
    leaks = leaks_in(usable)
    return replace(leaks, not_compared=[*leaks.not_compared, *not_compared]), usable


def _judged(
    folder: Path, saved: SavedModel, plan: DataPlan, user_input: UserInput, flag_worst: float | None
) -> Findings:
    reading = saved.input
    assert reading is not None
    if flag_worst is not None:
        check_setting(Argument("flag_worst"), flag_worst, Share)
    model = as_estimator(saved, device="cpu")  # placing rows is light work
    checks = Checks(plan.config.values.checks)
    finish(plan, [plan.join], user_input.job_locks)
    with limited_threads(plan.host):
        everything, used = load_rows(context_of(plan, plan.join), with_measures=True)
        check_vectors_fit(saved, everything.only(used[has_all_views(everything.views)[used]]))
        everything = replace(everything, view_names=reading.views)
        if reading.is_screened:
            screened = checks.screen(everything, used, saved.curation)[0]
        else:
            screened = pd.concat([unscreened(used), missing_view.judge(everything, used)])
            screened["duplicate_group"] = duplicate_groups(everything.table.assign(duplicate_of=None))
        rows = everything.only(screened.index.to_numpy())
        good, junk = (rows.only(np.flatnonzero(having(screened, *JUNK) == is_junk)) for is_junk in (False, True))
        judged, rate = pairs.judge(model, good, junk, reading.threshold, flag_worst)
        assert plan.opened is not None
        fitted = FittedRows(folder, plan.opened)
        if reading.is_screened:
            screened = fitted.with_split_leaks(everything, screened)
        everything = with_statements(everything.with_columns(screened), plan.opened)
        if reading.is_screened:
            everything = fitted.with_duplicates(everything, good.table.index.to_numpy())
        everything = everything.with_columns(judged, off_topic.judge(rows, saved.curation))
        found = Findings(
            dataset=user_input.name,
            method=reading.method or saved.method,
            model=model,
            rows=everything.with_columns(checks.mark(everything, used, saved.curation)[0]),
            reasons=checks.reasons,
            rate=rate,
            learnt=saved.curation,
            cluster_names=reading.names,
            cluster_phrases=reading.phrases,
            threshold=reading.threshold,
            flag_worst=flag_worst,
            has_pairs=has_pairs(rows.kinds) or reading.threshold > 0,
            how_chosen="They are those of the saved model.",
            checked=reading.checked,
            not_compared=fitted.not_compared + checks.not_applied(saved.curation),
        )
        return with_values_judged(found, cells_in(plan.opened, reading.checked))


def _check_replaceable(out: Path, user_input: Path) -> dict[str, str]:
    """Returns the digests of the predictions in its folder."""
    written = read_json(record)["files"] if (record := out.with_name(_WRITTEN)).exists() else {}
    if out.exists() and (out.samefile(user_input) or written.get(out.name) != output_folder.file_digest(out)):
        raise InputError(
            f"{out} exists and is not an unchanged prediction", advice=("move it, or choose another ", Argument("out"))
        )
    return written


def _print(table: pd.DataFrame) -> None:
    try:
        print_csv(sys.stdout, table)
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        raise OSError(error.errno, error.strerror, "standard output") from error
