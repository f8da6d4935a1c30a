"""Put the reason for a flagged pair into words. All code before this step passes only the reason's code."""

from collections.abc import Sequence

Reason = list[str | int]
"""A sentence in parts. A number stands for that cluster, whose name may change."""


def reason(code: str, view_names: Sequence[str], clusters: Sequence[int]) -> Reason:
    """`view_names` are what to call the anchor and the other view, and `clusters` are their nearest clusters."""
    anchor, other = view_names
    anchor_cluster, other_cluster = clusters
    reasons: dict[str, Reason] = {
        "blank_anchor": [f"{anchor} is blank: its vector is all zeros"],
        "blank_partner": [f"{other} is blank: its vector is all zeros"],
        "stray_anchor": [f"{anchor} fits no cluster"],
        "stray_partner": [f"{other} fits no cluster"],
        "stray_pair": ["neither view fits a cluster"],
        "poor_match": ["both views are nearest to ", anchor_cluster, ", but they match poorly"],
        "other_cluster": [
            f"the partner belongs to another cluster: {anchor} fits ",
            anchor_cluster,
            f", and {other} fits ",
            other_cluster,
        ],
    }
    return reasons[code]


def sentence(parts: Reason, names: Sequence[str] = ()) -> str:
    """Join the parts. `names` are the clusters' names, by number."""

    def cluster(number: int) -> str:
        return f'"{names[number]}" (cluster {number})' if names and names[number] else f"cluster {number}"

    return "".join(part if isinstance(part, str) else cluster(part) for part in parts)
