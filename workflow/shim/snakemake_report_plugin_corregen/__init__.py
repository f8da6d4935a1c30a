"""Lets a target follow --resources, --config or --configfile, as in `snakemake --resources gpu=2 results/food101/`.

Those options swallow every later word, and Snakemake then rejects the ones that are no setting or no file. It imports
report plug-ins before it parses, so this one moves such words to where targets go. A line that it accepts has none.
"""

import sys
from pathlib import Path

from snakemake.report.html_reporter import Reporter, ReportSettings

__all__ = ["ReportSettings", "Reporter"]  # a plug-in must have these


def _is_rejected(option: str, word: str) -> bool:
    if option in ("--configfile", "--configfiles"):
        return Path(word).suffix not in (".yaml", ".yml", ".json") and (Path(word).is_dir() or not Path(word).exists())
    return option in ("--resources", "--res", "--config", "-C") and "=" not in word


def _free_targets(words: list[str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    kept: list[str] = []
    targets: list[str] = []
    option = ""
    for word in words[:end]:
        option = word if word.startswith("-") else option
        swallowed = bool(option) and option not in (word, *kept[-1:]) and _is_rejected(option, word)
        (targets if swallowed else kept).append(word)
    return [*targets, *kept] if end == len(words) else [*kept, "--", *targets, *words[end + 1 :]]


if sys.argv and Path(sys.argv[0].removesuffix("__main__.py")).name == "snakemake":
    sys.argv[1:] = _free_targets(sys.argv[1:])
