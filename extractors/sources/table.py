"""A table with one sample per row: an image path, a text, and perhaps an id and a label."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from extractors.errors import ExtractionError
from extractors.sources.records import column_key, read_records
from extractors.sources.sample import Listing, Sample

_USUAL_NAMES = {
    "id": "id key uid sampleid",
    "image": "image img imagepath imgpath imagefile path file filepath filename photo picture",
    "text": "text txt caption description title recipe ingredients alt alttext",
    "label": "label class category",
}


def list_table(path: Path, columns: Mapping[str, str], image_dir: str, encoding: str) -> Listing:
    """`columns` names the column of any role that should not be guessed. Image paths start at `image_dir`."""
    wanted = {
        role: [column_key(columns[role])] if role in columns else usual.split() for role, usual in _USUAL_NAMES.items()
    }
    records = read_records(path, encoding, {key for keys in wanted.values() for key in keys})
    if not records.rows:
        raise ExtractionError(f"{path} has no rows")
    positions = _choose_columns(path, records.columns, wanted, columns)
    samples: list[Sample] = []
    lines: dict[str, int] = {}
    uses: Counter[str] = Counter()
    for line, cells in records.rows:
        row = {role: cells[position].strip() for role, position in positions.items()}
        image = row.get("image", "").replace("\\", "/")
        uses[image] += 1
        # Without ids the image path serves, since it stays the same when rows are added.
        name = row.get("id", (image if uses[image] == 1 else f"{image}#{uses[image]}") if image else f"line {line}")
        if not name:
            raise ExtractionError(f"{path}, line {line}: the id is empty")
        if lines.setdefault(name, line) != line:
            raise ExtractionError(f"{path}, lines {lines[name]} and {line}: the id '{name}' is repeated")
        samples.append(Sample(name, image or None, row.get("text"), label=row.get("label") or None))
    reading = [f"{role}: column '{records.columns[position].strip()}'" for role, position in positions.items()]
    return Listing(path.parent / image_dir, samples, reading=reading)


def _choose_columns(
    path: Path, header: list[str], wanted: Mapping[str, list[str]], named: Mapping[str, str]
) -> dict[str, int]:
    taken = set(map(column_key, named.values()))
    positions = {}
    for role, keys in wanted.items():
        free = keys if role in named else [key for key in keys if key not in taken]
        found = [position for position, name in enumerate(header) if column_key(name) in free]
        found = [position for position in found if column_key(header[position]) == role] or found
        if len(found) > 1:
            names = " and ".join(repr(header[position]) for position in found)
            raise ExtractionError(f"{path}: {names} could each be the {role}; set the data set's columns.{role}")
        if found:
            positions[role] = found[0]
        elif role in named:
            raise ExtractionError(f"{path} has no column '{named[role]}'; its columns are {', '.join(header)}")
    return positions
