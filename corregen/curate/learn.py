"""`corregen learn`: judge a folder's pairs again, taught by its decisions, and keep that in its model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from corregen.checks import pairs
from corregen.checks.issues import JUNK, having
from corregen.curate.calls import library_call
from corregen.curate.exporting.input_check import checked_source
from corregen.curate.folder import output_folder
from corregen.curate.folder.restoring import findings_of
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.folder.writing import write_findings
from corregen.curate.predict import model_in
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE
from corregen.methods import _steps as steps
from corregen.report.findings import Findings
from corregen.rows.table import in_id_order
from corregen.trust.refitting import MIN_ANSWERS, MIN_ANSWERS_OF_A_KIND
from corregen.trust.scorer import FEATURE_NAMES, Scorer

# A pair may be dropped for any reason, so that teaches nothing.
_ANSWERS = {"keep": 1, "wrong": 0, "fix": 0}


def learn(folder: Path) -> str:
    """Returns what changed."""
    run = StoredRun(folder)
    if not (folder / MODEL_FILE).exists():
        raise InputError(f"{folder} has no {MODEL_FILE} to teach; give a folder that `corregen cluster` wrote")
    with library_call():
        saved, decided = model_in(folder), run.decided()[1]
        if decided.faults:
            raise InputError(decided.faults[0])
        found = replace(findings_of(run, saved), decisions=decided.by_row)
        if (judge := steps.judge_of(found.model)) is None or not found.has_pairs:
            raise InputError(
                "only pair-mixture and corregen-plus can learn, and only from pairs of two different sides"
            )
        table = found.rows.table
        good = found.rows.only(in_id_order(table["id"][table["cluster"].notna() & ~having(table, *JUNK)]))
        answers = good.table.index.map({row: _ANSWERS.get(own.action) for row, own in decided.by_row.items()})
        n_right, n_wrong = (int((answers == answer).sum()) for answer in (1, 0))
        counts = f"{n_right:,} right and {n_wrong:,} wrong pairs"
        if n_right + n_wrong < MIN_ANSWERS and not saved.is_taught:
            return f"Nothing changed: {counts} are too few to learn from. Decide keep, wrong or fix on {MIN_ANSWERS}."
        source, order = checked_source(run)
        output_folder.check_replaceable(folder, source.path)
        clustering = pairs.assessed(found.model, good)
        steps.set_judge(found.model, judge := judge.taught(clustering, answers.to_numpy(float)))
        # A fitted row's cluster was found without that row, so it is kept.
        labels = good.table[[f"cluster_{view}" for view in good.view_names]].to_numpy(int, na_value=0).T
        clustering = replace(
            judge.with_trust(clustering), labels=good.table["cluster"].to_numpy(int), view_labels=labels
        )
        none = good.only(np.arange(0))
        columns, rate = pairs.judge(found.model, good, none, found.threshold, found.flag_worst, clustering)
        table = table.copy()
        for name in columns.columns.drop("confidence"):
            table[name] = columns[name].reindex(table.index).where(table.index.isin(columns.index), table[name])
        taught = replace(found, rows=replace(found.rows, table=table), rate=rate)
        model = replace(saved, fitted=steps.arrays_of(found.model)[1])
        write_findings(folder, taught, model, source, run.origin, order)
    assert clustering.signs is not None
    lines = [f"Learnt from {counts}.", *_weights_moved(judge.scorers[1], clustering.signs[0].T), *_changes(run, taught)]
    if min(n_right, n_wrong) < MIN_ANSWERS_OF_A_KIND:
        lines.append(f"The order of the pairs is as it was. To change it takes {MIN_ANSWERS_OF_A_KIND} of each kind.")
    return "\n".join(lines)


def _weights_moved(scorer: Scorer, signs: np.ndarray) -> list[str]:
    moves = ((scorer.taught or scorer.rule).weights.of_signs - scorer.rule.weights.of_signs) * signs.std(0)
    notable = 0.1 * scorer.rule.weights(signs).std()
    named = {"more": np.flatnonzero(moves > notable), "less": np.flatnonzero(moves < -notable)}
    return [
        f"These features count for {way}: {', '.join(FEATURE_NAMES[at] for at in own)}."
        for way, own in named.items()
        if len(own)
    ]


def _changes(before: StoredRun, after: Findings) -> list[str]:
    then, now = before.table["flagged"], after.table["flagged"]
    lines = [f"Flagged: {now.sum():,}, with {(now & ~then).sum():,} added and {(then & ~now).sum():,} taken back."]
    if (rate := after.summary["mismatch_rate"]) is not None and (
        earlier := before.summary["mismatch_rate"]
    ) is not None:
        lines.append(f"The estimated share of wrong pairs is {rate:.1%}, and was {earlier:.1%}.")
    return [*lines, f"{after.summary['n_exported']:,} of {len(now):,} rows will be exported."]
