"""paper.tex: the measured scores alone, as a bare tabular to paste into a paper."""

from collections.abc import Mapping

from corregen.study.comparison import Block, Cell, Sheet
from corregen.study.tables import latex_escaped, latex_row


def paper_table(sheet: Sheet, display_names: Mapping[str, str]) -> str:
    width = len(sheet.scores)
    n_columns = 1 + width * len(sheet.datasets)
    names = (latex_escaped(display_names.get(name, name)) for name in sheet.datasets)
    lines = [
        r"% Needs \usepackage{booktabs}. The best mean is bold, and the second is underlined.",
        *(f"% {' '.join(note.split())}" for note in sheet.notes),
        rf"\begin{{tabular}}{{l{'c' * (n_columns - 1)}}}",
        r"\toprule",
        latex_row(["", *(rf"\multicolumn{{{width}}}{{c}}{{{name}}}" for name in names)]),
        "".join(rf"\cmidrule(lr){{{first}-{first + width - 1}}}" for first in range(2, n_columns + 1, width)),
        latex_row(["Method", *[score.upper() for score in sheet.scores] * len(sheet.datasets)]),
    ]
    for block in sheet.blocks:
        lines += [r"\midrule", latex_row([rf"\multicolumn{{{n_columns}}}{{l}}{{\emph{{{_heading(block)}}}}}"])]
        columns = list(zip(*(row.cells for row in block.rows), strict=True))
        for row in block.rows:
            # The braces keep a name that starts with [ or * from being read as part of the line break before it.
            name = f"{{{latex_escaped(_display_name(row.method, display_names))}}}"
            lines.append(latex_row([name, *map(_ranked, row.cells, columns)]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _heading(block: Block) -> str:
    parts = [rf"MR = {100 * block.mismatch:g}\%"]
    if block.missing:
        parts.append(rf"missing = {100 * block.missing:g}\%")
    if block.corruption:
        parts += [rf"CR = {100 * block.corruption:g}\%", f"scored on the {block.scored_on} rows"]
    return ", ".join(parts)


def _display_name(method: str, display_names: Mapping[str, str]) -> str:
    base, _, swept = method.partition("(")
    name = display_names.get(base, base)
    return f"{name} ({swept}" if swept else name


def _ranked(cell: Cell, column: tuple[Cell, ...]) -> str:
    """The cell in LaTeX: bold if best in its column, underlined if second. Means that print the same are tied."""
    if not cell.mean:
        return "--"
    means = [float(other.mean) for other in column if other.mean]
    n_better = sum(mean > float(cell.mean) for mean in means)
    text = cell.mean.replace("-", "$-$")
    if len(means) > 1 and n_better < 2:
        text = rf"\textbf{{{text}}}" if n_better == 0 else rf"\underline{{{text}}}"
    return rf"{text}{{\scriptsize\,$\pm$\,{cell.spread}}}" if cell.spread else text
