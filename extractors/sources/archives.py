"""WebDataset tar files, read in place. A sample is the members whose names agree up to the first dot."""

import json
import posixpath
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from extractors.errors import OTHER_ENCODING, ExtractionError
from extractors.sources.base import Source
from extractors.sources.folders import TAR_ENDINGS, not_read, walk_visible
from extractors.sources.sample import IMAGE_SUFFIXES, Listing, Sample
from extractors.sources.stored import Member

_LONGEST_TEXT = 4_000_000
_ByEnding = dict[str, tarfile.TarInfo]
# A member's place in its file, its ending, and itself.
_Placed = tuple[int, str, tarfile.TarInfo]
_REPEAT = re.compile(r"#\d+$")


@dataclass
class Archives(Source):
    kind = "folders"

    exclude: list[str]

    def fits(self) -> bool:
        return bool(self.parts)

    @cached_property
    def parts(self) -> list[str]:
        """`path` may be a tar file itself. A folder with any image outside its tar files is a folder of images."""
        if self.path.is_file():
            return ["."] if self.path.suffix.lower() == ".tar" else []
        archives = []
        for path in walk_visible(self.path, self.exclude):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                return []
            if path.name.lower().endswith(TAR_ENDINGS):
                archives.append(str(path))
        return sorted(archives)

    def read(self, part: str | None) -> Listing:
        samples: list[Sample] = []
        unread: list[PurePosixPath] = []
        for archive in [part] if part else self.parts:
            samples += self._read(archive, unread)
        if not part and self.path.is_dir():
            unread += [path for path in walk_visible(self.path, self.exclude) if str(path) not in self.parts]
        n_repeats = sum(bool(_REPEAT.search(sample.id)) for sample in samples)
        repeats = [f"{n_repeats:,} samples repeat an earlier one's name, and have #2 or more in their ids"]
        return Listing(self.path, samples, reading=(repeats if n_repeats else []) + not_read(unread))

    def _read(self, archive: str, unread: list[PurePosixPath]) -> list[Sample]:
        path, samples = self.path / archive, []
        try:
            with tarfile.open(path, "r:") as file:
                for key, repeat, members in _groups(file, archive):
                    sample, used = _sample(file, archive, key, members, self.encoding)
                    samples += [sample._replace(id=f"{key}{repeat}")] if sample else []
                    unread += [key.with_name(key.name + ending) for ending in members if ending not in used]
                # tarfile takes a cut or damaged header for the end, where zeros should be.
                if Member(path, file.offset, tarfile.BLOCKSIZE).read_bytes() != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it ends too soon")
        except tarfile.TarError as error:
            raise ExtractionError(
                f"{path} is damaged or compressed ({error}); get it again, or unpack it to a plain .tar"
            ) from error
        return samples


def _sample(
    file: tarfile.TarFile, archive: str, key: PurePosixPath, members: _ByEnding, encoding: str
) -> tuple[Sample | None, list[str | None]]:
    """And the endings of the members that belong to it."""

    def read(ending: str | None) -> bytes:
        content = file.extractfile(members[ending]) if ending else None
        return content.read(_LONGEST_TEXT) if content else b""

    by_kind = {_kind(ending): ending for ending in sorted(members, key=len)[::-1]}
    image = next((ending for kind, ending in sorted(by_kind.items()) if kind in IMAGE_SUFFIXES), None)
    text, label, record = map(by_kind.get, (".txt", ".cls", ".json"))
    if not image and not text:
        return None, []
    content = read(text or record)
    decoded = content.decode(encoding, "replace").strip()
    caption = decoded if text else _caption(decoded)
    sample = Sample(str(key), text=caption or None, label=read(label).decode(encoding, "replace").strip() or None)
    if "\ufffd" in caption and not _decodes(content, encoding):
        sample = sample._replace(text_fault=OTHER_ENCODING)
    if image:
        sample = sample._replace(
            image=f"{key}{image}", stored=(archive, members[image].offset_data, members[image].size)
        )
    return sample, [image, text, label, record if caption else None]


def _groups(file: tarfile.TarFile, archive: str) -> Iterator[tuple[PurePosixPath, str, _ByEnding]]:
    """Each sample's key, what tells it from earlier ones with that key, and its members."""
    by_key: dict[PurePosixPath, list[_Placed]] = {}
    for place, (name, member) in enumerate(_visible_members(file)):
        path = PurePosixPath(archive, name.lstrip("/"))
        stem, _, ending = path.name.partition(".")
        by_key.setdefault(path.with_name(stem), []).append((place, f".{ending}", member))
    for first_key, placed in by_key.items():
        for key, own in _by_whole_name(first_key, placed).items():
            for number, members in enumerate(_occurrences(own), start=1):
                yield key, f"#{number}" if number > 1 else "", members


def _by_whole_name(key: PurePosixPath, placed: list[_Placed]) -> dict[PurePosixPath, list[_Placed]]:
    """WebDataset's 7.jpg and 7.mask.png are one sample, but a packed folder's cat.1.jpg and cat.2.jpg are two."""
    endings = {ending for _, ending, _ in placed}
    kinds = list(map(_kind, endings))
    is_one_sample = kinds.count(".txt") < 2 and any(ending.count(".") == 1 for ending in endings)
    if is_one_sample or sum(kind in IMAGE_SUFFIXES for kind in kinds) < 2:
        return {key: placed}
    parts: dict[PurePosixPath, list[_Placed]] = {}
    for place, ending, member in placed:
        middle, _, last = ending.rpartition(".")
        parts.setdefault(key.with_name(key.name + middle), []).append((place, f".{last}", member))
    return parts


def _occurrences(placed: list[_Placed]) -> list[_ByEnding]:
    """Joining tar files repeats their names. Unless all of a key's repeat alike, only neighbours belong together."""
    if len(set(Counter(ending for _, ending, _ in placed).values())) == 1:
        seen: Counter[str] = Counter()
        samples: dict[int, _ByEnding] = {}
        for _, ending, member in placed:
            seen[ending] += 1
            samples.setdefault(seen[ending], {})[ending] = member
        return list(samples.values())
    runs: list[_ByEnding] = []
    last = -2
    for place, ending, member in placed:
        if place > last + 1 or ending in runs[-1]:
            runs.append({})
        runs[-1][ending], last = member, place
    return runs


def _visible_members(file: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """With their names. A link stands for the file that it names, if the tar file has that."""
    by_name = {posixpath.normpath(member.name): member for member in file}
    for member in file.getmembers():
        name = posixpath.normpath(member.name)
        start = posixpath.dirname(name) if member.issym() else ""
        target = by_name.get(posixpath.normpath(posixpath.join(start, member.linkname))) if member.linkname else member
        if target and target.isfile() and not any(part[:1] == "." and part != ".." for part in name.split("/")):
            yield name, target


def _kind(ending: str) -> str:
    return "." + ending.rpartition(".")[2].lower()


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeError:
        return False
    return True


def _caption(record: str) -> str:
    """img2dataset also keeps the text here."""
    try:
        caption = json.loads(record)["caption"]
    except (ValueError, KeyError, TypeError):
        return ""
    return caption if isinstance(caption, str) else ""
