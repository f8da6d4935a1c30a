"""Before version 4, other files of an input were its samples, and some of a table's image paths were not understood.

A results folder has a row for each sample of that time, so its input is still listed by the rules of that time.
"""

from collections.abc import Sequence
from pathlib import Path

from corregen.curate.folder.output_folder import Origin
from extractors.sources.base import Source
from extractors.sources.bundled.archives import IMAGE_KINDS, Archives, MainEndings
from extractors.sources.bundled.folder_listing import image_samples
from extractors.sources.bundled.folders import Folders
from extractors.sources.bundled.side_files import folder_of, is_named_as_mask, stem
from extractors.sources.bundled.tar_members import ByEnding, best_ending
from extractors.sources.sample import IMAGE_SUFFIXES, TEXT_SUFFIXES, Listing, Sample
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.image_paths import as_on_disk
from extractors.sources.walking import visible_files

_OLD_IMAGE_SUFFIXES = IMAGE_SUFFIXES - {".hif", ".jpe", ".jp2", ".pbm", ".pnm"}
_OLD_IMAGE_KINDS = [kind for kind in IMAGE_KINDS if kind in _OLD_IMAGE_SUFFIXES or kind not in IMAGE_SUFFIXES]
_OLD_SYSTEM_FOLDERS = ("__MACOSX", "lost+found")


def as_listed_then(source: Source, origin: Origin) -> Source:
    """`source` is the input of the run that `origin` records, and has not been listed yet."""
    if "other columns" in origin.compared:  # as in every run since version 4
        return source
    if isinstance(source, Folders):
        return _OldFolders(source.path, source.labels, source.encoding, source.exclude)
    if isinstance(source, Archives):
        return _OldArchives(source.path, source.labels, source.encoding, source.exclude)
    if isinstance(source, Tabular):
        source.find_image = _old_image_path
    return source


class _OldFolders(Folders):
    """Every text beside an image was its caption, and no other was. Only its name made an image a mask."""

    def read(self, part: str | None) -> Listing:
        files = visible_files(self.path, self.exclude, _OLD_SYSTEM_FOLDERS)
        # Of several texts with one stem, that with the first of the suffixes is the caption.
        names = [str(file) for suffix in TEXT_SUFFIXES[::-1] for file in files if file.suffix.lower() == suffix]
        texts = {stem(name): name for name in names}
        images = [str(file) for file in files if file.suffix.lower() in _OLD_IMAGE_SUFFIXES]
        stems = set(map(stem, images))
        images = [name for name in images if stem(name) in texts or not is_named_as_mask(name, stems)]
        samples = image_samples(images, texts)

        paired = {sample.text_file for sample in samples if sample.text_file}
        if 2 * len(paired) > len(samples):
            folders = set(map(folder_of, paired))
            unpaired = (name for name in texts.values() if name not in paired and folder_of(name) in folders)
            samples += [Sample(name, text_file=name) for name in unpaired]
        return Listing(self.path, samples)


class _OldArchives(Archives):
    """Every text was a caption, with an image or without."""

    system_folders = ()

    def main_endings(self, path: Path, keys: Sequence[str], groups: Sequence[ByEnding]) -> list[MainEndings]:
        return [
            MainEndings(best_ending(members, _OLD_IMAGE_KINDS), best_ending(members, TEXT_SUFFIXES))
            for members in groups
        ]


def _old_image_path(root: Path, image: str) -> str:
    """A path that was not found stayed as it was written, even if it listed several images. Its row was skipped."""
    found = as_on_disk(root, image)
    is_found_only_now = image.startswith("file://") or found in (f"{image}.HEIC", f"{image}.heic")
    return image if found is None or is_found_only_now else found
