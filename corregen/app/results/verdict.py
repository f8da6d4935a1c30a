"""What the run says about wrong pairs, in words."""

from typing import NamedTuple


class Verdict(NamedTuple):
    rate: float | None
    low: float | None
    high: float | None
    headline: str
    meaning: str
    flagging: str
