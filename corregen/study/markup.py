"""Write the tables of scores: the comparison with the published ones, the one for a paper, and the tests."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from corregen.io.storage import write_text
from corregen.io.table_files import write_csv
from corregen.study.comparison import Block, Cell, Sheet, arrange, compare
from corregen.study.paper import paper_table
from corregen.study.significance import paired_tests
from corregen.study.tables import latex_escaped


def write_tables(
    folder: Path, metrics: Mapping[str, pd.DataFrame], options: Mapping[str, Any], notes: Sequence[str]
) -> None:
    """`options` are the config's `published` and `compare_to`, and the `display_names` of methods and data sets."""
    table = compare(metrics, options["published"])
    sheet = arrange(table, notes)
    write_csv(folder / "table.csv", table)
    write_text(folder / "table.md", markdown(sheet))
    write_text(folder / "table.tex", latex(sheet))
    write_text(folder / "paper.tex", paper_table(arrange(compare(metrics, []), notes), options["display_names"]))
    write_csv(folder / "significance.csv", paired_tests(metrics, options["compare_to"]))


def markdown(sheet: Sheet) -> str:
    several = len(sheet.datasets) > 1
    titles = [
        f"{name} {score.upper()}" if several else score.upper() for name in sheet.datasets for score in sheet.scores
    ]
    lines = [
        [*_leading(sheet), *map(_markdown_escaped, titles)],
        ["---"] * len(_leading(sheet)) + ["--:"] * len(titles),
    ]
    lines += [
        line for block in sheet.blocks for line in _lines(block, sheet.has_gaps, _markdown_escaped, _markdown_cell)
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return (f"{table}\n" if sheet.blocks else "") + "".join(f"- {_markdown_escaped(note)}\n" for note in sheet.notes)


def latex(sheet: Sheet) -> str:
    width, n_cells = len(sheet.scores), len(sheet.scores) * len(sheet.datasets)
    names = [rf"\multicolumn{{{width}}}{{c}}{{{latex_escaped(name)}}}" for name in sheet.datasets]
    titles = [*_leading(sheet), *[score.upper() for score in sheet.scores] * len(sheet.datasets)]
    lines = [
        r"% Needs \usepackage{booktabs,longtable}, and for several data sets a landscape page",
        r"\begingroup\setlength{\tabcolsep}{2pt}" + (r"\tiny" if len(sheet.datasets) > 3 else r"\scriptsize"),
        rf"\begin{{longtable}}{{{'l' * len(_leading(sheet))}{'r' * n_cells}}}",
        r"\toprule",
        *(" & ".join(line) + r" \\" for line in ([""] * len(_leading(sheet)) + names, titles)),
        r"\endhead",
    ]
    for block in sheet.blocks:
        lines += [
            r"\midrule",
            *(" & ".join(line) + r" \\" for line in _lines(block, sheet.has_gaps, latex_escaped, _latex_cell)),
        ]
    lines += [r"\bottomrule", r"\end{longtable}", *(rf"\par\noindent {latex_escaped(note)}" for note in sheet.notes)]
    return "\n".join([*lines, r"\par\endgroup", ""])


def _leading(sheet: Sheet) -> list[str]:
    return ["MR", "CR", *["Missing"] * sheet.has_gaps, "Method", "Source"]


def _lines(
    block: Block, has_gaps: bool, escaped: Callable[[str], str], cell: Callable[[Cell, bool], str]
) -> Iterator[list[str]]:
    for row in block.rows:
        source = f"{row.source}, {block.scored_on} rows" if block.corruption else row.source
        cells = [cell(own, row.is_published) if own.mean else "" for own in row.cells]
        levels = (block.mismatch, block.corruption, *[block.missing] * has_gaps)
        yield [*(f"{level:g}" for level in levels), escaped(row.method), escaped(source), *cells]


def _markdown_cell(cell: Cell, is_published: bool) -> str:
    text = f"*{cell.mean}*" if is_published else f"**{cell.mean}**" if cell.is_best else cell.mean
    if cell.spread:
        text += f" ± {cell.spread}"
    return f"{text} †" if cell.is_tied else text


def _latex_cell(cell: Cell, is_published: bool) -> str:
    text = rf"\textit{{{cell.mean}}}" if is_published else rf"\textbf{{{cell.mean}}}" if cell.is_best else cell.mean
    if cell.spread:
        text += rf"\,$\pm$\,{cell.spread}"
    return rf"{text}$^\dagger$" if cell.is_tied else text


def _markdown_escaped(text: str) -> str:
    """An underscore inside a word is no markup, and is left to read well as plain text."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
