"""What each cluster is about: its typical rows and its distinctive phrases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corregen.report.findings import Findings

MAX_CARDS = 200
_TYPICAL = 6
# How many rows are embedded to find the typical ones: in all, and at least for each cluster.
_READ, _READ_EACH = 4000, 30


@dataclass(frozen=True)
class Card:
    cluster: int
    size: int
    flagged: int
    """As wrong pairs."""
    junk: int
    typical: list[int]
    phrases: list[str]
    label: tuple[str, float] | None
    """The commonest label, and its share."""


def make_cards(findings: Findings, marks: pd.DataFrame) -> list[Card]:
    """The largest clusters, largest first. Flagged rows and copies show a cluster only if it has no others."""
    table, random = findings.table, np.random.default_rng(0)
    is_junk, is_wrong, labels = marks["junk"].to_numpy(), marks["flagged"].to_numpy(), findings.rows.table["label"]
    members = dict(sorted(table.groupby("cluster").indices.items(), key=lambda own: -len(own[1]))[:MAX_CARDS])
    untypical = (table["flagged"] | table["duplicate_of"].notna()).to_numpy()
    trusted = (rows if untypical[rows].all() else rows[~untypical[rows]] for rows in members.values())
    drawn = [random.permutation(rows)[: max(_READ_EACH, _READ // len(members))] for rows in trusted]
    points = np.split(findings.points(np.concatenate(drawn)), np.cumsum([len(rows) for rows in drawn])[:-1])
    return [
        Card(
            cluster=int(cluster),
            size=len(rows),
            flagged=int(is_wrong[rows].sum()),
            junk=int(is_junk[rows].sum()),
            typical=some[np.argsort(-own @ own.mean(0))[:_TYPICAL]].tolist(),
            phrases=findings.cluster_phrases[cluster],
            label=next(iter(labels[rows].value_counts(normalize=True).items()), None),
        )
        for (cluster, rows), some, own in zip(members.items(), drawn, points, strict=True)
    ]
