"""paper.tex: the measured scores alone, as a bare tabular to paste into a paper."""

from collections.abc import Mapping

from corregen.study.comparison import Block, Cell, Sheet
from corregen.study.tables import latex_escaped


def paper_table(sheet: Sheet, display_names: Mapping[str, str]) -> str:
    width, n_columns = len(sheet.scores), 1 + len(sheet.scores) * len(sheet.datasets)
    names = (latex_escaped(display_names.get(name, name)) for name in sheet.datasets)
    lines = [
        r"% Needs \usepackage{booktabs}. The best mean is bold, and the second is underlined.",
        *(f"% {' '.join(note.split())}" for note in sheet.notes),
        rf"\begin{{tabular}}{{l{'c' * (n_columns - 1)}}}",
        r"\toprule",
        _line(["", *(rf"\multicolumn{{{width}}}{{c}}{{{name}}}" for name in names)]),
        "".join(rf"\cmidrule(lr){{{first}-{first + width - 1}}}" for first in range(2, n_columns + 1, width)),
        _line(["Method", *[score.upper() for score in sheet.scores] * len(sheet.datasets)]),
    ]
    for block in sheet.blocks:
        lines += [r"\midrule", _line([rf"\multicolumn{{{n_columns}}}{{l}}{{\emph{{{_heading(block)}}}}}"])]
        columns = list(zip(*(row.cells for row in block.rows), strict=True))
        for row in block.rows:
            # The braces keep a name that starts with [ or * from being read as part of the line break before it.
            name = f"{{{latex_escaped(_display_name(row.method, display_names))}}}"
            lines.append(_line([name, *map(_ranked, row.cells, columns)]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _heading(block: Block) -> str:
    mismatch = rf"MR = {100 * block.mismatch:g}\%" + (
        rf", missing = {100 * block.missing:g}\%" if block.missing else ""
    )
    if not block.corruption:
        return mismatch
    return rf"{mismatch}, CR = {100 * block.corruption:g}\%, scored on the {block.scored_on} rows"


def _display_name(method: str, display_names: Mapping[str, str]) -> str:
    base, _, swept = method.partition("(")
    name = display_names.get(base, base)
    return f"{name} ({swept}" if swept else name


def _ranked(cell: Cell, column: tuple[Cell, ...]) -> str:
    """Means that print the same rank the same."""
    if not cell.mean:
        return "--"
    means = [float(other.mean) for other in column if other.mean]
    better = sum(mean > float(cell.mean) for mean in means)
    text = cell.mean.replace("-", "$-$")
    if len(means) > 1 and better < 2:
        text = rf"\textbf{{{text}}}" if better == 0 else rf"\underline{{{text}}}"
    return rf"{text}{{\scriptsize\,$\pm$\,{cell.spread}}}" if cell.spread else text
