"""Which format an export has. An output is what its name says, or is refused."""

from pathlib import Path
from typing import NamedTuple

from corregen.errors import Argument, InputError, unknown_name
from corregen.io.table_files import is_of_another_kind
from extractors.sources.base import Source
from extractors.sources.file_kinds import compression_of, ending_of

FILES = {"parquet": ".parquet", "jsonl": ".jsonl", "json": ".json", "csv": ".csv", "tsv": ".tsv"}
FILES |= {"coco": ".json", "karpathy": ".json"}
FOLDERS = ("webdataset", "imagefolder", "folder")
_OTHER_ENDINGS = {".ndjson": ["jsonl"], ".tar": ["webdataset"], ".txt": ["tsv", "csv", "jsonl"]}


class Format(NamedTuple):
    name: str
    is_own: bool
    """Whether the source writes it."""
    is_folder: bool
    ending: str
    """Of a file. It tells a table of text which separator and which compression to take."""


def format_of(to: Path, given: str | None, source: Source) -> Format:
    ending = ending_of(to)
    input_ending = ending_of(source.path) if source.path.is_file() else ""
    if given and given not in (*FILES, *FOLDERS):
        raise unknown_name("format", given, [*FILES, *FOLDERS], argument="format")
    fitting = [name for name, usual in FILES.items() if usual == ending] + _OTHER_ENDINGS.get(ending, [])
    if ending and ending == input_ending:
        fitting.insert(0, source.formats[0])
    if not fitting and is_of_another_kind(to):
        problem = f"{to} is named as a {ending} file, which is not written from this input"
        raise InputError(problem, advice="end it in .parquet, .jsonl or .csv")
    if given and fitting and given not in fitting:
        raise InputError(
            f"{to} is named as a {fitting[0]} file, but ",
            Argument("format"),
            f" is {given}",
            advice="change one of them",
        )
    name = given or next(iter(fitting), source.formats[0])
    is_folder = not fitting and (name in FOLDERS if given else source.is_folder)
    if fitting:
        ending += compression_of(to)
    else:
        ending = FILES.get(name, "") if given else ""
    return Format(name, name in source.formats, is_folder, ending)
