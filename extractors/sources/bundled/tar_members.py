"""Group a tar file's members into samples by their names."""

import copy
import posixpath
import tarfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from extractors.sources.sample import IMAGE_SUFFIXES, MASK, TEXT_SUFFIXES
from extractors.sources.walking import is_hidden

ByEnding = dict[str, tarfile.TarInfo]
# A member's position in its tar file, its ending, and the member.
_Placed = tuple[int, str, tarfile.TarInfo]


def best_ending(members: ByEnding, kinds: Sequence[str]) -> str | None:
    """The ending to read, among those of `kinds`: not a mask's, then with the fewest dots, then the earliest kind."""

    def rank(ending: str) -> tuple[bool, int, int, str]:
        return _is_mask(ending), ending.count("."), kinds.index(_kind(ending)), ending

    return min((ending for ending in members if _kind(ending) in kinds), key=rank, default=None)


def grouped_members(
    file: tarfile.TarFile, archive: str, system_folders: Collection[str]
) -> Iterator[tuple[PurePosixPath, str, ByEnding]]:
    """Yield each group's key, the suffix such as #2 that tells it from earlier ones with that key, and its members."""
    by_key: dict[PurePosixPath, list[_Placed]] = {}
    for place, (name, member) in enumerate(_visible_members(file, system_folders)):
        path = PurePosixPath(archive, name.lstrip("/"))
        stem, _, ending = path.name.partition(".")
        by_key.setdefault(path.with_name(stem), []).append((place, f".{ending}", member))
    for first_key, placed in by_key.items():
        for key, of_key in _by_whole_name(first_key, placed).items():
            for number, members in enumerate(_occurrences(of_key), start=1):
                yield key, f"#{number}" if number > 1 else "", members


def _by_whole_name(key: PurePosixPath, placed: list[_Placed]) -> dict[PurePosixPath, list[_Placed]]:
    """WebDataset's 7.jpg and 7.mask.png are one sample, but a packed folder's cat.1.jpg and cat.2.jpg are two."""
    endings = {ending for _, ending, _ in placed}
    image_infixes = {
        ending.rpartition(".")[0] for ending in endings if _kind(ending) in IMAGE_SUFFIXES and not _is_mask(ending)
    }
    text_infixes = {ending.rpartition(".")[0] for ending in endings if _kind(ending) in TEXT_SUFFIXES}
    has_plain_ending = any(ending.count(".") == 1 for ending in endings)
    is_one_sample = has_plain_ending and len(image_infixes & text_infixes) < 2
    if is_one_sample or len(image_infixes) < 2:
        return {key: placed}
    parts: dict[PurePosixPath, list[_Placed]] = {}
    for place, ending, member in placed:
        infix, _, last = ending.rpartition(".")
        parts.setdefault(key.with_name(key.name + infix), []).append((place, f".{last}", member))
    return parts


def _occurrences(placed: list[_Placed]) -> list[ByEnding]:
    """Split a key's members into samples, since joining tar files repeats their names.

    If all endings occur equally often, the n-th of each belong together. Otherwise only neighbours do.
    """
    counts = Counter(ending for _, ending, _ in placed)
    if len(set(counts.values())) == 1:
        seen: Counter[str] = Counter()
        samples: dict[int, ByEnding] = {}
        for _, ending, member in placed:
            seen[ending] += 1
            samples.setdefault(seen[ending], {})[ending] = member
        return list(samples.values())
    runs: list[ByEnding] = []
    previous_place = -1
    for place, ending, member in placed:
        if not runs or place > previous_place + 1 or ending in runs[-1]:
            runs.append({})
        runs[-1][ending] = member
        previous_place = place
    return runs


def _visible_members(file: tarfile.TarFile, system_folders: Collection[str]) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Yield the files that are not hidden, with their names. A link stands for its target, if the tar file has it."""
    by_name = {posixpath.normpath(member.name): member for member in file}
    for member in file.getmembers():
        name = posixpath.normpath(member.name)
        if any(is_hidden(part, system_folders) and part != ".." for part in name.split("/")):
            continue
        target: tarfile.TarInfo | None = member
        if member.linkname:
            start = posixpath.dirname(name) if member.issym() else ""
            target = by_name.get(posixpath.normpath(posixpath.join(start, member.linkname)))
        if target and target.isfile():
            yield name, target if target is member else renamed(target, member.name, member.offset)


def renamed(member: tarfile.TarInfo, name: str, offset: int = 0) -> tarfile.TarInfo:
    other = copy.copy(member)
    other.name = name
    other.offset = offset
    other.pax_headers = {key: value for key, value in member.pax_headers.items() if key not in ("path", "size")}
    return other


def _is_mask(ending: str) -> bool:
    return bool(MASK.search(ending))


def _kind(ending: str) -> str:
    """The last suffix of an ending, such as .png for .mask.PNG."""
    return "." + ending.rpartition(".")[2].lower()
