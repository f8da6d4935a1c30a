"""`corregen export`: a run's good rows, with the user's decisions applied, as a data set to train from."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa

from corregen.arrays import View
from corregen.checks.issues import COPIES, ISSUES, with_issue
from corregen.curate import output_folder
from corregen.curate.calls import library_call
from corregen.curate.exporting.input_check import checked_source
from corregen.curate.exporting.pictures import write_imagefolder, write_webdataset
from corregen.curate.exporting.selection import varied_subset
from corregen.curate.exporting.tables import Row, Rows, write_csv, write_jsonl, write_parquet
from corregen.curate.stored_run import StoredRun
from corregen.errors import InputError, unknown_name
from corregen.io.digests import digest
from corregen.io.storage import flush, read_json, write_json
from corregen.pipeline.logs import say
from corregen.report import wording
from corregen.rows.decisions import DECISIONS_FILE, NAMES_FILE
from corregen.validation import OptionalCount, check_setting
from extractors.sources.base import Source
from extractors.sources.tables.captions import parsed, with_text

_TABLES: dict[str, Callable[[Rows, Path], None]] = {"parquet": write_parquet, "jsonl": write_jsonl, "csv": write_csv}
_WRITERS = _TABLES | {"webdataset": write_webdataset, "imagefolder": write_imagefolder}
_ADDED = {"cluster": pa.int64(), "cluster_name": pa.string(), "pair_trust": pa.float64()}
# In the run's folder: how each of its exports looked when it was finished.
_EXPORTS = ".corregen-exports.json"


def export(
    run: StoredRun, to: Path, format: str | None, decisions: Path | None, per_cluster: int | None, keep: Sequence[str]
) -> str:
    """Returns the closing lines."""
    format, keep, path = (
        _format_of(to, format),
        " ".join(keep).replace(",", " ").split(),
        decisions or run.folder / DECISIONS_FILE,
    )
    for issue in set(keep) - set(ISSUES):
        raise InputError(f"`keep`: {unknown_name('issue', issue, ISSUES)}")
    check_setting("`per_cluster`", per_cluster, OptionalCount)
    if decisions and not decisions.is_file():
        raise InputError(f"`decisions`: there is no file {decisions}")
    with library_call():
        source, order = checked_source(run)
        _check_target(to, run.folder, source)
        table, decided = run.decided(decisions, keep)
        for fault in decided.faults:
            raise InputError(f"{path}, {fault}")
        if per_cluster is not None:
            chosen = varied_subset(
                table["cluster"].to_numpy(int, na_value=-1), table["exported"].to_numpy(), _views(run), per_cluster
            )
            table.loc[table["exported"] & ~chosen, ["exported", "cause"]] = (
                False,
                f"beyond {per_cluster:,} in their cluster",
            )
        # An older run on a sample has no line for the other rows.
        table = table.reindex(order).assign(exported=lambda own: own["exported"].eq(True))
        table.loc[order < 0, "cause"] = "unsampled"
        if not table["exported"].any():
            raise InputError(f"no row is left to export: {', '.join(wording.left_out(table))}")
        fixes = {row: decision.text for row, decision in decided.by_row.items() if decision.action == "fix"}
        with _replacing(to, run.folder) as partial:
            _WRITERS[format](_rows(source, table, fixes), partial)
    lines = [f"Exported {table['exported'].sum():,} of {len(table):,} rows to {to}."]
    lines += ["Left out:", *(f"  {line}" for line in causes)] if (causes := wording.left_out(table)) else []
    lines += wording.on_decisions(decided, path) or [f"No decisions were applied; the report saves them for {path}."]
    if n_taken := (
        table["exported"] & with_issue(table, *set(COPIES) - set(keep) or ["none"]) & ~table.index.isin(decided.by_row)
    ).sum():
        lines.append(f"{n_taken:,} copies are exported, since the best copy of each is left out or fixed.")
    if fixes and (columns := source.vector_columns):
        cleared = _of_texts(columns)
        lines += (
            [f"The fixed rows have no vector in {', '.join(cleared)}, since it was of the old text."] if cleared else []
        )
        if others := [name for name in columns if name not in cleared]:
            lines.append(f"They keep their vectors in {', '.join(others)}; make any that is of the text again.")
    if run.summary["mismatch_rate"] is None and not run.summary.get("flag_worst"):
        lines.append("This run could not tell which pairs are wrong, so any that are wrong are still there.")
    return "\n".join(lines)


def _format_of(to: Path, given: str | None) -> str:
    by_ending = next((name for name in _TABLES if to.suffix.lower() == f".{name}"), None)
    if given and by_ending and given != by_ending:
        raise InputError(f"{to} is named as a {by_ending} file, but `format` is {given}; change one of them")
    if (chosen := given or by_ending) is None:
        raise InputError(f"end the name {to} in .parquet, .jsonl or .csv, or set `format` ({', '.join(_WRITERS)})")
    return chosen


def _views(run: StoredRun) -> list[View] | None:
    with suppress(InputError):
        return run.views()
    say(f"The cache does not have the vectors of {run.folder}, so each cluster's rows are drawn at random.")
    return None


def _of_texts(vector_columns: list[str]) -> list[str]:
    """By their names, or else the second of two, since the picture's comes first."""
    named = [name for name in vector_columns if re.search("text|txt|caption|title", name, re.IGNORECASE)]
    return named or vector_columns[1:] * (
        len(vector_columns) == 2 and not re.search("im[ag]", vector_columns[1].lower())
    )


