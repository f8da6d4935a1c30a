"""List a folder's samples: its images, each with its caption and its class if it has them."""

import glob
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from extractors.errors import ExtractionError
from extractors.sources.bundled.annotations import CHARACTERS_READ, are_annotations, describes_the_set
from extractors.sources.bundled.side_files import SideFile, folder_of, masks_among, side_files, stem
from extractors.sources.file_kinds import TABLE_ENDINGS, TAR_ENDINGS, described, ending_of, head_of
from extractors.sources.sample import IMAGE_SUFFIXES, TEXT_SUFFIXES, Listing, Sample
from extractors.sources.splits import splits_of
from extractors.sources.walking import not_read, visible_files

NEEDS_A_TABLE = (
    "save the views in one file, as with numpy.savez('views.npz', first, second), and give that as the input; "
    "or give a table with a row for each vector"
)
_SPLITS = {"train", "test", "val", "valid", "validation", "dev"}
_MATRIX_ENDINGS = (".mat", ".npz", ".h5")
_NO_CAPTIONS = "no image has a .txt file of its name; add those, or give a table of captions as the input"
# A parallel folder holds the captions if it has a text for this share of the images in the folders that it serves.
_LEAST_CAPTIONED = 0.5


class _Captions(NamedTuple):
    files: list[SideFile]
    why_others_are_not: list[str]


def list_folders(root: Path, exclude: Collection[str]) -> Listing:
    """An image's label is the folder that holds it, provided that there are several such folders."""
    if root.is_file():
        raise _no_input(root)
    files = visible_files(root, exclude)
    images = [str(path) for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise _without_images(root, files)
    texts = [str(path) for path in files if path.suffix.lower() in TEXT_SUFFIXES]
    # A mask with a caption of its own is a sample.
    captioned = set(map(stem, texts))
    masks = {name for name in masks_among(images) if stem(name) not in captioned}
    images = [name for name in images if name not in masks]
    captions = _captions(root, images, texts)
    samples = image_samples(images, _by_name(captions.files))
    samples += [Sample(name, text_file=name) for name in _captions_without_image(samples, texts)]
    folders = sorted({file.folder for file in captions.files})
    notes = [f"the captions are in {folder}/" for folder in folders if folder]
    why_others_are_not = captions.why_others_are_not or _note_on_unplaced_texts(samples, texts)
    notes += why_others_are_not
    notes += _notes_on_other_files(files, samples)
    if not captions.files:
        notes += _note_on_texts_outside(root, images[0])
    return Listing(root, samples, reading=notes, lacks={"text": "; ".join(why_others_are_not) or _NO_CAPTIONS})


def class_folder(image: PurePosixPath) -> str | None:
    # img2dataset writes 00012/000120034.jpg, and that folder is only a shard.
    is_in_shard = re.fullmatch(r"(\d{5,})/\1\d+", f"{image.parent.name}/{image.stem}")
    folders = image.parts[: -2 if is_in_shard else -1]
    return next((name for name in reversed(folders) if name.lower() not in _SPLITS), None)


def _captions(root: Path, images: Sequence[str], texts: Sequence[str]) -> _Captions:
    """The text files that are captions, the best first. Those beside the images come before a parallel folder."""

    def start_of(file: SideFile) -> str:
        try:
            with (root / file.name).open("rb") as opened:
                return opened.read(CHARACTERS_READ).decode("utf-8-sig", "replace")
        except OSError:  # its row will be skipped, with the reason
            return ""

    groups: dict[tuple[str, str], list[SideFile]] = {}
    for file in side_files(images, texts):
        groups.setdefault((file.folder, PurePosixPath(file.name).suffix.lower()), []).append(file)
    notes = []
    by_folder: dict[str, list[SideFile]] = {}
    for folder, ending in sorted(groups, key=lambda group: (TEXT_SUFFIXES.index(group[1]), group[0])):
        group = groups[folder, ending]
        if are_annotations(group, start_of):
            notes.append(f"the files such as {group[0].name} hold boxes or other numbers, so they are no captions")
        else:
            by_folder.setdefault(folder, []).extend(group)
    beside = by_folder.pop("", [])
    if len(beside) > _LEAST_CAPTIONED * len(images):
        return _Captions(beside, notes)
    return _Captions(beside + _parallel_captions(root, images, by_folder), notes)


def _parallel_captions(root: Path, images: Sequence[str], by_folder: dict[str, list[SideFile]]) -> list[SideFile]:
    """Each folder of images may have its own folder of captions, as train_images/ has train_captions/."""
    n_images = Counter(map(folder_of, images))
    captions_folders: dict[str, str] = {}
    captions = []
    for folder, files in by_folder.items():
        served = {folder_of(file.owner) for file in files}
        if len(files) <= _LEAST_CAPTIONED * sum(n_images[name] for name in served):
            continue
        served_twice = served & captions_folders.keys()
        if served_twice:
            raise ExtractionError(
                f"{root}: the folders {captions_folders[min(served_twice)]} and {folder} could each hold the captions",
                advice="move all but one of them out of it",
            )
        captions_folders |= dict.fromkeys(served, folder)
        captions += files
    return captions


def _by_name(captions: Sequence[SideFile]) -> dict[str, str]:
    """By what the caption's name stands for: the stem of its image, or for 7.jpg.txt the image itself."""
    by_name: dict[str, str] = {}
    for file in captions:
        base_name = stem(file.name).rpartition("/")[2]
        by_name.setdefault(str(PurePosixPath(folder_of(file.owner), base_name)), file.name)
    return by_name


def image_samples(images: Sequence[str], captions: Mapping[str, str]) -> list[Sample]:
    """`captions` has the text files, each by its image's stem or whole name."""
    labels = [class_folder(PurePosixPath(name)) for name in images]
    is_labelled = len(set(labels) - {None}) > 1
    return [
        Sample(
            name,
            name,
            text_file=captions.get(stem(name)) or captions.get(name),
            label=label if is_labelled else None,
            split=split,
        )
        for name, label, split in zip(images, labels, splits_of(images), strict=True)
    ]


def _captions_without_image(samples: Sequence[Sample], texts: Sequence[str]) -> list[str]:
    """Among pairs, a caption whose image has gone is half a pair, and must show as one. A list of classes is not."""
    paired = {sample.text_file for sample in samples if sample.text_file}
    if 2 * len(paired) <= len(samples):
        return []
    places = {(folder_of(name), PurePosixPath(name).suffix.lower()) for name in paired}
    are_numbered = all(map(_has_digit, paired))
    owned = {file.name for file in side_files([sample.id for sample in samples], set(texts) - paired)}

    def is_caption(name: str) -> bool:
        path = PurePosixPath(name)
        if name in paired or name in owned or (folder_of(name), path.suffix.lower()) not in places:
            return False
        return not describes_the_set(path.stem) and (_has_digit(name) or not are_numbered)

    return list(filter(is_caption, texts))


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name.rpartition("/")[2]))


