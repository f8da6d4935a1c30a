"""What a run says, in plain words. The terminal, run.json and the page all take it from here."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from corregen.checks.issues import Reasons, matters_of_taste, with_issue
from corregen.checks.pairs import Rate
from corregen.errors import Argument, Message
from extractors.errors import Part
from extractors.sources.file_kinds import stem_of

FITTED_REASONS = {
    "wrong": "the same pair is among the fitted rows, and was called wrong",
    "fix": "fixed: the same pair is among the fitted rows, and was given the text in fixed_text",
}
"""In the table of `predict`, by the action in the model's folder."""
_CAUSES = {
    "wrong_pair": "flagged as a wrong pair",
    "dropped": "dropped by a decision",
    "wrong": "called wrong by a decision",
    "unreadable": "could not be read",
    "unsampled": "not in the sample",
}
_IN_A_JOINT_SPACE = (
    "The rate counts pairs whose views are unrelated, or fit each other clearly worse than the other pairs do. "
    "It misses a wrong caption that fits about as well as the true one would, such as one with a wrong name, "
    "date or place, so look at the lowest-ranked pairs too."
)
_IN_SEPARATE_SPACES = (
    "The rate counts pairs whose views are unrelated. It misses most wrong pairs whose views are on the same topic, "
    "so look at the lowest-ranked pairs too."
)
_NONE_FLAGGED = "No pair is flagged as wrong."
_OF_ANOTHER_METHOD = "The rate is one minus the mean trust that the method gave. It has not been checked."


def left_out(table: pd.DataFrame) -> list[str]:
    """The policy's causes with their counts, commonest first."""
    return [f"{count:,} {cause_name(str(cause))}" for cause, count in table["cause"].value_counts().items()]


def cause_name(cause: str) -> str:
    return _CAUSES.get(cause, cause)


def marked_and_kept(table: pd.DataFrame, issues: Iterable[str], where: str | None) -> list[Part]:
    """The counts of the exported rows that a check of quality has marked, and the condition that leaves them out."""
    exported = table.loc[table["exported"], ["issues"]]
    counts = {issue: with_issue(exported, issue).sum() for issue in matters_of_taste(table, issues)}
    found = [issue for issue, count in counts.items() if count]
    if not found:
        return []
    condition = " and ".join(f"{issue}_code is null" for issue in found)
    quoted = f'"{condition}"' if where is None else shlex.quote(f"({where}) and {condition}")
    listed = ", ".join(f"{counts[issue]:,} {issue}" for issue in found)
    return [f"Marked, and exported: {listed}. To leave them out, give:", Message("  ", Argument("where"), f" {quoted}")]


def sentences_by_issue(reasons: Reasons) -> dict[str, str]:
    """What each issue means: the sentence of its first code."""
    sentences = {reason.issue: reason.sentence for reason in reversed(list(reasons.values()))}
    return {issue: sentence[:1].upper() + sentence[1:].removesuffix(".") for issue, sentence in sentences.items()}


def splits_not_compared(n_unreadable: int, n_unsampled: int) -> list[str]:
    """The counts are of the evaluation rows that could not be read, and of all the rows outside the sample."""
    lines = []
    if n_unreadable:
        lines.append(f"{n_unreadable:,} test or validation rows cannot be read, so their leaks may be missed.")
    if n_unsampled:
        lines.append(f"Leaks between the splits were sought only in the sample, and not in {n_unsampled:,} other rows.")
    return lines


def wrong_value(column: str, suggested: object) -> str:
    return f"its {column} looks wrong" + (f"; '{suggested}' fits better" if isinstance(suggested, str) else "")


def wrong_word(word: str, suggested: object) -> str:
    return _with_suggestion(f"the word '{word}' does not fit the image", suggested)


def _with_suggestion(sentence: str, suggested: object) -> str:
    """`suggested` is a table's cell, which may be null."""
    return f"{sentence}; '{suggested}' would" if isinstance(suggested, str) else sentence


def view_descriptions(views: Sequence[str], kinds: Sequence[str | None]) -> list[str]:
    """What to call each view of a pair: "the image" and "the text" where that tells them apart."""
    if not any(kinds):
        return [f"view {view}" for view in views]
    if all(kinds) and len(set(kinds)) == len(kinds):
        return [f"the {kind}" for kind in kinds]
    return [f"the {view} view" for view in views]


def how_chosen(count: int, estimates: Sequence[int] | None) -> str | None:
    """How K was chosen, from what `choose_cluster_count` returned. None if the user gave K."""
    if estimates is None:
        return None
    if not estimates:
        return f"K = {count}, since there are too few distinct rows to estimate it."
    largest_tried, *by_criterion = estimates
    low, middle, high = sorted(by_criterion)
    return (
        f"K = {count} was chosen from the data, as the median of three estimates ({low}, {middle} and {high}) "
        f"in the range 2 to {largest_tried}. It is a rough guide."
    )


