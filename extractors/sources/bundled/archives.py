"""WebDataset tar files, read in place. A sample is the members whose names agree up to the first dot."""

import io
import json
import re
import tarfile
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, NamedTuple

from extractors.errors import OTHER_ENCODING, ExtractionError
from extractors.sources.bundled.annotations import CHARACTERS_READ, are_annotations, describes_the_set
from extractors.sources.bundled.bundles import Bundle, Bundles, encoded, record_in, with_new_text
from extractors.sources.bundled.tar_members import ByEnding, best_ending, grouped_members, renamed
from extractors.sources.file_kinds import TAR_ENDINGS
from extractors.sources.sample import IMAGE_SUFFIXES, TEXT_SUFFIXES, Listing, Sample
from extractors.sources.splits import splits_of
from extractors.sources.stored import Member
from extractors.sources.walking import SYSTEM_FOLDERS, files_to_carry, not_read, unless_loose_images
from extractors.sources.writing.chosen import Chosen, records_of

_LONGEST_TEXT = 4_000_000
_MOST_ENDINGS_SHOWN = 10
_REPEAT = re.compile(r"#\d+$")
# Beside a photo, a PNG is likelier to be its mask. DALLE-pytorch's shards have .img.
IMAGE_KINDS = [*sorted(IMAGE_SUFFIXES - {".png"}), ".png", ".img", ".image"]


class MainEndings(NamedTuple):
    """Those of a group's image and caption."""

    image: str | None
    text: str | None


class _Group(NamedTuple):
    """The members that share a key. They are a sample if one of them is an image or a text."""

    key: PurePosixPath
    members: ByEnding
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
    system_folders: ClassVar[Collection[str]] = SYSTEM_FOLDERS
    """The members in folders of these names are not read."""

    def fits(self) -> bool:
        return bool(self.parts)

    @cached_property
    def parts(self) -> list[str]:
        """`path` may be a tar file itself. A folder with any image outside its tar files is a folder of images."""
        if self.path.is_file():
            return ["."] if self.path.suffix.lower() == ".tar" else []
        files = unless_loose_images(self.path, self.exclude)
        return sorted(str(path) for path in files if path.name.lower().endswith(TAR_ENDINGS))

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
            unread += [path for path in self.other_files if not path.name.startswith(".")]
        notes = []
        n_repeats = sum(bool(_REPEAT.search(sample.id)) for sample in samples)
        if n_repeats:
            notes.append(f"{n_repeats:,} samples repeat an earlier one's name, and have #2 or more in their ids")
        return Listing(self.path, samples, reading=notes + not_read(unread), lacks=lacks)

    @property
    def other_files(self) -> list[PurePosixPath]:
        files = files_to_carry(self.path, self.exclude) if self.path.is_dir() else []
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
            kept: list[tuple[_Group, int, dict[str, Any]]] = []
            for group in self._groups(archive):
                if not group.sample:
                    kept.append((group, -1, {}))
                    continue
                position, added = next(added_by_position)
                if chosen.stays[position]:
                    kept.append((group, position, added))
            if not any(group.sample for group, _, _ in kept):
                continue
            name = self.path.name if archive == "." else archive
            target = chosen.place(to, name) if to.is_dir() else to
            with tarfile.open(target, "a") as file:
                for group, position, added in sorted(kept, key=lambda entry: entry[0].offset):
                    values = chosen.values.get(position)
                    corrected = self.with_values(self.bundles[position], values) if values else {}
                    self._write(file, self.path / archive, group, chosen.texts.get(position), corrected, added)
        return []

    def _write(
        self,
        file: tarfile.TarFile,
        path: Path,
        group: _Group,
        text: str | None,
        corrected: dict[str, bytes],
        added: dict[str, Any],
    ) -> None:
        """Copy a group from the tar file, with any fixed `text` and `corrected` files, and our `added` columns."""
        contents = {
            ending: Member(path, member.offset_data, member.size).read_bytes()
            for ending, member in group.members.items()
        }
        contents |= {f".{ending}": content for ending, content in corrected.items()}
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
            member = renamed(group.members.get(ending, first_member), stem + ending)
            member.size = len(content)
            file.addfile(member, io.BytesIO(content))

    def main_endings(self, path: Path, keys: Sequence[str], groups: Sequence[ByEnding]) -> list[MainEndings]:
        """For each group of the tar file at `path`. The `keys` are without their folders."""
        text_kinds = _caption_kinds(path, groups)
        endings = []
        for key, members in zip(keys, groups, strict=True):
            image = best_ending(members, IMAGE_KINDS)
            is_about_the_set = not image and describes_the_set(key)
            endings.append(MainEndings(image, None if is_about_the_set else best_ending(members, text_kinds)))
        _check_captions_are_beside(path, keys, groups, endings)
        return endings

    def _groups(self, archive: str) -> list[_Group]:
        path = self.path / archive
        try:
            with tarfile.open(path, "r:") as file:
                found = list(grouped_members(file, archive, self.system_folders))
                endings = self.main_endings(path, [key.name for key, *_ in found], [members for *_, members in found])
                groups = [
                    _read_group(file, archive, *group, main, self.encoding)
                    for group, main in zip(found, endings, strict=True)
                ]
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


def _check_captions_are_beside(
    path: Path, keys: Sequence[str], groups: Sequence[ByEnding], endings: Sequence[MainEndings]
) -> None:
    """A packed folder may have images/7.jpg and captions/7.txt, which would be two halves of a pair each."""
    uncaptioned = {key for key, main in zip(keys, endings, strict=True) if main.image and not main.text}
    apart = [
        members[main.text]
        for key, members, main in zip(keys, groups, endings, strict=True)
        if main.text and not main.image and key in uncaptioned
    ]
    if 2 * len(apart) > sum(bool(main.image) for main in endings):
        example = apart[0].name
        raise ExtractionError(
            f"{path} has its captions, such as {example}, in another folder than their images",
            advice="unpack it, and give the folder",
        )


def _caption_kinds(path: Path, groups: Sequence[ByEnding]) -> list[str]:
    """The endings of text files, but any whose members hold boxes."""

    def start_of(member: tarfile.TarInfo) -> str:
        return Member(path, member.offset_data, min(member.size, CHARACTERS_READ)).read_bytes().decode(errors="replace")

    def members_of(kind: str) -> list[tarfile.TarInfo]:
        endings = (best_ending(group, [kind]) for group in groups)
        return [group[ending] for group, ending in zip(groups, endings, strict=True) if ending]

    return [kind for kind in TEXT_SUFFIXES if not are_annotations(members_of(kind), start_of)]


def _read_group(
    file: tarfile.TarFile,
    archive: str,
    key: PurePosixPath,
    repeat: str,
    members: ByEnding,
    main_endings: MainEndings,
    encoding: str,
) -> _Group:
    def read(ending: str | None) -> bytes:
        content = file.extractfile(members[ending]) if ending else None
        return content.read(_LONGEST_TEXT) if content else b""

    image_ending, text_ending = main_endings
    label_ending = best_ending(members, [".cls"])
    json_ending = best_ending(members, [".json"])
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
