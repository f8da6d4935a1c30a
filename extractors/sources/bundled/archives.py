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
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from extractors.errors import OTHER_ENCODING, ExtractionError
from extractors.sources.bundled.bundles import Bundle, Bundles, record_in, with_new_text
from extractors.sources.bundled.folders import encoded
from extractors.sources.sample import IMAGE_SUFFIXES, MASK, TEXT_SUFFIXES, Listing, Sample
from extractors.sources.splits import splits_of
from extractors.sources.stored import Member
from extractors.sources.walking import TAR_ENDINGS, not_read, visible_files, walk_visible
from extractors.sources.writing.chosen import Chosen, records_of

_LONGEST_TEXT = 4_000_000
_MOST_ENDINGS_SHOWN = 10
_ByEnding = dict[str, tarfile.TarInfo]
# A member's position in its tar file, its ending, and the member.
_Placed = tuple[int, str, tarfile.TarInfo]
_REPEAT = re.compile(r"#\d+$")
# Beside a photo, a PNG is likelier to be its mask. DALLE-pytorch's shards have .img.
_IMAGE_KINDS = [*sorted(IMAGE_SUFFIXES - {".png"}), ".png", ".img", ".image"]


class _Group(NamedTuple):
    """The members that share a key. They are a sample if one of them is an image or a text."""

    key: PurePosixPath
    members: _ByEnding
    sample: Sample | None = None
    image_ending: str | None = None
    text_ending: str | None = None
    used_endings: tuple[str | None, ...] = ()

    @property
    def offset(self) -> int:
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
                if group.sample:
                    samples.append(group.sample)
                for ending in group.members:
                    if ending not in group.used_endings:
                        unread.append(group.key.with_name(group.key.name + ending))
        unread_endings = list(dict.fromkeys(path.suffix or path.name for path in unread))
        found = ", ".join(unread_endings[:_MOST_ENDINGS_SHOWN]) or "nothing else"
        lacks = {
            kind: f"no member ends in {endings}, and it has {found}; rename the {kind}s' members"
            for kind, endings in (("image", ".jpg, .png or the like"), ("text", ".txt"))
        }
        if not part:
            unread += self.other_files
        notes = []
        n_repeats = sum(bool(_REPEAT.search(sample.id)) for sample in samples)
        if n_repeats:
            notes.append(f"{n_repeats:,} samples repeat an earlier one's name, and have #2 or more in their ids")
        return Listing(self.path, samples, reading=notes + not_read(unread), lacks=lacks)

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
                if ending not in (group.image_ending, group.text_ending)
            }
            for archive in self.parts
            for group in self._groups(archive)
            if group.sample
        ]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        """Each tar file keeps its name and its order, unless `to` is one file for all. Our columns join the .json."""
        added_by_position = enumerate(records_of(chosen.added))
        for archive in self.parts:
            kept: list[tuple[_Group, str | None, dict[str, Any]]] = []
            for group in self._groups(archive):
                if not group.sample:
                    kept.append((group, None, {}))
                    continue
                position, added = next(added_by_position)
                if chosen.stays[position]:
                    kept.append((group, chosen.texts.get(position), added))
            if not any(group.sample for group, _, _ in kept):
                continue
            name = self.path.name if archive == "." else archive
            target = chosen.place(to, name) if to.is_dir() else to
            with tarfile.open(target, "a") as file:
                for group, text, added in sorted(kept, key=lambda entry: entry[0].offset):
                    self._write(file, self.path / archive, group, text, added)
        return []

    def _write(self, file: tarfile.TarFile, path: Path, group: _Group, text: str | None, added: dict[str, Any]) -> None:
        """Copy a group from the tar file at `path`, with its fixed `text`, if any, and our `added` columns."""
        contents = {
            ending: Member(path, member.offset_data, member.size).read_bytes()
            for ending, member in group.members.items()
        }
        if group.sample:
            json_ending = next((ending for ending in contents if ending.lower() == ".json"), ".json")
            record = record_in(contents.get(json_ending, b"{}").decode(self.encoding, "replace"))
            if text is not None:
                if record:
                    record = with_new_text(record, group.sample.text, text)
                if group.text_ending or not group.sample.text:
                    contents[group.text_ending or ".txt"] = encoded(text, self.encoding)
            if record is None:  # its .json is not an object, so our columns need a member of their own
                contents[".corregen.json"] = json.dumps(added).encode()
            else:
                contents[json_ending] = json.dumps(record | added).encode()
        first_ending, first_member = next(iter(group.members.items()))
        stem = first_member.name.removesuffix(first_ending)
        for ending, content in contents.items():
            member = _renamed(group.members.get(ending, first_member), stem + ending)
            member.size = len(content)
            file.addfile(member, io.BytesIO(content))

    def _groups(self, archive: str) -> list[_Group]:
        path = self.path / archive
        try:
            with tarfile.open(path, "r:") as file:
                groups = [_read_group(file, archive, *found, self.encoding) for found in _grouped(file, archive)]
                # tarfile takes a cut or damaged header for the end, where zeros should be.
                if Member(path, file.offset, tarfile.BLOCKSIZE).read_bytes() != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it ends too soon")
        except tarfile.TarError as error:
            raise ExtractionError(
                f"{path} is damaged or compressed ({error})", advice="get it again, or unpack it to a plain .tar"
            ) from error
        if self._splits[archive]:
            splits = [self._splits[archive]] * len(groups)
        else:
            splits = splits_of(group.key for group in groups)
        return [
            group._replace(sample=group.sample._replace(split=split)) if group.sample and split else group
            for group, split in zip(groups, splits, strict=True)
        ]

    @cached_property
    def _splits(self) -> dict[str, str | None]:
        return dict(zip(self.parts, splits_of(self.parts, are_shards=True), strict=True))


