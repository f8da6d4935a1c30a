"""The kinds of junk and copies, and which rows have them."""

from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays

COPIES = ("duplicate", "near_duplicate")
JUNK = ("placeholder", "boilerplate", "blank")
"""These rows are flagged, and take no part in the fit. The other issues are only marked."""
ISSUES = (*COPIES, *JUNK, "tiny", "off_topic")

CAUSES = {
    "blank": ("blank", "the picture is blank"),
    "shared_picture": ("placeholder", "the picture is a placeholder: it recurs with many unrelated texts"),
    "notice": ("placeholder", "the picture is a placeholder: it recurs with the same stock text"),
    "shared_text": ("boilerplate", "the text is boilerplate: it recurs with many unrelated pictures"),
    "file_name": ("boilerplate", "the text is a file name or an address"),
    "stock_phrase": ("boilerplate", "the text is a stock phrase that does not describe the picture"),
    "duplicate": ("duplicate", "the same pair is in the data again"),
    "near_duplicate": ("near_duplicate", "the same pair is in the data again, with the picture resized or re-encoded"),
    "tiny": ("tiny", "the picture is far smaller than the others"),
    "off_topic": ("off_topic", "the pair is far from every cluster"),
}
"""For each thing that can be found in a row, its issue and its reason. A row's first cause gives its reason."""


@dataclass(frozen=True)
class Issues:
    causes: Arrays
    """For each of `CAUSES` that was looked for, whether each row has it."""
    duplicate_of: np.ndarray
    """The row of the best copy, or -1."""

    @classmethod
    def none(cls, n_rows: int) -> "Issues":
        return cls({}, np.full(n_rows, -1))

    def having(self, *issues: str) -> np.ndarray:
        """Whether each row has any of `issues`."""
        found = np.zeros(len(self.duplicate_of), bool)
        for cause, rows in self.causes.items():
            if CAUSES[cause][0] in issues:
                found |= rows
        return found

    @property
    def junk(self) -> np.ndarray:
        return self.having(*JUNK)

    def of(self, row: int) -> list[str]:
        """The row's issues, gravest first."""
        return list(dict.fromkeys(CAUSES[cause][0] for cause in self._causes_of(row)))

    def reason(self, row: int) -> str:
        return CAUSES[self._causes_of(row)[0]][1]

    def column(self) -> list[str]:
        """Each row's issues, joined by semicolons."""
        cells = [""] * len(self.duplicate_of)
        for row in np.flatnonzero(self.having(*ISSUES)).tolist():
            cells[row] = ";".join(self.of(row))
        return cells

    def plus(self, **causes: np.ndarray) -> "Issues":
        merged = {cause: rows | self.causes.get(cause, False) for cause, rows in causes.items()}
        return Issues(self.causes | merged, self.duplicate_of)

    def arrays(self) -> Arrays:
        return self.causes | {"duplicate_of": self.duplicate_of}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Issues":
        return cls({cause: arrays[cause] for cause in CAUSES if cause in arrays}, arrays["duplicate_of"])

    def _causes_of(self, row: int) -> list[str]:
        return [cause for cause in CAUSES if cause in self.causes and self.causes[cause][row]]
