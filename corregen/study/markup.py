"""Write the tables of scores: the comparison with the published ones, those for a paper, and the tests."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from corregen.io.storage import write_text
from corregen.io.table_files import write_csv
from corregen.study.comparison import all_columns, compare
from corregen.study.latex import latex_escaped, latex_row
from corregen.study.paper import paper_tables
from corregen.study.sheet import Block, Cell, Sheet, arrange
from corregen.study.significance import paired_tests


def write_tables(
    folder: Path, metrics: Mapping[str, pd.DataFrame], options: Mapping[str, Any], notes: Sequence[str]
) -> None:
    """`options` are the config's `published` and `compare_to`, and the `display_names` of methods and data sets."""
    table = compare(metrics, options["published"])
    columns = all_columns(metrics)
    whole = arrange(table, columns, notes)
    by_topic = [arrange(table, list(group), []) for _, group in groupby(columns, lambda column: column.topic)]
    write_csv(folder / "table.csv", table)
    write_text(folder / "table.md", markdown([whole] if len(metrics) == 1 else by_topic, whole.notes))
    write_text(folder / "table.tex", latex(by_topic, whole.notes))
    for name, text in paper_tables(metrics, options["display_names"], notes).items():
        write_text(folder / name, text)
    write_csv(folder / "significance.csv", paired_tests(metrics, options["compare_to"]))


def markdown(sheets: Sequence[Sheet], notes: Sequence[str]) -> str:
    tables = [_markdown_table(sheet) for sheet in sheets if sheet.blocks]
    return "\n".join([*tables, "".join(f"- {_markdown_escaped(note)}\n" for note in notes)])


def latex(sheets: Sequence[Sheet], notes: Sequence[str]) -> str:
    font_size = r"\tiny" if len(sheets[0].datasets) > 3 else r"\scriptsize"
    lines = [
        r"% Needs \usepackage{booktabs,longtable}, and a landscape page for several data sets or kinds of noise",
        r"\begingroup\setlength{\tabcolsep}{2pt}" + font_size,
        *(line for sheet in sheets if sheet.blocks for line in _long_table(sheet)),
        *(rf"\par\noindent {latex_escaped(note)}" for note in notes),
        r"\par\endgroup",
    ]
    return "\n".join(lines) + "\n"


def _markdown_table(sheet: Sheet) -> str:
    prefixes = [f"{name} " for name in sheet.datasets] if len(sheet.datasets) > 1 else [""]
    score_titles = [_markdown_escaped(prefix + column.title) for prefix in prefixes for column in sheet.columns]
    key_titles = _key_titles(sheet)
    rows = [key_titles + score_titles, ["---"] * len(key_titles) + ["--:"] * len(score_titles)]
    for block in sheet.blocks:
        rows += _rows(block, sheet, _markdown_escaped, _markdown_cell)
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _long_table(sheet: Sheet) -> list[str]:
    key_titles = _key_titles(sheet)
    score_titles = [latex_escaped(column.title) for column in sheet.columns] * len(sheet.datasets)
    width = len(sheet.columns)
    dataset_titles = [rf"\multicolumn{{{width}}}{{c}}{{{latex_escaped(name)}}}" for name in sheet.datasets]
    lines = [
        rf"\begin{{longtable}}{{{'l' * len(key_titles)}{'r' * len(score_titles)}}}",
        r"\toprule",
        latex_row([""] * len(key_titles) + dataset_titles),
        latex_row(key_titles + score_titles),
        r"\endhead",
    ]
    for block in sheet.blocks:
        lines.append(r"\midrule")
        lines += map(latex_row, _rows(block, sheet, latex_escaped, _latex_cell))
    return [*lines, r"\bottomrule", r"\end{longtable}"]


def _key_titles(sheet: Sheet) -> list[str]:
    """The titles of the columns before the scores."""
    return [*_levels(sheet.blocks[0], sheet), "Method", "Source"]


def _levels(block: Block, sheet: Sheet) -> dict[str, str]:
    """By title."""
    levels = {"MR": f"{block.mismatch:g}", "CR": f"{block.corruption:g}"}
    if sheet.has_gaps:
        levels["Missing"] = f"{block.missing:g}"
    if sheet.has_kinds:
        levels["Kind"] = block.kind_title
    return levels


def _rows(
    block: Block, sheet: Sheet, escape: Callable[[str], str], format_cell: Callable[[Cell, bool], str]
) -> Iterator[list[str]]:
    levels = [escape(level) for level in _levels(block, sheet).values()]
    for row in block.rows:
        source = f"{row.source}, {block.rows_title}" if block.corruption or sheet.has_holdout else row.source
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