def verdict(rate: Rate, method: str, has_pairs: bool, threshold: float, flag_worst: float | None) -> dict[str, str]:
    """A `headline`; the `meaning` of the rate, or why there is none; and how the `flagging` was done."""
    if not rate.judges_pairs:
        headline = f"{method} does not judge pairs, so no mismatch rate is estimated."
        return {"headline": headline, "meaning": "", "flagging": ""}
    headline, meaning = _on_the_rate(rate, has_pairs)
    flagging = _on_flagging(rate, has_pairs, threshold, flag_worst)
    return {"headline": headline, "meaning": meaning, "flagging": flagging}


def _on_the_rate(rate: Rate, has_pairs: bool) -> tuple[str, str]:
    if not has_pairs:
        return (
            "There are no pairs that could be wrong: every view was made from the same image or text.",
            "Trust only ranks the rows by how well their views agree.",
        )
    if rate.estimate is None:
        return (
            "These views say little about each other, so the share of wrong pairs is unknown.",
            "This is no all-clear: the views may be too weak, the rows too few, or nearly all the pairs wrong. "
            "Trust still ranks the pairs, but it is not a probability.",
        )
    share = "Under 1%" if rate.estimate < 0.01 else f"About {rate.estimate:.0%}"
    if not rate.interval:
        return f"{share} of the pairs look wrong.", _OF_ANOTHER_METHOD
    low, high = rate.interval
    meaning = _IN_A_JOINT_SPACE if rate.in_shared_space else _IN_SEPARATE_SPACES
    return f"{share} of the pairs look wrong (probably between {low:.0%} and {high:.0%}).", meaning


def _on_flagging(rate: Rate, has_pairs: bool, threshold: float, flag_worst: float | None) -> str:
    if flag_worst is not None:
        return f"The lowest-ranked {100 * flag_worst:g}% of the pairs are flagged as asked, whatever their trust."
    if rate.estimate is not None:
        return f"A pair is flagged when its trust is below {threshold:g}."
    return _NONE_FLAGGED if has_pairs else ""


def flagging_with_advice(summary: Mapping[str, Any]) -> Message:
    """The sentence of run.json and, where there was no threshold to go by, how to flag pairs anyway."""
    if summary["flagging"] and summary["mismatch_rate"] is None and summary.get("flag_worst") is None:
        return Message(_NONE_FLAGGED, " To flag the lowest-ranked tenth, use ", Argument("flag_worst"), " 0.1.")
    return Message(summary["flagging"])


def closing_lines(summary: Mapping[str, Any]) -> list[Part]:
    """What a finished run prints of its run.json."""
    lines: list[Part] = []
    issues = [f"{count:,} {issue}" for issue, count in summary["issues"].items() if count]
    if issues:
        lines.append(f"Issues found: {', '.join(issues)}.")
    if summary.get("n_pictures_across_splits"):
        lines.append(f"{summary['n_pictures_across_splits']:,} images are in more than one of the input's splits.")
    lines += summary.get("not_compared", [])
    lines += summary.get("not_judged", [])
    lines += [sentence for sentence in _rate_lines(summary) if sentence]
    lines.append(_cluster_count_line(summary))
    if "acc" in summary:
        scores = ", ".join(f"{name.upper()} {summary[name]:.1f}" for name in ("acc", "nmi", "ari"))
        lines.append(f"Against the labels: {scores}")
    return lines


def _rate_lines(summary: Mapping[str, Any]) -> list[Part]:
    """The report explains every rate. The terminal explains only one that is missing or has no interval."""
    rate = summary["mismatch_rate"]
    lines = [summary["headline"]]
    if summary.get("mismatch_rate_low") is None:
        lines.append(summary["meaning"])
    if rate is None or summary.get("flag_worst") is not None:
        lines.append(flagging_with_advice(summary))
    return lines


def _cluster_count_line(summary: Mapping[str, Any]) -> str:
    line = f"{summary['n_clusters']} clusters"
    if summary.get("n_empty_clusters"):
        return f"{line}; {summary['n_empty_clusters']} more stayed empty."
    return f"{line}." if summary["how_chosen"] else f"{line}, as asked."


def next_commands(folder: Path, source: Path) -> list[str]:
    """The export that they suggest has the input's own format."""
    if source.is_file():
        stem = stem_of(source)
        clean = f"{stem}-clean{source.name.removeprefix(stem)}"
    else:
        clean = f"{source.resolve().name}-clean"
    results = shlex.quote(str(folder))
    return [f"Next: corregen review {results}", f"Then: corregen export {results} --to {shlex.quote(clean)}"]
