"""The base class of the checks."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from corregen.arrays import Arrays

if TYPE_CHECKING:
    from corregen.checks.evidence.shared import CheckEvidence

Share = Annotated[float, Field(ge=0, le=1)]


class Reason(NamedTuple):
    """What a reason code means."""

    issue: str
    sentence: str
    rank: int = 0
    """Of a row's codes for one issue, that of the lowest rank is shown."""


class Verdict(NamedTuple):
    scores: ArrayLike
    """One for each row. It grows with the suspicion."""
    flags: Mapping[str, ArrayLike]
    """By reason code, whether each row has it. A row gets its first."""
    details: pd.DataFrame | None = None
    """Further columns, for later steps."""


class Check(BaseModel):
    """A check gives each row a score, and flags some rows with a reason code. It drops none.

    Declare each threshold as a field with a default, and the config can change it. See docs/new-checks.md.

    Parameters
    ----------
    name : str
        Its name in the catalogue, which is also that of its issue and its columns.

    Examples
    --------
    >>> import corregen
    >>> class Shouting(corregen.Check):
    ...     reasons = {"shouting": "the caption is written in capitals"}
    ...     max_share: float = 0.7
    ...
    ...     def judge(self, rows, learnt):
    ...         scores = rows.captions.str.count("[A-Z]") / rows.captions.str.len()
    ...         return scores, {"shouting": scores > self.max_share}
    >>> Shouting(name="shouting", max_share=0.9).max_share
    0.9
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = ""
    reasons: ClassVar[Mapping[str, str | Reason]] = {}
    """By reason code, the sentence that explains it. The issue is the check's name, unless a `Reason` gives another."""

    def learn(self, rows: "CheckEvidence") -> Arrays:
        """What `judge` must know of the fitted rows. The model stores it, so that `predict` judges new rows alike."""
        return {}

    @abstractmethod
    def judge(self, rows: "CheckEvidence", learnt: Arrays) -> Verdict | tuple[ArrayLike, Mapping[str, ArrayLike]]:
        """The rows' scores, and for each reason code which rows have it."""

    @property
    def column_prefix(self) -> str:
        """Of its `_score` and `_code` columns."""
        return self.name

    @property
    def array_prefix(self) -> str:
        """Of the arrays that it has learnt, in a model's file."""
        return f"{self.name}/"

    def reasons_by_code(self) -> dict[str, Reason]:
        return {
            code: reason if isinstance(reason, Reason) else Reason(self.name, reason)
            for code, reason in self.reasons.items()
        }


def columns(name: str, index: pd.Index, scores: ArrayLike, flags: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """A check's score and code. `flags` says by code which rows have it, and a row gets its first."""
    numbers = np.full(len(index), -1)
    for number, is_flagged in reversed(list(enumerate(flags.values()))):
        numbers[np.asarray(is_flagged, bool)] = number
    codes = pd.Categorical.from_codes(numbers, pd.Index(list(flags), dtype="str"))
    return pd.DataFrame({f"{name}_score": np.asarray(scores, np.float32), f"{name}_code": codes}, index)
