"""WebDataset tar files, read in place. A sample is the members whose names agree up to the first dot."""

import json
import posixpath
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from extractors.errors import ExtractionError
from extractors.sources.base import Source
from extractors.sources.folders import TAR_ENDINGS, walk_visible
from extractors.sources.sample import IMAGE_SUFFIXES, Listing, Member, Sample

_LONGEST_TEXT = 4_000_000
_ByEnding = dict[str, tarfile.TarInfo]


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
        return Listing(self.path, [sample for name in ([part] if part else self.parts) for sample in self._read(name)])

    def _read(self, archive: str) -> list[Sample]:
        path = self.path / archive
        try:
            with tarfile.open(path, "r:") as file:
                samples = _samples(file, archive, self.encoding)
                # tarfile takes a cut or damaged header for the end, where zeros should be.
                if Member(path, file.offset, tarfile.BLOCKSIZE).read_bytes() != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it ends too soon")
        except tarfile.TarError as error:
            raise ExtractionError(
                f"{path} is damaged or compressed ({error}); get it again, or unpack it to a plain .tar"
            ) from error
        return samples


def _samples(file: tarfile.TarFile, archive: str, encoding: str) -> list[Sample]:
    def read(member: tarfile.TarInfo | None) -> bytes:
        content = member and file.extractfile(member)
        return content.read(_LONGEST_TEXT) if content else b""

    samples = []
    for key, members in _groups(file, archive):
        by_kind = {_kind(ending): ending for ending in sorted(members, key=len)[::-1]}
        image = next((ending for kind, ending in sorted(by_kind.items()) if kind in IMAGE_SUFFIXES), None)
        text, label, record = (members.get(by_kind.get(kind, "")) for kind in (".txt", ".cls", ".json"))
        content = read(text or record)
        decoded = content.decode(encoding, "replace").strip()
        caption = decoded if text else _caption(decoded)
        sample = Sample(str(key), text=caption or None, label=read(label).decode(encoding, "replace").strip() or None)
        if "\ufffd" in caption and not _decodes(content, encoding):
            sample = sample._replace(is_garbled=True)
        if image:
            place = archive, members[image].offset_data, members[image].size
            sample = sample._replace(image=f"{key}{image}", stored=place)
        if image or text:
            samples.append(sample)
    return samples


def _groups(file: tarfile.TarFile, archive: str) -> Iterator[tuple[PurePosixPath, _ByEnding]]:
    groups: dict[PurePosixPath, _ByEnding] = {}
    for name, member in _visible_members(file).items():
        path = PurePosixPath(archive, name.lstrip("/"))
        stem, _, ending = path.name.partition(".")
        groups.setdefault(path.with_name(stem), {})[f".{ending}"] = member
    for key, members in groups.items():
        kinds = list(map(_kind, members))
        is_one_sample = kinds.count(".txt") < 2 and any(ending.count(".") == 1 for ending in members)
        if is_one_sample or sum(kind in IMAGE_SUFFIXES for kind in kinds) < 2:
            yield key, members
            continue
        # Not WebDataset's 7.jpg and 7.mask.png, but a packed folder's cat.1.jpg and cat.2.jpg.
        parts: dict[PurePosixPath, _ByEnding] = {}
        for ending, member in members.items():
            middle, _, last = ending.rpartition(".")
            parts.setdefault(key.with_name(key.name + middle), {})[f".{last}"] = member
        yield from parts.items()


def _visible_members(file: tarfile.TarFile) -> dict[str, tarfile.TarInfo]:
    """By name. A link stands for the file that it names, if the tar file has that."""
    members = {posixpath.normpath(member.name): member for member in file}
    found = {}
    for name, member in members.items():
        start = posixpath.dirname(name) if member.issym() else ""
        target = members.get(posixpath.normpath(posixpath.join(start, member.linkname))) if member.linkname else member
        if target and target.isfile() and not any(part[:1] == "." and part != ".." for part in name.split("/")):
            found[name] = target
    return found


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
