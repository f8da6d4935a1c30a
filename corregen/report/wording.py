"""What a run says, in plain words. The terminal, run.json and the page all take it from here."""

from collections.abc import Sequence

import pandas as pd

from corregen.checks.pairs import Rate

ISSUE_REASONS = {
    "no_text": "the row has no text",
    "no_image": "the row has no picture",
    "blank": "the picture is blank",
    "shared_picture": "the picture is a placeholder: it recurs with many unrelated texts",
    "notice": "the picture is a placeholder: it recurs with the same stock text",
    "shared_text": "the text is boilerplate: it recurs with many unrelated pictures",
    "file_name": "the text is a file name or an address",
    "stock_phrase": "the text is a stock phrase that does not describe the picture",
    "duplicate": "the same pair is in the data again",
    "near_duplicate": "the same pair is in the data again, with the picture resized or re-encoded",
    "leak": "the picture is in a set that this one must not share pictures with",
    "maybe_leak": "the picture is very like one in a set that this one must not share pictures with",
    "split_leak": "the image is in the test or validation split too",
    "maybe_split_leak": "the image is very like one in the test or validation split",
    "not_compared": "the image could not be compared with a set that this one must not share images with",
    "label_conflict": "another row gives the same image another label",
    "fitted_duplicate": "the same pair is among the fitted rows",
    "fitted_near_duplicate": "the same pair is among the fitted rows, with the picture resized or re-encoded",
    "fitted_picture": "the picture is among the fitted rows",
    "across_splits": "the picture is in another split too",
    "same_picture": "another row shows the same picture",
    "maybe_same_picture": "another row has the same text and a near vector, but the pictures could not be compared",
    "worded_file_name": "the text is a file name or an address, but it has words that may describe the picture",
    "suited_text": "the text recurs with many unrelated pictures, but it suits this one",
    "suited_picture": "the picture recurs with many unrelated texts, but it suits this one",
    "tiny": "the picture is far smaller than the others",
    "off_topic": "the pair is far from every cluster",
}
_CAUSES = {
    "wrong_pair": "flagged as a wrong pair",
    "dropped": "dropped by a decision",
    "wrong": "called wrong by a decision",
    "unreadable": "could not be read",
    "unsampled": "not in the sample",
}
_IN_A_SHARED_SPACE = (
    "The rate counts pairs whose sides are unrelated, or fit each other clearly worse than the other pairs do. "
    "It cannot see a partner that fits about as well as the true one would, such as a caption with a wrong name, "
    "date or place, so look at the lowest-ranked pairs too."
)
_IN_SEPARATE_SPACES = (
    "The rate counts pairs whose sides are unrelated. It cannot see most wrong partners that are on the same topic as "
    "the true one, so look at the lowest-ranked pairs too."
)
_OF_ANOTHER_METHOD = "The rate is one less the mean trust that the method gave. It has not been checked."


def left_out(table: pd.DataFrame) -> list[str]:
    """The policy's causes with their counts, commonest first."""
    return [f"{count:,} {cause_name(str(cause))}" for cause, count in table["cause"].value_counts().items()]


def cause_name(cause: str) -> str:
    return _CAUSES.get(cause, cause)


def splits_not_compared(n_unreadable: int, n_unsampled: int) -> list[str]:
    """The counts are of the evaluation rows that could not be read, and of all the rows outside the sample."""
    lines = []
    if n_unreadable:
        lines.append(f"{n_unreadable:,} test or validation rows cannot be read, so their leaks may be missed.")
    if n_unsampled:
        lines.append(f"Leaks between the splits were sought only in the sample, and not in {n_unsampled:,} other rows.")
    return lines


def wrong_value(column: str, suggested: object) -> str:
    return f"its {column} does not fit the pair" + (f"; '{suggested}' would" if isinstance(suggested, str) else "")


def wrong_word(word: str, suggested: object) -> str:
    return f"the word '{word}' does not fit the picture" + (
        f"; '{suggested}' would" if isinstance(suggested, str) else ""
    )


def side_names(views: Sequence[str], kinds: Sequence[str | None]) -> list[str]:
    """What to call each side of a pair: "the image" and "the text" where that tells them apart."""
    if not any(kinds):
        return [f"view {view}" for view in views]
    if all(kinds) and len(set(kinds)) == len(kinds):
        return [f"the {kind}" for kind in kinds]
    return [f"the {view} view" for view in views]


def how_chosen(count: int, estimates: Sequence[int] | None) -> str | None:
    """From what `choose_cluster_count` returned. None is for a number that was given."""
    if not estimates:
        return None if estimates is None else f"K = {count}, since the distinct rows are too few to choose by."
    return (
        "K = {} is the middle of three estimates from 2 to {}: {} by the modularity of the neighbour graph, "
        "{} by its surprise, and {} by how well the views agree."
    ).format(count, *estimates)


def verdict(rate: Rate, method: str, has_pairs: bool, threshold: float, flag_worst: float | None) -> dict[str, str]:
    """A `headline`; the `meaning` of the rate, or why there is none; and how the `flagging` was done."""
    if not rate.judges_pairs:
        headline = f"{method} does not judge pairs, so no mismatch rate is estimated."
        return {"headline": headline, "meaning": "", "flagging": ""}
    if flag_worst is not None:
        flagging = f"The lowest-ranked {100 * flag_worst:g}% of the pairs are flagged as asked, whatever their trust."
    elif rate.estimate is not None:
        flagging = f"A pair is flagged when its trust is below {threshold:g}."
    else:
        flagging = "No pair is flagged as wrong. To flag the lowest-ranked tenth, use --flag-worst 0.1." * has_pairs
    if not has_pairs:
        headline = "There are no pairs that could be wrong: every view was made from the same picture or text."
        meaning = "Trust only ranks the rows by how well their views agree."
    elif rate.estimate is None:
        headline = "These views say little about each other, so the share of wrong pairs is unknown."
        meaning = (
            "This is no all-clear: the views may be too weak, the rows too few, or nearly all the pairs wrong. "
            "Trust still ranks the pairs, but it is not a probability."
        )
    else:
        share = "Under 1%" if rate.estimate < 0.01 else f"About {rate.estimate:.0%}"
        between = " (probably between {:.0%} and {:.0%})".format(*rate.interval) if rate.interval else ""
        headline = f"{share} of the pairs look wrong{between}."
        meaning = (
            _OF_ANOTHER_METHOD if not between else _IN_A_SHARED_SPACE if rate.in_shared_space else _IN_SEPARATE_SPACES
        )
    return {"headline": headline, "meaning": meaning, "flagging": flagging}
