"""significance.csv: whether each method differs from a baseline one, over the seeds that they share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from corregen.study.tables import NOISES, SCORES, with_missing_last

_LEVEL = [*NOISES, "scored_on"]
_COLUMNS = ["dataset", *_LEVEL, "method", "against", "score", "seeds", "mean_difference", "p_t_test", "p_wilcoxon"]


def paired_tests(metrics: Mapping[str, pd.DataFrame], against: str) -> pd.DataFrame:
    """A seed fixes the noise for every method, so two runs with one seed are a pair. The tests are two-sided."""
    rows = []
    for dataset, runs in metrics.items():
        baseline = runs[runs["method"] == against]
        pairs = runs[runs["method"] != against].merge(baseline, on=[*_LEVEL, "seed"], suffixes=("", "_against"))
        for cell, group in pairs.groupby([*_LEVEL, "method"], sort=False):
            for score in SCORES:
                differences = (group[score] - group[f"{score}_against"]).dropna().to_numpy(float).round(4)
                if len(differences):
                    mean = round(differences.mean(), 4)
                    rows.append([dataset, *cell, against, score, len(differences), mean, *_p_values(differences)])
    return with_missing_last(pd.DataFrame(rows, columns=_COLUMNS))


def _p_values(differences: np.ndarray) -> list[float | None]:
    """Without any spread, as with one seed, there is nothing to judge a difference by."""
    if np.ptp(differences) == 0:
        return [None, None]
    tests = [stats.ttest_1samp(differences, 0), stats.wilcoxon(differences)]
    return [float(f"{test.pvalue:.4g}") for test in tests]
