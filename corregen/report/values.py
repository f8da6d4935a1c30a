"""The counts of a run's checked columns, and the sentences that say them."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from corregen.arrays import Arrays
from corregen.checks import values

Counts = Mapping[str, Mapping[str, Any]]
"""By checked column, as run.json has them."""

_FEW_WRONG_PAIRS = 0.01


def counts_of(table: pd.DataFrame, names: Collection[str], learnt: Arrays) -> Counts:
    """A row outside the sample is not counted."""
    models = values.models_by_column(learnt)
    counts = {}
    for name in names:
        trust = table[f"{name}_trust"]
        is_counted = table["reason_code"] != "unsampled"
        is_empty = is_counted & (table[f"{name}_checked"].isna() if f"{name}_checked" in table else False)
        counts[name] = {
            "can_judge": name not in models or models[name].can_judge,
            "n_judged": int(trust.count()),
            "n_wrong": int((trust < values.LEAST_TRUST).sum()),
            "n_empty": int(is_empty.sum()),
            "n_not_judged": int((is_counted & ~is_empty & trust.isna()).sum()),
        }
    return counts


def sentences(counts: Counts) -> list[str]:
    return [_sentence(name, of_column) for name, of_column in counts.items()]


def _sentence(name: str, counts: Mapping[str, Any]) -> str:
    if not counts["can_judge"]:
        return f"The column {name} cannot be judged, since the embeddings show too little of it, so none is marked."
    share = counts["n_wrong"] / max(counts["n_judged"], 1)
    parts = [f"{counts['n_wrong']:,} of {counts['n_judged']:,} values of {name} look wrong ({share:.1%})"]
    if counts["n_empty"]:
        parts.append(f"{counts['n_empty']:,} more are empty")
    if counts["n_not_judged"]:
        parts.append(f"{counts['n_not_judged']:,} could not be judged")
    return f"{'; '.join(parts)}."


def verdict(of_pairs: dict[str, str], counts: Counts, mismatch_rate: float | None, has_pairs: bool) -> dict[str, str]:
    """The run's verdict on its pairs, led by that on its values."""
    if not counts:
        return of_pairs
    if not has_pairs:
        return {"headline": " ".join(sentences(counts)), "meaning": "", "flagging": ""}
    on_pairs = of_pairs["headline"]
    # "Under 1% look wrong" would be read as being about the values too.
    if mismatch_rate is not None and mismatch_rate < _FEW_WRONG_PAIRS:
        on_pairs = "The image and the text belong together in over 99% of the rows."
    return of_pairs | {"headline": " ".join([*sentences(counts), on_pairs])}