def _notes_on_other_files(files: Sequence[PurePosixPath], samples: Sequence[Sample]) -> list[str]:
    notes = []
    n_tars = sum(path.name.lower().endswith(TAR_ENDINGS) for path in files)
    if n_tars:
        notes.append(f"{n_tars} tar file(s) not read, since there are loose images such as {samples[0].id}")
    used = {name for sample in samples for name in (sample.image, sample.text_file)}
    others = [path for path in files if str(path) not in used and not path.name.lower().endswith(TAR_ENDINGS)]
    notes += not_read(others)
    if not any(sample.text_file for sample in samples) and _tables_among(others):
        notes.append("if a table holds the captions, give that file as the input")
    return notes


def _note_on_unplaced_texts(samples: Sequence[Sample], texts: Sequence[str]) -> list[str]:
    """Text files may have the names of the images that lack a caption, in a place that does not say whose they are."""
    uncaptioned = {PurePosixPath(sample.id).stem for sample in samples if not sample.text_file}
    used = {sample.text_file for sample in samples}
    unplaced = [name for name in texts if name not in used and PurePosixPath(name).stem in uncaptioned]
    if len(unplaced) <= _LEAST_CAPTIONED * len(uncaptioned):
        return []
    return [f"if files such as {unplaced[0]} are the captions, move each beside its image"]


def _note_on_texts_outside(root: Path, image: str) -> list[str]:
    """The input may be images/, with captions/ beside it."""
    place = root.resolve()
    texts = (path for path in place.parent.glob(f"*/{glob.escape(stem(image))}.txt") if not path.is_relative_to(place))
    found = next(texts, None)
    return [f"if files such as {found} are the captions, give {place.parent} as the input"] if found else []


def _tables_among(files: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    """The likeliest first. Many text or JSON files are one for each sample, and no table."""
    counts = Counter(map(ending_of, files))
    loose_endings = (".txt", ".json")
    tables = [path for path in files if ending_of(path) in (*TABLE_ENDINGS, *_MATRIX_ENDINGS)]
    tables = [path for path in tables if ending_of(path) not in loose_endings or counts[ending_of(path)] <= 10]
    return sorted(tables, key=lambda path: ending_of(path) in loose_endings)


def _no_input(path: Path) -> ExtractionError:
    """The error for a file whose ending no layout reads."""
    if path.suffix.lower() == ".npy":
        return ExtractionError(f"{path} holds only one view", advice=NEEDS_A_TABLE)
    found = described(head_of(path))
    if found is None or found == "empty":
        return ExtractionError(
            f"{path} is no folder, table (.csv .tsv .json .jsonl .parquet .arrow .xlsx), .tar file "
            "or matrix file (.mat .npz .h5)",
            advice="convert it, or give it its true ending",
        )
    advice = "save the rows as a .csv, .xlsx or .parquet file"
    if found.startswith("an archive"):
        advice = "unpack it, and give what it holds"
    elif found.startswith("an image"):
        advice = "give a folder of images, or a table that lists them"
    return ExtractionError(f"{path} is {found}, and a file with its ending is not read as an input", advice=advice)


def _without_images(root: Path, files: Sequence[PurePosixPath]) -> ExtractionError:
    if not files:
        return ExtractionError(f"{root} holds no images or other files", advice="check the path")
    commonest, count = Counter(path.suffix.lower() for path in files).most_common(1)[0]
    example = next(path for path in files if path.suffix.lower() == commonest)
    found = described(head_of(root / example)) if (root / example).is_file() else None
    problem = f"{root} holds no images that can be read, but {count:,} file(s) such as {example}"
    if found:
        problem += f", which is {found}"
    tables = _tables_among(files)
    if tables:
        return ExtractionError(problem, advice=f"give a file as the input, such as {root / tables[0]}")
    if any(path.suffix.lower() == ".npy" for path in files):
        return ExtractionError(problem, advice=NEEDS_A_TABLE)
    return ExtractionError(problem, advice=f"images are read from {' '.join(sorted(IMAGE_SUFFIXES))} files")
