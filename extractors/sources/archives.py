"""WebDataset tar files, read in place. A sample is the members whose names agree up to the first dot."""

import copy
import io
import json
import posixpath
import re
import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from extractors.errors import OTHER_ENCODING, ExtractionError
from extractors.sources.bundles import Bundle, Bundles, record_in, with_new_text
from extractors.sources.folders import TAR_ENDINGS, encoded, not_read, visible_files, walk_visible
from extractors.sources.sample import IMAGE_SUFFIXES, MASK, TEXT_SUFFIXES, Listing, Sample
from extractors.sources.splits import splits_of
from extractors.sources.stored import Member
from extractors.sources.writing.chosen import Chosen, records_of

_LONGEST_TEXT = 4_000_000
_ByEnding = dict[str, tarfile.TarInfo]
# A member's place in its file, its ending, and itself.
_Placed = tuple[int, str, tarfile.TarInfo]
_REPEAT = re.compile(r"#\d+$")
# Beside a photo, a PNG is likelier to be its mask. DALLE-pytorch's shards have .img.
_PICTURE_KINDS = [*sorted(IMAGE_SUFFIXES - {".png"}), ".png", ".img", ".image"]


class _Group(NamedTuple):
    """The members of one name. They are a sample if one is a picture or a text."""

    key: PurePosixPath
    members: _ByEnding
    sample: Sample | None = None
    image: str | None = None
    text: str | None = None
    used: tuple[str | None, ...] = ()
    """These three are endings."""

    @property
    def place(self) -> int:
        return min(member.offset for member in self.members.values())


class Archives(Bundles):
    formats = ("webdataset",)
    is_folder = True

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
            for group in self._groups(archive):
                samples += [group.sample] if group.sample else []
                unread += [group.key.with_name(group.key.name + own) for own in group.members if own not in group.used]
        found = ", ".join(list(dict.fromkeys(path.suffix or path.name for path in unread))[:10]) or "nothing else"
        lacks = {
            kind: f"no member ends in {endings}, and it has {found}; rename the {kind}s' members"
            for kind, endings in (("image", ".jpg, .png or the like"), ("text", ".txt"))
        }
        unread += [] if part else self.other_files
        n_repeats = sum(bool(_REPEAT.search(sample.id)) for sample in samples)
        repeats = [f"{n_repeats:,} samples repeat an earlier one's name, and have #2 or more in their ids"]
        return Listing(self.path, samples, reading=(repeats if n_repeats else []) + not_read(unread), lacks=lacks)

    @property
    def other_files(self) -> list[PurePosixPath]:
        files = visible_files(self.path, self.exclude) if self.path.is_dir() else []
        return [path for path in files if not path.name.lower().endswith(TAR_ENDINGS)]

    @cached_property
    def bundles(self) -> list[Bundle]:
        return [
            {
                ending[1:]: Member(self.path / archive, member.offset_data, member.size)
                for ending, member in group.members.items()
                if ending not in (group.image, group.text)
            }
            for archive in self.parts
            for group in self._groups(archive)
            if group.sample
        ]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        """Each tar file keeps its name and its order, unless `to` is one file for all. Our columns join the .json."""
        lines = zip(count(), records_of(chosen.added), strict=False)
        for archive in self.parts:
            kept, has_samples = [], False
            for group in self._groups(archive):
                position, added = next(lines) if group.sample else (None, {})
                if position is None or chosen.stays[position]:
                    kept.append((group, chosen.texts.get(position) if position is not None else None, added))
                    has_samples |= position is not None
            if not has_samples:
                continue
            target = chosen.place(to, (self.path / archive).name if archive == "." else archive) if to.is_dir() else to
            with tarfile.open(target, "a") as file:
                for group, text, added in sorted(kept, key=lambda own: own[0].place):
                    self._write(file, self.path / archive, group, text, added)
        return []

    def _write(self, file: tarfile.TarFile, path: Path, group: _Group, text: str | None, added: dict[str, Any]) -> None:
        contents = {own: Member(path, m.offset_data, m.size).read_bytes() for own, m in group.members.items()}
        if group.sample:
            about = next((own for own in contents if own.lower() == ".json"), ".json")
            record = record_in(contents.get(about, b"{}").decode(self.encoding, "replace"))
            if text is not None:
                record = record and with_new_text(record, group.sample.text, text)
                if group.text or not group.sample.text:
                    contents[group.text or ".txt"] = encoded(text, self.encoding)
            contents[".corregen.json" if record is None else about] = json.dumps((record or {}) | added).encode()
        ending, first = next(iter(group.members.items()))
        for own, content in contents.items():
            member = _renamed(group.members.get(own, first), first.name.removesuffix(ending) + own)
            member.size = len(content)
            file.addfile(member, io.BytesIO(content))

    def _groups(self, archive: str) -> list[_Group]:
        path = self.path / archive
        try:
            with tarfile.open(path, "r:") as file:
                groups = [_read(file, archive, *found, self.encoding) for found in _grouped(file, archive)]
                # tarfile takes a cut or damaged header for the end, where zeros should be.
                if Member(path, file.offset, tarfile.BLOCKSIZE).read_bytes() != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it ends too soon")
        except tarfile.TarError as error:
            raise ExtractionError(
                f"{path} is damaged or compressed ({error}); get it again, or unpack it to a plain .tar"
            ) from error
        splits = [self._splits[archive]] * len(groups) if self._splits[archive] else splits_of(g.key for g in groups)
        return [
            group._replace(sample=group.sample._replace(split=split)) if group.sample and split else group
            for group, split in zip(groups, splits, strict=True)
        ]

    @cached_property
    def _splits(self) -> dict[str, str | None]:
        return dict(zip(self.parts, splits_of(self.parts, are_shards=True), strict=True))