def _read_group(
    file: tarfile.TarFile, archive: str, key: PurePosixPath, repeat: str, members: _ByEnding, encoding: str
) -> _Group:
    def read(ending: str | None) -> bytes:
        content = file.extractfile(members[ending]) if ending else None
        return content.read(_LONGEST_TEXT) if content else b""

    image_ending = _best_ending(members, _IMAGE_KINDS)
    text_ending = _best_ending(members, TEXT_SUFFIXES)
    label_ending = _best_ending(members, [".cls"])
    json_ending = _best_ending(members, [".json"])
    if not image_ending and not text_ending:
        return _Group(key, members)
    content = read(text_ending or json_ending)
    decoded = content.decode(encoding, "replace").strip()
    caption = decoded if text_ending else _caption_in_json(decoded)
    label = read(label_ending).decode(encoding, "replace").strip()
    sample = Sample(f"{key}{repeat}", text=caption or None, label=label or None)
    if "\ufffd" in caption and not _decodes(content, encoding):
        sample = sample._replace(text_fault=OTHER_ENCODING)
    if image_ending:
        image = members[image_ending]
        sample = sample._replace(image=f"{key}{image_ending}", stored=(archive, image.offset_data, image.size))
    used_endings = (image_ending, text_ending, label_ending, json_ending if caption else None)
    return _Group(key, members, sample, image_ending, text_ending, used_endings)


def _best_ending(members: _ByEnding, kinds: Sequence[str]) -> str | None:
    """The ending to read, among those of `kinds`: not a mask's, then with the fewest dots, then the earliest kind."""

    def rank(ending: str) -> tuple[bool, int, int, str]:
        return _is_mask(ending), ending.count("."), kinds.index(_kind(ending)), ending

    return min((ending for ending in members if _kind(ending) in kinds), key=rank, default=None)


def _grouped(file: tarfile.TarFile, archive: str) -> Iterator[tuple[PurePosixPath, str, _ByEnding]]:
    """Yield each group's key, the suffix such as #2 that tells it from earlier ones with that key, and its members."""
    by_key: dict[PurePosixPath, list[_Placed]] = {}
    for place, (name, member) in enumerate(_visible_members(file)):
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


def _occurrences(placed: list[_Placed]) -> list[_ByEnding]:
    """Split a key's members into samples, since joining tar files repeats their names.

    If all endings occur equally often, the n-th of each belong together. Otherwise only neighbours do.
    """
    counts = Counter(ending for _, ending, _ in placed)
    if len(set(counts.values())) == 1:
        seen: Counter[str] = Counter()
        samples: dict[int, _ByEnding] = {}
        for _, ending, member in placed:
            seen[ending] += 1
            samples.setdefault(seen[ending], {})[ending] = member
        return list(samples.values())
    runs: list[_ByEnding] = []
    previous_place = -1
    for place, ending, member in placed:
        if not runs or place > previous_place + 1 or ending in runs[-1]:
            runs.append({})
        runs[-1][ending] = member
        previous_place = place
    return runs


def _visible_members(file: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Yield the files that are not hidden, with their names. A link stands for its target, if the tar file has it."""
    by_name = {posixpath.normpath(member.name): member for member in file}
    for member in file.getmembers():
        name = posixpath.normpath(member.name)
        if any(part.startswith(".") and part != ".." for part in name.split("/")):
            continue
        target: tarfile.TarInfo | None = member
        if member.linkname:
            start = posixpath.dirname(name) if member.issym() else ""
            target = by_name.get(posixpath.normpath(posixpath.join(start, member.linkname)))
        if target and target.isfile():
            yield name, target if target is member else _renamed(target, member.name, member.offset)


def _renamed(member: tarfile.TarInfo, name: str, offset: int = 0) -> tarfile.TarInfo:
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


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeError:
        return False
    return True


def _caption_in_json(text: str) -> str:
    """img2dataset also keeps the caption in the .json member."""
    caption = (record_in(text) or {}).get("caption")
    return caption.strip() if isinstance(caption, str) else ""
