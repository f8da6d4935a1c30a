"""Where the files of an image go when an export makes new splits. All paths are relative to the input."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from extractors.sources.bundled.class_folders import FreeStems, with_stem
from extractors.sources.sample import Sample
from extractors.sources.splits import is_split_folder, without_split_words


class NewSplit:
    """The old splits' folders are merged, so that train/frog/ and test/frog/ both become frog/."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        """`samples` are all of the input's."""
        self._split_folders = _split_folders(samples)
        self._stems = FreeStems([])
        self._new_stems: dict[Path, str] = {}

    def places(self, image: Path, files: Sequence[Path]) -> dict[Path, Path]:
        """The path inside the new split of each of the image's `files`. None overwrites another image's."""
        split_folders = [folder for folder in image.parents if folder in self._split_folders]
        merged = {file: _merged(file, image, split_folders) for file in files}
        key = image.with_suffix("")  # images that share a stem share their side files
        if key not in self._new_stems:
            self._new_stems[key] = self._stems.take(list(merged.values()), image.stem)
        return {file: with_stem(new, image.stem, self._new_stems[key]) for file, new in merged.items()}


def _split_folders(samples: Iterable[Sample]) -> set[Path]:
    """Each image's outermost folder with a split's name, and any further one with no class beside it.

    So train/train/ is a split twice, unless there is a train/truck/ too.
    """
    children: dict[Path, set[Path]] = defaultdict(set)
    found = set()
    in_splits = set()
    for parent, split in {(Path(sample.id).parent, sample.split) for sample in samples}:
        folders = [*reversed(parent.parents), parent][1:]
        for folder in folders:
            children[folder.parent].add(folder)
        if split:
            found.add(next(folder for folder in folders if is_split_folder(folder.name)))
            in_splits.update(folders)
    for siblings in children.values():
        if all(is_split_folder(folder.name) for folder in siblings):
            found |= siblings & in_splits
    return found


def _merged(file: Path, image: Path, split_folders: Sequence[Path]) -> Path:
    """A side file may lie in a parallel folder, such as labels/train/ or train_captions/."""
    folders = list(file.parent.parts)
    for folder in split_folders:
        if folder.name in folders:
            folders.remove(folder.name)
    if split_folders:
        folders = [name if name in image.parent.parts else without_split_words(name) for name in folders]
    return Path(*folders, file.name)
