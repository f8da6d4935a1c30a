"""Lets a target follow --resources or --config, as in `snakemake --resources gpu=2 results/food101/`.

Those options swallow every later word, and Snakemake then rejects the ones without "=". It imports report plug-ins
before it parses, so this one moves such words to where targets go. A line that Snakemake accepts has none.
"""

import sys
from pathlib import Path

from snakemake.report.html_reporter import Reporter, ReportSettings

__all__ = ["ReportSettings", "Reporter"]  # a plug-in must have these

_GREEDY = ("--resources", "--res", "--config", "-C")


def _free_targets(words: list[str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    kept: list[str] = []
    targets: list[str] = []
    option = ""
    for word in words[:end]:
        option = word if word.startswith("-") else option
        swallowed = option in _GREEDY and word != option and kept[-1] != option and "=" not in word
        (targets if swallowed else kept).append(word)
    return [*targets, *kept] if end == len(words) else [*kept, "--", *targets, *words[end + 1 :]]


if sys.argv and Path(sys.argv[0].removesuffix("__main__.py")).name == "snakemake":
    sys.argv[1:] = _free_targets(sys.argv[1:])
