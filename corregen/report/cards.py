"""What each cluster is about: its typical rows and its distinctive phrases."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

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
    label: str | None
    """The commonest label."""
    label_share: float


def make_cards(findings: Findings, flagged: np.ndarray) -> list[Card]:
    """The largest clusters, largest first. Flagged rows and copies show a cluster only if it has no others."""
    clusters, junk, random = findings.clustering.labels, findings.issues.junk, np.random.default_rng(0)
    sizes, untypical = np.bincount(clusters), flagged | (findings.issues.duplicate_of >= 0)
    largest = np.argsort(-sizes, kind="stable")[: min(MAX_CARDS, np.count_nonzero(sizes))].tolist()
    members = [np.flatnonzero(clusters == cluster) for cluster in largest]
    trusted = [rows if untypical[rows].all() else rows[~untypical[rows]] for rows in members]
    drawn = [random.permutation(rows)[: max(_READ_EACH, _READ // len(largest))] for rows in trusted]
    points = np.split(findings.points(np.concatenate(drawn)), np.cumsum([len(rows) for rows in drawn])[:-1])
    cards = []
    for place, (cluster, rows) in enumerate(zip(largest, members, strict=True)):
        labels = Counter(label for row in rows.tolist() if (label := findings.labels[row]) is not None)
        label, count = labels.most_common(1)[0] if labels else (None, 0)
        card = Card(
            cluster=cluster,
            size=len(rows),
            flagged=int((flagged[rows] & ~junk[rows]).sum()),
            junk=int(junk[rows].sum()),
            typical=drawn[place][np.argsort(-points[place] @ points[place].mean(0))[:_TYPICAL]].tolist(),
            phrases=findings.cluster_phrases[cluster],
            label=label,
            label_share=count / max(labels.total(), 1),
        )
        cards.append(card)
    return cards
