"""The page's section on tags: images from all along each tag's ranking, by which a cut-off is chosen."""

from typing import Any

import numpy as np

from corregen.checks.quality import tags
from corregen.report.findings import Findings

# Half are spread evenly. The others crowd towards the top, where the cut-off for a rare thing lies.
_EXAMPLES = 120


def tag_rankings(findings: Findings) -> list[dict[str, Any]]:
    """For each tag: some `rows` from the best fit down, their `scores`, and the `counts` of rows that score as much."""
    rankings = []
    for name, prompt in tags.prompts_in(findings.learnt).items():
        scores = findings.table[f"{name}_score"][findings.table["cluster"].notna()].dropna()
        scores = scores.sort_values(ascending=False, kind="stable")
        if scores.empty:
            continue
        ranks = np.r_[np.geomspace(1, len(scores), _EXAMPLES // 2), np.linspace(1, len(scores), _EXAMPLES // 2)]
        examples = scores.iloc[np.unique(ranks.round().astype(int)) - 1]
        counts = np.searchsorted(-scores.to_numpy(), -examples.to_numpy(), side="right")
        rankings.append(
            {
                "name": name,
                "prompt": prompt,
                "rows": examples.index.tolist(),
                "scores": examples.tolist(),
                "counts": counts.tolist(),
                "total": len(scores),
            }
        )
    return rankings