def _rows(source: Source, table: pd.DataFrame, fixes: Mapping[int, str]) -> Rows:
    """The user's columns, and then ours. The table is in the source's order."""
    own, ours = source.own_rows(), table.reindex(columns=list(_ADDED))
    if fixes and own.text_column is None:
        raise InputError(f"the decisions fix the text of '{table['id'][min(fixes)]}', but {source.path} has no texts")
    stale = [own.columns.index(name) for name in _of_texts(source.vector_columns)]

    def read() -> Iterator[Row]:
        lines = zip(source.own_rows().rows, ours.itertuples(), strict=True)
        for (sample, given), (row, *added) in compress(lines, table["exported"]):
            cells: list[Any] = [*given, *(None if pd.isna(cell) else cell for cell in added)]
            text = ""
            if (at := own.text_column) is not None and row in fixes:
                cells[at], text = with_text(cells[at], fixes[row]), fixes[row]
                for place in (*stale, -1):  # they were of the old text, as the trust was
                    cells[place] = None
            elif at is not None:
                # A sample's text has lost its outer spaces. A list or a chat has only that.
                text = cells[at] if isinstance(parsed(cells[at]), str) else sample.text or ""
            yield Row(sample, cells, text)

    columns = _distinct([*own.columns, *(f"corregen_{name}" if name in own.columns else name for name in _ADDED)])
    types = dict(zip(columns[-len(_ADDED) :], _ADDED.values(), strict=True))
    if own.schema is None:
        return Rows(columns, read, types, None, source.root)
    types |= dict(zip(columns, own.schema.types, strict=False))
    return Rows(columns, read, types, own.schema.metadata, source.root)


def _distinct(names: list[str]) -> list[str]:
    """A CSV file may repeat a column's name, and the other formats would lose one of the two."""
    found: list[str] = []
    for name in names:
        while name in found:
            name += "_"
        found.append(name)
    return found


def _check_target(to: Path, folder: Path, source: Source) -> None:
    place = to.resolve()
    if place.is_relative_to(source.path.resolve()) or source.path.resolve().is_relative_to(place):
        raise InputError(f"{to} would change the input, {source.path}; choose another `to`")
    if place.parent == folder.resolve() and place.name in (*output_folder.FILES, DECISIONS_FILE, NAMES_FILE):
        raise InputError(f"{to} is one of the run's own files; choose another `to`")
    is_free = not to.exists() or (to.is_dir() and not any(to.iterdir()))
    if not is_free and _exports(folder).get(str(place)) != _appearance(to):
        raise InputError(f"{to} exists and is not an unchanged export of this run; move it, or choose another `to`")
    output_folder.check_writable(place.parent, "to")


@contextmanager
def _replacing(to: Path, folder: Path) -> Iterator[Path]:
    """The file or folder appears whole or not at all."""
    place = to.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", place.parent) as name:
        try:
            yield (partial := Path(name, "new"))
            for file in _files(partial):
                flush(file)
        except OSError as error:
            is_ours = not error.filename or str(error.filename).startswith(name)
            raise OSError(error.errno, error.strerror or str(error), str(to) if is_ours else error.filename) from error
        if place.exists():
            shutil.move(place, Path(name, "old"))
        partial.rename(place)
    with suppress(OSError):  # the run's folder may be someone else's
        write_json(folder / _EXPORTS, {"exports": _exports(folder) | {str(place): _appearance(place)}})


def _exports(folder: Path) -> dict[str, str]:
    return read_json(folder / _EXPORTS)["exports"] if (folder / _EXPORTS).exists() else {}


def _appearance(path: Path) -> str:
    return digest([(str(f.relative_to(path)), f.stat().st_size, f.stat().st_mtime_ns) for f in _files(path)])


def _files(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
