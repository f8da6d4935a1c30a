"""Read the decisions, with what the folder remembers of them: the rows that they named, and any that are lost."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

import pandas as pd

from corregen.curate.folder import user_files
from corregen.io.storage import read_json, write_json
from corregen.rows.decisions import Decision, decision_files, is_read, read_decisions
from corregen.rows.table import content_of

REMOVED_FILE = "removed-decisions.csv"
# For each file of decisions, the digests of the rows that its lines without one were first seen to name.
_BINDINGS = ".corregen-decisions.json"

TableOf = Callable[[Collection[str]], pd.DataFrame]
"""The `id` and the `digest` of the folder's rows. It must have at least those with some ids."""


def read_folder(folder: Path, table_of: TableOf) -> list[Decision]:
    """Those of all its files of decisions."""
    if not decision_files(folder) and not (folder / user_files.LAST_SEEN).exists():
        return []
    with user_files.locked(folder):
        by_file = {path.name: read_file(folder, path, table_of) for path in decision_files(folder)}
        with suppress(OSError):  # the run's folder may be someone else's
            _save_lost_lines(folder, by_file)
    return [decision for decisions in by_file.values() for decision in decisions]


def read_file(folder: Path, path: Path, table_of: TableOf) -> list[Decision]:
    """A line written by hand names only an id. The file is the user's, so that id's digest is noted beside it."""
    decisions = read_decisions(path)
    bindings = read_json(folder / _BINDINGS)["files"] if (folder / _BINDINGS).exists() else {}
    name = path.name if path.resolve().parent == folder.resolve() else str(path.resolve())
    by_hand = {_line_key(decision): decision for decision in decisions if not decision.digest}
    # A new name with the very lines of a known file is that file, renamed to make room for another.
    renamed = (lines for lines in bindings.values() if lines.keys() == by_hand.keys())
    known: dict[str, str] = bindings[name] if name in bindings else next(renamed, {})
    noted = {key: known[key] for key in by_hand if key in known}
    new_ids = {key: decision.id for key, decision in by_hand.items() if key not in noted}
    if new_ids:
        spellings = {spelling for name in new_ids.values() for spelling in (name, name.strip())}
        edited = {json.loads(key)[0]: digest for key, digest in known.items() if key not in by_hand}
        digests = _digests_meant(table_of(spellings), spellings, edited)
        for key, row_id in new_ids.items():
            digest = digests.get(row_id, digests.get(row_id.strip()))
            if digest:
                noted[key] = digest
    if noted != bindings.get(name, {}):
        with suppress(OSError):  # the run's folder may be someone else's
            write_json(folder / _BINDINGS, {"files": bindings | {name: noted}})
    return [
        decision if decision.digest else decision._replace(digest=noted.get(_line_key(decision), ""), is_bound=True)
        for decision in decisions
    ]


def note_seen(folder: Path, decisions: Sequence[Decision]) -> None:
    """Record all the folder's lines after a change of ours, so that any that go missing later are noticed."""
    by_file = {path.name: list(lines) for path, lines in groupby(decisions, attrgetter("file"))}
    write_json(folder / user_files.LAST_SEEN, {"files": _as_stored(by_file)}, indent=None)


def on_unapplied_files(folder: Path) -> list[str]:
    """A sentence for each file that looks like the user's work, and is not read."""
    notes = []
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if name.startswith((".", "~")) or name.endswith("~") or is_read(name):
            continue
        if name == REMOVED_FILE:
            notes.append(
                f"Earlier decisions are gone from their file, which was edited or replaced. They are saved in {path}: "
                "rename that to decisions-restored.csv to apply them again, or delete it."
            )
        elif "decisions" in name:
            notes.append(f"{path} is not applied. A file of decisions must be a CSV file named decisions*.csv.")
    return notes


def _digests_meant(table: pd.DataFrame, ids: Collection[str], edited: Mapping[str, str]) -> dict[str, str]:
    """By id. `edited` has the digests of the lines that were there before, by their ids.

    A line that is edited stays with its row, even if a sort has since given that id to another.
    """
    digests = dict(table[["id", "digest"]][table["id"].isin(ids)].dropna().to_numpy())
    earlier = pd.Series(edited, dtype="str")
    return digests | dict(earlier[content_of(earlier).isin(content_of(table["digest"]))].items())


def _line_key(decision: Decision) -> str:
    values = decision.other_cells if decision.is_only_of_values else ()
    return json.dumps([decision.id, decision.action, decision.text, *values])


def _as_stored(by_file: Mapping[str, Sequence[Decision]]) -> dict[str, list[list[str]]]:
    return {name: list(map(_stored_line, decisions)) for name, decisions in by_file.items()}


def _stored_line(decision: Decision) -> list[str]:
    """As `user_files.append_decisions` takes it."""
    values = chain(*decision.other_cells) if decision.action == "fix" else ()
    return [decision.id, decision.action, decision.text, decision.digest, *values]


def _subjects(line: list[str]) -> set[tuple[str, str]]:
    """What a stored line decides: on its row as a whole, or on the cells that a fix without a text names."""
    row_id, action, text, digest, *others = line
    columns = others[::2] if action == "fix" and not text.strip() else [""]
    return {(digest or row_id, column) for column in columns}


def _save_lost_lines(folder: Path, by_file: Mapping[str, Sequence[Decision]]) -> None:
    """Another file of the same name may have been copied over one. To delete a whole file is no accident."""
    record = folder / user_files.LAST_SEEN
    before = read_json(record)["files"] if record.exists() else {}
    now = _as_stored(by_file)
    if now == before:
        return
    lines_now = [line for lines in now.values() for line in lines]
    present = {(digest or row_id, action, text) for row_id, action, text, digest, *_ in lines_now}
    decided = set().union(*map(_subjects, lines_now))
    for name in sorted(before.keys() & now.keys()):
        # A line without a digest named no row, so nothing is lost with it.
        lines = [line for line in before[name] if line[3]]
        undecided = [not _subjects(line) <= decided for line in lines]
        # If every row still has a decision, nothing is lost: the decisions were only changed.
        if any(undecided):
            gone = [
                line
                for line, is_undecided in zip(lines, undecided, strict=True)
                if is_undecided or (line[3], line[1], line[2]) not in present
            ]
            user_files.append_decisions(folder / REMOVED_FILE, gone)
    write_json(record, {"files": now}, indent=None)
