"""Lets a target follow --resources, --config or --configfile, as in `snakemake --resources gpu=2 results/food101/`.

Those options swallow every later word, and Snakemake then rejects the ones that are no setting or no file. It imports
report plug-ins before it parses, so this one moves such words to where targets go. A line that it accepts has none.
The command lines of other workflows are left alone.
"""

import sys
from argparse import ArgumentError, ArgumentParser
from contextlib import suppress
from pathlib import Path

from snakemake.report.html_reporter import Reporter, ReportSettings

__all__ = ["ReportSettings", "Reporter"]  # a plug-in must have these

_USUAL_SNAKEFILES = ("Snakefile", "snakefile", "workflow/Snakefile", "workflow/snakefile")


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


def _runs_corregen(words: list[str]) -> bool:
    """Whether the Snakefile is ours, or imports ours."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--snakefile", "-s")
    with suppress(ArgumentError, OSError, StopIteration):
        named = parser.parse_known_args(words[: words.index("--")] if "--" in words else words)[0].snakefile
        snakefile = named or next(name for name in _USUAL_SNAKEFILES if Path(name).is_file())
        return b"corregen" in Path(snakefile).read_bytes().lower()
    return False


_is_snakemake = bool(sys.argv) and Path(sys.argv[0].removesuffix("__main__.py")).name == "snakemake"
if _is_snakemake and _runs_corregen(sys.argv[1:]):
    sys.argv[1:] = _free_targets(sys.argv[1:])
