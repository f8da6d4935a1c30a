"""Why a pair is flagged, in words. Everything before this deals in the reasons' codes."""

from collections.abc import Sequence

Reason = list[str | int]
"""A sentence in parts. A number stands for that cluster, whose name may change."""


def reason(code: str, sides: Sequence[str], clusters: Sequence[int]) -> Reason:
    """`sides` are what to call the anchor and the partner, and `clusters` are the ones that they are nearest to."""
    (anchor, partner), (own, other) = sides, clusters
    reasons: dict[str, Reason] = {
        "blank_anchor": [f"{anchor} is blank: its vector is all zeros"],
        "blank_partner": [f"{partner} is blank: its vector is all zeros"],
        "stray_anchor": [f"{anchor} fits no cluster"],
        "stray_partner": [f"{partner} fits no cluster"],
        "stray_pair": ["neither side fits a cluster"],
        "poor_match": ["both sides are nearest to ", own, ", but they match poorly"],
        "other_cluster": [
            f"the partner belongs to another cluster: {anchor} fits ",
            own,
            f", and {partner} fits ",
            other,
        ],
    }
    return reasons[code]


def sentence(parts: Reason, names: Sequence[str] = ()) -> str:
    """`names` are those of the clusters, by number."""

    def cluster(number: int) -> str:
        return f'"{names[number]}" (cluster {number})' if names and names[number] else f"cluster {number}"

    return "".join(part if isinstance(part, str) else cluster(part) for part in parts)
