"""What a figure is drawn on: a page of a paper's column width, or of its text width."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLUMN_WIDTH = 3.25
TEXT_WIDTH = 6.75
"""In inches, as in the two-column templates of ICML and CVPR."""
# So that few places of the grid stay empty.
_COLUMNS_BY_COUNT = {1: 1, 2: 2, 3: 2, 4: 2, 5: 3, 6: 3, 9: 3}
_MOST_COLUMNS = 4

# Names stay text, and fonts are embedded in the form that publishers accept.
STYLE: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.columnspacing": 1.2,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart. The markers do the same in grey print.
_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
_MARKERS = "os^DvPX*<>h"
_DASHES = ("-", "--", "-.", ":")
_CHARACTERS_PER_INCH = 18
_CHARACTERS_PER_TITLE_INCH = 16
_LINE_HEIGHT = 0.125


class NothingToDraw(Exception):
    """Its message is shown in place of the figure, so that an experiment runs on any data set."""


class Drawn(NamedTuple):
    numbers: pd.DataFrame
    caption: str
    """Says which seeds and which rows were drawn."""


def line_style(index: int) -> dict[str, str]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index // len(_COLOURS) % len(_DASHES)],
    }


def panels(
    page: Figure, count: int, columns: int | None = None, is_wide: bool = False, aspect: float = 0.95
) -> list[Axes]:
    """Axes in reading order. Up to two side by side fit a column, unless each `is_wide`."""
    if columns is None:
        columns = _COLUMNS_BY_COUNT.get(count, _MOST_COLUMNS)
    rows = math.ceil(count / columns)
    width = COLUMN_WIDTH if columns <= (1 if is_wide else 2) else TEXT_WIDTH
    page.set_size_inches(width, rows * min(aspect * width / columns, 2) + 0.2)
    grid = list(page.subplots(rows, columns, squeeze=False).flat)
    for unused in grid[count:]:
        unused.remove()
    return grid[:count]


def set_title(axes: Axes, title: str) -> None:
    """A title that is wider than its panel is broken at its commas, and then between words."""
    n_columns = axes.get_gridspec().ncols  # type: ignore[union-attr]
    width = (axes.figure.bbox.width / axes.figure.dpi - 0.5) / n_columns
    room = int(_CHARACTERS_PER_TITLE_INCH * width)
    lines: list[str] = []
    for part in title.split(", "):
        if lines and len(f"{lines[-1]}, {part}") <= room:
            lines[-1] += f", {part}"
        else:
            lines += textwrap.wrap(part, room, break_on_hyphens=False)
    axes.set_title("\n".join(lines))


def legend(page: Figure) -> None:
    """Add one legend for the whole page, above the panels."""
    entries = {name: line for axes in page.axes for line, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    room = int(_CHARACTERS_PER_INCH * page.get_figwidth())
    names = [textwrap.fill(name.strip(), room - 8) for name in entries]
    most_columns = max(room // (max(map(len, names)) + 7), 1)
    n_lines = math.ceil(len(names) / most_columns)
    page.set_figheight(page.get_figheight() + 1.2 * _LINE_HEIGHT * (n_lines + "".join(names).count("\n")))
    page.legend(
        entries.values(), names, loc="outside upper center", ncols=math.ceil(len(names) / n_lines), frameon=False
    )


def add_caption(page: Figure, text: str) -> None:
    wrapped = textwrap.fill(text, int(1.15 * _CHARACTERS_PER_INCH * page.get_figwidth()))
    page.set_figheight(page.get_figheight() + 0.8 * _LINE_HEIGHT * (wrapped.count("\n") + 1))
    page.supxlabel(wrapped, x=0.01, ha="left", fontsize=6, color="#444444")


def seeds_caption(seeds: Sequence[int], spread: str = "") -> str:
    """`spread` names the marks that show the standard deviation, if the figure has any."""
    distinct = list(dict.fromkeys(seeds))
    if len(distinct) == 1:
        return f"Seed {distinct[0]} only."
    listed = ", ".join(map(str, distinct))
    return f"Mean over seeds {listed}; {spread} one standard deviation." if spread else f"Seeds {listed}, pooled."


def rows_caption(n_drawn: int, n_rows: int) -> str:
    count = f"all {n_rows:,}" if n_drawn == n_rows else f"{n_drawn:,} of the {n_rows:,}"
    return f"{count} training rows, as observed"
