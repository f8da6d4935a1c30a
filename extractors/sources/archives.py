"""WebDataset tar files, read in place. A sample is the members whose names agree up to the first dot."""

import json
import os
import tarfile
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from extractors.errors import ExtractionError
from extractors.sources.folders import visible_files
from extractors.sources.sample import IMAGE_SUFFIXES, Listing, Sample

_LONGEST_TEXT = 4_000_000


def find_archives(root: Path, exclude: Collection[str]) -> list[str]:
    """Relative to `root`, which may be one itself. A folder with any image outside them is a folder of images."""
    if root.is_file():
        return ["."] * (root.suffix.lower() == ".tar")
    for _, _, names in os.walk(root):
        if any(PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES and name[0] != "." for name in names):
            return []
    files = visible_files(root, exclude)
    if any(path.suffix.lower() in IMAGE_SUFFIXES for path in files):  # behind a link
        return []
    return [str(path) for path in files if path.name.lower().endswith((".tar", ".tar.gz", ".tgz"))]


def list_archives(root: Path, archives: Sequence[str], encoding: str) -> Listing:
    samples = []
    for archive in archives:
        try:
            with tarfile.open(root / archive, "r:") as file:
                samples += _samples(file, archive, encoding)
                # tarfile takes a cut or damaged header for the end, where zeros should be.
                with (root / archive).open("rb") as raw:
                    raw.seek(file.offset)
                    if raw.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                        raise tarfile.ReadError("it ends too soon")
        except tarfile.TarError as error:
            raise ExtractionError(
                f"{root / archive} is damaged or compressed ({error}); get it again, or unpack it to a plain .tar"
            ) from error
    return Listing(root, samples)


def _samples(file: tarfile.TarFile, archive: str, encoding: str) -> list[Sample]:
    groups: dict[PurePosixPath, dict[str, tarfile.TarInfo]] = {}
    for member in file:
        path = PurePosixPath(archive, member.name.lstrip("/"))
        if member.isfile() and not path.name.startswith("."):
            stem, _, ending = path.name.partition(".")
            groups.setdefault(path.with_name(stem), {})[f".{ending}"] = member

    def text_of(member: tarfile.TarInfo | None) -> str:
        content = member and file.extractfile(member)
        return content.read(_LONGEST_TEXT).decode(encoding, "replace").strip() if content else ""

    samples = []
    for key, members in groups.items():
        by_kind = {PurePosixPath(f"x{ending}").suffix.lower(): ending for ending in sorted(members, key=len)[::-1]}
        image = next((ending for kind, ending in sorted(by_kind.items()) if kind in IMAGE_SUFFIXES), None)
        text, label, record = (members.get(by_kind.get(kind, "")) for kind in (".txt", ".cls", ".json"))
        caption = text_of(text) if text else _caption(text_of(record))
        sample = Sample(str(key), text=caption or None, label=text_of(label) or None)
        if image:
            place = archive, members[image].offset_data, members[image].size
            sample = sample._replace(image=f"{key}{image}", stored=place)
        if image or text:
            samples.append(sample)
    return samples


def _caption(record: str) -> str:
    """img2dataset also keeps the text here."""
    try:
        caption = json.loads(record)["caption"]
    except (ValueError, KeyError, TypeError):
        return ""
    return caption if isinstance(caption, str) else ""