def _read(
    file: tarfile.TarFile, archive: str, key: PurePosixPath, repeat: str, members: _ByEnding, encoding: str
) -> _Group:
    def read(ending: str | None) -> bytes:
        content = file.extractfile(members[ending]) if ending else None
        return content.read(_LONGEST_TEXT) if content else b""

    def first(kinds: Sequence[str]) -> str | None:
        found = [ending for ending in members if _kind(ending) in kinds]
        return min(found, key=lambda own: (_is_mask(own), own.count("."), kinds.index(_kind(own)), own), default=None)

    image, text, label, record = map(first, (_PICTURE_KINDS, TEXT_SUFFIXES, [".cls"], [".json"]))
    if not image and not text:
        return _Group(key, members)
    content = read(text or record)
    decoded = content.decode(encoding, "replace").strip()
    caption = decoded if text else _caption(decoded)
    sample = Sample(
        f"{key}{repeat}", text=caption or None, label=read(label).decode(encoding, "replace").strip() or None
    )
    if "\ufffd" in caption and not _decodes(content, encoding):
        sample = sample._replace(text_fault=OTHER_ENCODING)
    if image:
        sample = sample._replace(
            image=f"{key}{image}", stored=(archive, members[image].offset_data, members[image].size)
        )
    return _Group(key, members, sample, image, text, (image, text, label, record if caption else None))


def _grouped(file: tarfile.TarFile, archive: str) -> Iterator[tuple[PurePosixPath, str, _ByEnding]]:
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
    pictures = {own.rpartition(".")[0] for own in endings if _kind(own) in IMAGE_SUFFIXES and not _is_mask(own)}
    texts = {own.rpartition(".")[0] for own in endings if _kind(own) in TEXT_SUFFIXES}
    is_one_sample = len(pictures & texts) < 2 and any(ending.count(".") == 1 for ending in endings)
    if is_one_sample or len(pictures) < 2:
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
            yield name, target if target is member else _renamed(target, member.name, member.offset)


def _renamed(member: tarfile.TarInfo, name: str, offset: int = 0) -> tarfile.TarInfo:
    other = copy.copy(member)
    other.name, other.offset = name, offset
    other.pax_headers = {key: value for key, value in member.pax_headers.items() if key not in ("path", "size")}
    return other


def _is_mask(ending: str) -> bool:
    return bool(MASK.search(ending))


def _kind(ending: str) -> str:
    return "." + ending.rpartition(".")[2].lower()


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeError:
        return False
    return True


def _caption(text: str) -> str:
    """img2dataset also keeps the text here."""
    caption = (record_in(text) or {}).get("caption")
    return caption.strip() if isinstance(caption, str) else ""
