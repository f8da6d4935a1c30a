"""significance.csv: whether each method differs from a baseline one, over the seeds that they share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from corregen.study.columns import LEVEL, score_columns
from corregen.study.tables import with_later_columns_last

_COLUMNS = ["dataset", *LEVEL, "method", "against", "score", "seeds", "mean_difference", "p_t_test", "p_wilcoxon"]


def paired_tests(metrics: Mapping[str, pd.DataFrame], against: str) -> pd.DataFrame:
    """A seed fixes the noise for every method, so two runs with one seed are a pair. The tests are two-sided."""
    rows = []
    for dataset, runs in metrics.items():
        scores = [column.name for column in score_columns(runs) if column.name != "estimated_mismatch"]
        baseline = runs[runs["method"] == against]
        pairs = runs[runs["method"] != against].merge(baseline, on=[*LEVEL, "seed"], suffixes=("", "_against"))
        for cell, group in pairs.groupby([*LEVEL, "method"], sort=False):
            for score in scores:
                differences = (group[score] - group[f"{score}_against"]).dropna().to_numpy(float).round(8)
                if len(differences):
                    mean = float(f"{differences.mean():.6g}")
                    rows.append([dataset, *cell, against, score, len(differences), mean, *_p_values(differences)])
    return with_later_columns_last(pd.DataFrame(rows, columns=_COLUMNS))


def _p_values(differences: np.ndarray) -> list[float | None]:
    """Without any spread, as with one seed, there is nothing to judge a difference by."""
    if np.ptp(differences) == 0:
        return [None, None]
    tests = [stats.ttest_1samp(differences, 0), stats.wilcoxon(differences)]
    return [float(f"{test.pvalue:.4g}") for test in tests]
