"""Sentences on what the policy has made of the decisions, where the user may expect something else."""

from collections.abc import Mapping

import pandas as pd

from corregen.checks.policy import covering, fitted_decisions
from corregen.rows.decisions import Decision, some_of
from corregen.rows.table import content_of


def rejected_when_fitted(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> list[str]:
    """A sentence on the rows that follow a decision in the model's folder, if there are any."""
    of_fitted = fitted_decisions(table)
    if not of_fitted:
        return []
    covered = covering(table, decisions)
    actions = [decision.action for row, decision in of_fitted.items() if covered[row] == decision]
    if not actions:
        return []
    return [
        f"{len(actions):,} row(s) are duplicates of fitted rows that you rejected: {actions.count('wrong'):,} are left "
        f"out as wrong, and {actions.count('fix'):,} take the fixed text."
    ]


def contradictions(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> list[str]:
    """A sentence on the rows that are kept although their duplicates were rejected, if there are any."""
    kept = {row: decision for row, decision in decisions.items() if decision.action == "keep"}
    if not kept:
        return []
    others = {row: decision for row, decision in decisions.items() if row not in kept}
    covered = covering(table, others)
    pairs = [f"{kept[row].where} ('{kept[row].id}') and {covered[row].where}" for row in kept if row in covered]
    if not pairs:
        return []
    return [
        f"{len(pairs):,} row(s) are exported as they are by a keep, although a duplicate was called wrong or fixed: "
        f"{some_of(pairs)}."
    ]


def rejected_elsewhere(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> list[str]:
    """A sentence on the exported rows with a rejected image and text, which a decision does not reach."""
    rejected = [row for row, decision in decisions.items() if decision.rejects]
    if not rejected:
        return []
    contents = content_of(table["digest"]).where(table["pair_text"].notna())
    is_open = table["exported"] & ~table.index.isin(list(covering(table, decisions)))
    ids = table["id"][is_open & contents.isin(contents[rejected].dropna())]
    if ids.empty:
        return []
    return [
        f"{len(ids):,} exported row(s) have the image and text of a row that was called wrong or fixed. Another column "
        f"tells them apart, so decide on them too: {some_of(ids.tolist(), ', ')}."
    ]
