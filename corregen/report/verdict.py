"""What a run says about wrong pairs, in plain words. The terminal, run.json and the report all take it from here."""

from typing import NamedTuple

from corregen.numeric.clustering import Clustering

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


class Verdict(NamedTuple):
    rate: float | None
    low: float | None
    high: float | None
    headline: str
    meaning: str
    """What the rate counts and cannot see, or why there is none."""
    flagging: str

    @property
    def reliable(self) -> bool:
        return self.rate is not None

    @classmethod
    def of(
        cls, clustering: Clustering, method: str, has_pairs: bool, threshold: float, flag_worst: float | None
    ) -> "Verdict":
        if clustering.trust is None:
            return cls(None, None, None, f"{method} does not judge pairs, so no mismatch rate is estimated.", "", "")
        rate = clustering.mismatch_rate if has_pairs else None
        if flag_worst is not None:
            flagging = (
                f"The lowest-ranked {100 * flag_worst:g}% of the pairs are flagged as asked, whatever their trust."
            )
        elif rate is not None:
            flagging = f"A pair is flagged when its trust is below {threshold:g}."
        elif has_pairs:
            flagging = "No pair is flagged as wrong. To flag the lowest-ranked tenth, use --flag-worst 0.1."
        else:
            flagging = ""
        if not has_pairs:
            headline = "There are no pairs that could be wrong: every view was made from the same picture or text."
            return cls(None, None, None, headline, "Trust only ranks the rows by how well their views agree.", flagging)
        if rate is None:
            headline = "These views say little about each other, so the share of wrong pairs is unknown."
            meaning = (
                "This is no all-clear: the views may be too weak, the rows too few, or nearly all the pairs wrong. "
                "Trust still ranks the pairs, but it is not a probability."
            )
            return cls(None, None, None, headline, meaning, flagging)
        headline = "Under 1% of the pairs look wrong" if rate < 0.01 else f"About {rate:.0%} of the pairs look wrong"
        if (interval := clustering.mismatch_interval) is None:
            return cls(rate, None, None, f"{headline}.", _OF_ANOTHER_METHOD, flagging)
        low, high = interval
        headline += f" (probably between {low:.0%} and {high:.0%})."
        meaning = _IN_SEPARATE_SPACES if clustering.similarity is None else _IN_A_SHARED_SPACE
        return cls(rate, low, high, headline, meaning, flagging)
