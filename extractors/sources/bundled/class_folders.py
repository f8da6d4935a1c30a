"""Where the files of an image go when it is given another class."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path, PurePosixPath

from extractors.errors import ExtractionError
from extractors.sources.bundled.folder_listing import class_folder
from extractors.sources.bundled.side_files import stem
from extractors.sources.sample import Sample

_LONGEST_NAME_BYTES = 255


class FreeStems:
    """A side file belongs to the image with its stem, so that must be free too, on a disk that ignores case."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._taken = {stem(str(file)).casefold() for file in files}

    def take(self, wanted: Sequence[Path], old_stem: str) -> str:
        """A stem for an image's `wanted` files: the old one, or that with a suffix such as -2 if any is taken."""
        for number in count(1):
            new_stem = old_stem if number == 1 else f"{old_stem}-{number}"
            stems = {stem(str(with_stem(file, old_stem, new_stem))).casefold() for file in wanted}
            if self._taken.isdisjoint(stems):
                break
        self._taken |= stems
        return new_stem


def with_stem(file: Path, old_stem: str, new_stem: str) -> Path:
    """`file` is an image or one of its side files, such as 7-mask.png."""
    return file.with_name(file.name.replace(old_stem, new_stem, 1))


class ClassFolders:
    """All paths are relative to the input."""

    def __init__(self, samples: Iterable[Sample], files: Iterable[Path]) -> None:
        self._stems = FreeStems(files)
        self._folders: dict[tuple[str | None, str], set[Path]] = defaultdict(set)
        for sample in samples:
            label = class_folder(PurePosixPath(sample.id))
            if label:
                self._folders[sample.split, label].add(_up_to(Path(sample.id), label))
        # As in animals/dog and vehicles/truck. Where a class has several folders, their parents are batches.
        self._parents_follow_class = all(len(folders) == 1 for folders in self._folders.values())

    def moves(self, sample: Sample, files: Sequence[Path], label: str) -> dict[Path, Path]:
        """The new path of each of the sample's `files`. It stays in its split, and overwrites nothing."""
        is_hidden = label.startswith(".") or label != label.strip()
        is_one_name = label.isprintable() and "/" not in label and len(label.encode()) <= _LONGEST_NAME_BYTES
        if is_hidden or not is_one_name or class_folder(PurePosixPath(label, "image")) != label:
            raise ExtractionError(f"the new label of {sample.id}, {label[:60]!r}, cannot name a class folder")
        moved = {file: self._in_class(file, sample, label) for file in files}
        old_stem = Path(sample.id).stem
        new_stem = self._stems.take([new for old, new in moved.items() if new != old], old_stem)
        return {old: with_stem(new, old_stem, new_stem) for old, new in moved.items()}

    def _in_class(self, file: Path, sample: Sample, label: str) -> Path:
        old_label = class_folder(PurePosixPath(sample.id))
        if old_label is None or old_label not in file.parent.parts:
            return file.parent / label / file.name if file.parent == Path(sample.id).parent else file
        old_folder = _up_to(file, old_label)
        existing = self._folders.get((sample.split, label))
        is_beside_image = old_folder == _up_to(Path(sample.id), old_label)
        follows_class = is_beside_image and self._parents_follow_class
        new_folder = min(existing) if existing and follows_class else old_folder.with_name(label)
        return new_folder / file.relative_to(old_folder)


def _up_to(file: Path, folder_name: str) -> Path:
    """The file's nearest parent of that name."""
    return next(parent for parent in file.parents if parent.name == folder_name)
