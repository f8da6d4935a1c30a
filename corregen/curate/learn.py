"""`corregen learn`: fit the scorer and the models of checked columns to the decisions, and then judge → write."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.checks import pairs, values
from corregen.checks.issues import JUNK, having
from corregen.curate.calls import library_call
from corregen.curate.corrected_values import decided_cells, with_values_relearnt
from corregen.curate.exporting.input_check import checked_source
from corregen.curate.folder import output_folder
from corregen.curate.folder.restoring import restored
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.models import model_in
from corregen.curate.steps.write import write
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.pipeline.core.fit import FittedRows
from corregen.pipeline.core.judge import Criteria, judge
from corregen.report.findings import Findings
from corregen.rows.table import Rows, in_id_order
from corregen.trust.refitting import MIN_ANSWERS, MIN_ANSWERS_OF_A_KIND
from corregen.trust.scorer import FEATURE_NAMES

# A pair may be dropped for any reason, so that says nothing of whether it is right.
_ANSWERS = {"keep": 1, "wrong": 0, "fix": 0}


def learn(folder: Path) -> str:
    """Returns what changed."""
    run = StoredRun(folder)
    if not (folder / MODEL_FILE).exists():
        raise InputError(f"{folder} has no {MODEL_FILE} to refit", advice="give a folder that `corregen cluster` wrote")
    with library_call():
        saved = model_in(folder)
        _, decided = run.decided()
        if decided.faults:
            raise InputError(decided.faults[0])
        embedded, fit, earlier = restored(run, saved)
        earlier = replace(earlier, decisions=decided.by_row, corrections=decided.values)
        has_scorer = steps.judge_of(fit.model) is not None and fit.has_pairs
        decided_values = decided_cells(run.table, decided.values, earlier.learnt)
        n_values = int(decided_values.count().sum())
        # The rows of `predict` are too few to take the place of those that the values were learnt from.
        can_learn_values = bool(earlier.checked) and "model" not in run.origin.places
        learns_values = can_learn_values and (n_values > 0 or values.has_learnt_from_decisions(earlier.learnt))
        if not has_scorer and not can_learn_values:
            raise InputError(
                "only pair-mixture and corregen-plus can learn, and only from pairs such as an image and its caption"
            )
        if not has_scorer and not learns_values:
            return "Nothing changed: no value has been corrected or confirmed."

        good = _good_rows(earlier.rows)
        by_row = {row: _ANSWERS.get(decision.action) for row, decision in decided.by_row.items()}
        answers = good.table.index.map(by_row).to_numpy(float)
        n_right = int((answers == 1).sum())
        n_wrong = int((answers == 0).sum())
        counts = f"{n_right:,} right and {n_wrong:,} wrong pairs"
        learns_pairs = has_scorer and (n_right + n_wrong >= MIN_ANSWERS or saved.has_learnt)
        if not learns_pairs and not learns_values:
            return f"Nothing changed: {counts} are too few to learn from. Decide keep, wrong or fix on {MIN_ANSWERS}."
        source, order = checked_source(run)
        output_folder.check_replaceable(folder, source.path)

        found = earlier
        lines = []
        if learns_pairs:
            clustering = _fit_to_answers(fit.model, good, answers)
            fit = replace(fit, fitted_rows=FittedRows(good.table, pd.DataFrame(), clustering))
            found = judge(embedded, source, fit, Criteria(earlier.threshold, earlier.flag_worst), earlier)
            saved = replace(saved, fitted=steps.arrays_of(fit.model)[1])
            lines += [f"Learnt from {counts}.", *_weights_moved(fit.model, clustering), *_changes(run, found)]
            if min(n_right, n_wrong) < MIN_ANSWERS_OF_A_KIND:
                lines.append(
                    f"The order of the pairs is as it was. To change it takes {MIN_ANSWERS_OF_A_KIND} of each kind."
                )
        if learns_values:
            found = with_values_relearnt(found, decided_values, source, order)
            assert saved.input is not None
            saved = replace(saved, curation=found.learnt, input=replace(saved.input, checked=found.checked))
            lines += [f"Learnt from {n_values:,} corrected or confirmed values.", *_changed_marks(run, found)]
        elif n_values:
            lines.append(f"Values are learnt only in the model's folder, {run.origin.places.get('model')}.")
        write(folder, found, saved, source, run.origin, order)
    return "\n".join(lines)


def _good_rows(rows: Rows) -> Rows:
    is_good = rows.table["cluster"].notna() & ~having(rows.table, *JUNK)
    return rows.only(in_id_order(rows.table["id"][is_good]))


def _fit_to_answers(model: Method, good: Rows, answers: np.ndarray) -> Clustering:
    """Change the model's scorer, and return the rows' clustering with their new trust. NaN is no answer."""
    clustering = pairs.assessed(model, good)
    before = steps.judge_of(model)
    assert before is not None
    after = before.fitted_to_decisions(clustering, answers)
    steps.set_judge(model, after)
    # A fitted row's cluster was found without that row, so it is kept.
    labels = good.table["cluster"].to_numpy(int)
    view_labels = good.table[[f"cluster_{view}" for view in good.view_names]].to_numpy(int, na_value=0).T
    return replace(after.with_trust(clustering), labels=labels, view_labels=view_labels)


def _weights_moved(model: Method, clustering: Clustering) -> list[str]:
    pair_judge = steps.judge_of(model)
    assert pair_judge is not None
    assert clustering.signs is not None
    scorer = pair_judge.scorers[1]
    features = clustering.signs[0].T
    moves = ((scorer.taught or scorer.rule).weights.of_signs - scorer.rule.weights.of_signs) * features.std(0)
    notable = 0.1 * scorer.rule.weights(features).std()
    lines = []
    for direction, has_moved in (("more", moves > notable), ("less", moves < -notable)):
        names = [FEATURE_NAMES[position] for position in np.flatnonzero(has_moved)]
        if names:
            lines.append(f"These features count for {direction}: {', '.join(names)}.")
    return lines


def _changes(before: StoredRun, after: Findings) -> list[str]:
    then = before.table["flagged"]
    now = after.table["flagged"]
    lines = [f"Flagged: {_added_and_taken_back(then, now)}."]
    old_rate = before.summary["mismatch_rate"]
    new_rate = after.summary["mismatch_rate"]
    if old_rate is not None and new_rate is not None:
        lines.append(f"The estimated share of wrong pairs is {new_rate:.1%}, and was {old_rate:.1%}.")
    lines.append(f"{after.summary['n_exported']:,} of {len(now):,} rows will be exported.")
    return lines


def _changed_marks(before: StoredRun, after: Findings) -> list[str]:
    lines = []
    for name in after.checked:
        then = before.table[f"{name}_trust"] < values.LEAST_TRUST
        now = after.table[f"{name}_trust"] < values.LEAST_TRUST
        lines.append(f"Values of {name} that look wrong: {_added_and_taken_back(then, now)}.")
    return lines


def _added_and_taken_back(then: pd.Series, now: pd.Series) -> str:
    return f"{now.sum():,}, with {(now & ~then).sum():,} added and {(then & ~now).sum():,} taken back"
