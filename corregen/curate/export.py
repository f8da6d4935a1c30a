"""`corregen export`: a run's good rows, with the user's decisions applied, as a data set to train from."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.checks.issues import ISSUES
from corregen.curate import output_folder
from corregen.curate.calls import library_call
from corregen.curate.exporting.pictures import write_imagefolder, write_webdataset
from corregen.curate.exporting.selection import causes_of_removal, varied_subset
from corregen.curate.exporting.tables import Row, Rows, write_csv, write_jsonl, write_parquet
from corregen.curate.run import Run
from corregen.curate.user_input import reopened
from corregen.curate.writing import pairs_digest
from corregen.errors import InputError, unknown_name
from corregen.io.storage import flush, read_json, write_json
from corregen.pipeline.datasets.digests import digest
from corregen.pipeline.logs import say
from corregen.rows.decisions import DECISIONS_FILE, NAMES_FILE, Decision, read_decisions, read_own_names
from corregen.study import tables
from extractors.sources.base import Source
from extractors.sources.tables.captions import parsed, with_text

_TABLES: dict[str, Callable[[Rows, Path], None]] = {"parquet": write_parquet, "jsonl": write_jsonl, "csv": write_csv}
_WRITERS = _TABLES | {"webdataset": write_webdataset, "imagefolder": write_imagefolder}
_ADDED = {"cluster": pa.int64(), "cluster_name": pa.string(), "pair_trust": pa.float64()}
# In the run's folder: how each of its exports looked when it was finished.
_EXPORTS = ".corregen-exports.json"


def export(
    folder: Path, to: Path, format: str | None, decisions: Path | None, per_cluster: int | None, keep: Sequence[str]
) -> str:
    """Returns the closing lines."""
    format = _format_of(to, format)
    for issue in set(keep) - set(ISSUES):
        raise InputError(f"`keep`: {unknown_name('issue', issue, ISSUES)}")
    with library_call():
        run, source = Run(folder), _source_of(folder)
        _check_target(to, folder, source)
        skipped = set(tables.read_csv(folder / "skipped.csv")["id"])
        path = decisions or folder / DECISIONS_FILE
        decided = read_decisions(path, set(run.rows["id"]), skipped) if decisions or path.exists() else {}
        causes = causes_of_removal(run.rows, set(run.suspects["id"]), decided, keep)
        if per_cluster is not None:
            chosen = varied_subset(run.rows["cluster"].to_numpy(), causes == "", _vectors(run), per_cluster)
            causes[(causes == "") & ~chosen] = f"beyond {per_cluster:,} in their cluster"
        n_input, staying = len(source.listing.samples), run.rows[causes == ""]
        removed = Counter(causes[causes != ""].tolist())
        removed += {"could not be read": len(skipped), "not in the sample": n_input - len(skipped) - len(run.rows)}
        counts = [f"{count:>9,}  {cause}" for cause, count in removed.most_common()]
        if staying.empty:
            raise InputError(f"no row is left to export: {', '.join(' '.join(line.split()) for line in counts)}")
        with _replacing(to, folder) as partial:
            _WRITERS[format](_rows(source, staying, decided, read_own_names(folder)), partial)
    lines = [f"Exported {len(staying):,} of {n_input:,} rows to {to}.", *(["Left out:", *counts] if counts else [])]
    if decided:
        actions = Counter(decision.action for decision in decided.values())
        lines.append(f"Applied {path}: {', '.join(f'{count:,} {action}' for action, count in actions.items())}.")
    else:
        lines.append(f"No decisions were applied; the report saves them for {path}.")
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


def _source_of(folder: Path) -> Source:
    origin, again = output_folder.origin_of(folder), "cluster it again, which extracts only what is new"
    if "input" not in origin.places:
        raise InputError(f"{folder} does not record where its input is; give that to `corregen cluster` once more")
    output_folder.check_unchanged(folder, ["clusters.csv", "suspect_pairs.csv", "skipped.csv"])
    if not (path := origin.places["input"]).exists():
        raise InputError(f"the run's input, {path}, is gone; put it back, or {again}")
    if pairs_digest(source := reopened(origin)) != origin.digest:
        raise InputError(f"the ids, pictures or texts in {path} have changed since the run; {again}")
    return source


def _vectors(run: Run) -> list[np.ndarray] | None:
    with suppress(InputError):
        return run.vectors
    say(f"The cache does not have the vectors of {run.folder}, so each cluster's rows are drawn at random.")
    return None


def _rows(source: Source, staying: pd.DataFrame, decided: Mapping[str, Decision], names: Mapping[int, str]) -> Rows:
    """The user's columns, and then ours."""
    ours = staying.reindex(columns=list(_ADDED)).astype(object)
    ours["cluster_name"] = staying["cluster"].map(names).astype(object).where(pd.notna, ours["cluster_name"])
    added = dict(zip(staying["id"], ours.where(ours.notna(), None).to_numpy().tolist(), strict=True))
    own = source.own_rows()
    fixes = {name: decision.text for name, decision in decided.items() if decision.text is not None}
    if fixes and own.text_column is None:
        raise InputError(f"the decisions fix the text of '{next(iter(fixes))}', but {source.path} has no texts")

    def read() -> Iterator[Row]:
        for sample, given in source.own_rows().rows:
            if sample.id not in added:
                continue
            cells: list[Any] = [*given, *added[sample.id]]
            text = ""
            if (at := own.text_column) is not None and sample.id in fixes:
                text = fixes[sample.id]
                cells[at], cells[-1] = with_text(cells[at], text), None  # the trust was that of the old text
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
