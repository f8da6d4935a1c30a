"""What each cluster is about: its typical rows and its distinctive phrases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corregen.report.findings import Findings

MAX_CARDS = 200
_TYPICAL = 6
# How many rows are embedded to find the typical ones: in all, and at least for each cluster.
_SAMPLED_IN_ALL = 4000
_MIN_SAMPLED_EACH = 30


@dataclass(frozen=True)
class Card:
    cluster: int
    size: int
    flagged: int
    """The number of its rows that are flagged as wrong pairs."""
    junk: int
    typical: list[int]
    phrases: list[str]
    label: tuple[str, float] | None
    """The commonest label, and its share."""


def make_cards(findings: Findings, marks: pd.DataFrame) -> list[Card]:
    """The largest clusters, largest first. Flagged rows and duplicates stand for a cluster only if it has no others."""
    table = findings.table
    largest_first = sorted(table.groupby("cluster").indices.items(), key=lambda item: -len(item[1]))
    members = dict(largest_first[:MAX_CARDS])
    is_untypical = (table["flagged"] | table["duplicate_of"].notna()).to_numpy()
    random = np.random.default_rng(0)
    samples = []
    for rows in members.values():
        candidates = rows if is_untypical[rows].all() else rows[~is_untypical[rows]]
        samples.append(random.permutation(candidates)[: max(_MIN_SAMPLED_EACH, _SAMPLED_IN_ALL // len(members))])
    ends = np.cumsum([len(sample) for sample in samples])
    points_by_cluster = np.split(findings.points(np.concatenate(samples)), ends[:-1])

    is_junk = marks["junk"].to_numpy()
    is_wrong = marks["flagged"].to_numpy()
    labels = findings.rows.table["label"]
    return [
        Card(
            cluster=int(cluster),
            size=len(rows),
            flagged=int(is_wrong[rows].sum()),
            junk=int(is_junk[rows].sum()),
            typical=sample[np.argsort(-points @ points.mean(0))[:_TYPICAL]].tolist(),
            phrases=findings.cluster_phrases[cluster],
            label=next(iter(labels[rows].value_counts(normalize=True).items()), None),
        )
        for (cluster, rows), sample, points in zip(members.items(), samples, points_by_cluster, strict=True)
    ]
