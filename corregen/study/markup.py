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
from corregen.study.tables import latex_escaped, latex_row


def write_tables(
    folder: Path, metrics: Mapping[str, pd.DataFrame], options: Mapping[str, Any], notes: Sequence[str]
) -> None:
    """`options` are the config's `published` and `compare_to`, and the `display_names` of methods and data sets."""
    table = compare(metrics, options["published"])
    sheet = arrange(table, notes)
    write_csv(folder / "table.csv", table)
    write_text(folder / "table.md", markdown(sheet))
    write_text(folder / "table.tex", latex(sheet))
    measured_only = arrange(compare(metrics, sources=[]), notes)
    write_text(folder / "paper.tex", paper_table(measured_only, options["display_names"]))
    write_csv(folder / "significance.csv", paired_tests(metrics, options["compare_to"]))


def markdown(sheet: Sheet) -> str:
    notes = "".join(f"- {_markdown_escaped(note)}\n" for note in sheet.notes)
    if not sheet.blocks:
        return notes
    prefixes = [f"{name} " for name in sheet.datasets] if len(sheet.datasets) > 1 else [""]
    score_titles = [_markdown_escaped(prefix + score.upper()) for prefix in prefixes for score in sheet.scores]
    key_titles = _key_titles(sheet)
    alignments = ["---"] * len(key_titles) + ["--:"] * len(score_titles)
    rows = [key_titles + score_titles, alignments]
    for block in sheet.blocks:
        rows += _rows(block, sheet.has_gaps, _markdown_escaped, _markdown_cell)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{table}\n{notes}"


def latex(sheet: Sheet) -> str:
    key_titles = _key_titles(sheet)
    score_titles = [score.upper() for score in sheet.scores] * len(sheet.datasets)
    dataset_titles = [rf"\multicolumn{{{len(sheet.scores)}}}{{c}}{{{latex_escaped(name)}}}" for name in sheet.datasets]
    font_size = r"\tiny" if len(sheet.datasets) > 3 else r"\scriptsize"
    lines = [
        r"% Needs \usepackage{booktabs,longtable}, and for several data sets a landscape page",
        r"\begingroup\setlength{\tabcolsep}{2pt}" + font_size,
        rf"\begin{{longtable}}{{{'l' * len(key_titles)}{'r' * len(score_titles)}}}",
        r"\toprule",
        latex_row([""] * len(key_titles) + dataset_titles),
        latex_row(key_titles + score_titles),
        r"\endhead",
    ]
    for block in sheet.blocks:
        lines.append(r"\midrule")
        lines += map(latex_row, _rows(block, sheet.has_gaps, latex_escaped, _latex_cell))
    lines += [r"\bottomrule", r"\end{longtable}"]
    lines += [rf"\par\noindent {latex_escaped(note)}" for note in sheet.notes]
    return "\n".join([*lines, r"\par\endgroup", ""])


def _key_titles(sheet: Sheet) -> list[str]:
    """The titles of the columns before the scores."""
    noises = ["MR", "CR", "Missing"] if sheet.has_gaps else ["MR", "CR"]
    return [*noises, "Method", "Source"]


def _rows(
    block: Block, has_gaps: bool, escape: Callable[[str], str], format_cell: Callable[[Cell, bool], str]
) -> Iterator[list[str]]:
    levels = [f"{block.mismatch:g}", f"{block.corruption:g}"]
    if has_gaps:
        levels.append(f"{block.missing:g}")
    for row in block.rows:
        source = f"{row.source}, {block.scored_on} rows" if block.corruption else row.source
        cells = [format_cell(cell, row.is_published) if cell.mean else "" for cell in row.cells]
        yield [*levels, escape(row.method), escape(source), *cells]


def _markdown_cell(cell: Cell, is_published: bool) -> str:
    text = cell.mean
    if is_published:
        text = f"*{text}*"
    elif cell.is_best:
        text = f"**{text}**"
    if cell.spread:
        text += f" ± {cell.spread}"
    return f"{text} †" if cell.is_tied else text


def _latex_cell(cell: Cell, is_published: bool) -> str:
    text = cell.mean
    if is_published:
        text = rf"\textit{{{text}}}"
    elif cell.is_best:
        text = rf"\textbf{{{text}}}"
    if cell.spread:
        text += rf"\,$\pm$\,{cell.spread}"
    return rf"{text}$^\dagger$" if cell.is_tied else text


def _markdown_escaped(text: str) -> str:
    """An underscore inside a word is no markup, and is left to read well as plain text."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
