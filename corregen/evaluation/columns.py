"""The columns of metrics.csv. New ones go after the old, since programs may read them by position."""

RUN = ["views", "method", "mismatch", "corruption", "missing", "noise_kind", "seed", "scored_on"]
"""These say which run a line belongs to, and on which rows it was scored."""
COST = ["seconds", "cpu_seconds", "peak_mb", "parameters"]

METRICS_COLUMNS = [
    *("views", "method", "mismatch", "corruption", "seed", "scored_on"),
    *("acc", "nmi", "ari", "car", "seconds", "alignment", "missing", "noise_kind"),
    *("auroc", "estimated_mismatch", "r1", "r5", "r10", "rsum"),
    *("cpu_seconds", "peak_mb", "parameters"),
]
"""The columns of the user's metrics follow these."""
