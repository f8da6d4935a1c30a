"""A folder of images, in class folders or not, with or without side files of the same names, such as a .txt."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.bundled.bundles import Bundle, Bundles, record_in, with_new_text
from extractors.sources.sample import IMAGE_SUFFIXES, MASK, TEXT_SUFFIXES, Listing, Sample
from extractors.sources.splits import splits_of
from extractors.sources.walking import TABLE_ENDINGS, TAR_ENDINGS, not_read, visible_files
from extractors.sources.writing.chosen import NO_PLACE_FOR_ADDED_COLUMNS, Chosen, copy_file

NEEDS_A_TABLE = (
    "save the views in one file, as with numpy.savez('views.npz', first, second), and give that as the input; "
    "or give a table with a row for each vector"
)
_SPLITS = {"train", "test", "val", "valid", "validation", "dev"}


class Folders(Bundles):
    formats = ("folder",)

    def read(self, part: str | None) -> Listing:
        return list_folders(self.path, self.exclude)

    @cached_property
    def bundles(self) -> list[Bundle]:
        stems = [_stem(sample.image or sample.id) for sample in self.listing.samples]
        by_stem: dict[str, Bundle] = {stem: {} for stem in stems}
        used = {name for sample in self.listing.samples for name in (sample.image, sample.text_file)}
        for name in map(str, visible_files(self.path, self.exclude)):
            if name in used:
                continue
            stem = _owner(name, by_stem)
            if stem:
                ending = name[len(stem) + 1 :]
                by_stem[stem][ending] = self.path / name
        return [by_stem[stem] for stem in stems]

    def cells(self, sample: Sample, bundle: Bundle) -> dict[str, Any]:
        """Adds the class folder as a label, which another format would otherwise lose."""
        label = {"label": _class_folder(PurePosixPath(sample.id))} if self._has_classes else {}
        return label | super().cells(sample, bundle)

    @cached_property
    def _has_classes(self) -> bool:
        return len({_class_folder(PurePosixPath(sample.id)) for sample in self.listing.samples} - {None}) > 1

    @property
    def other_files(self) -> list[PurePosixPath]:
        owned = {file for position in range(len(self.bundles)) for file in self._files(position)}
        return [name for name in visible_files(self.path, self.exclude) if self.path / name not in owned]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        samples = self.listing.samples
        for position in compress(range(len(samples)), chosen.stays):
            for file in self._files(position):
                copy_file(file, chosen.place(to, file.relative_to(self.path)))
        uses = Counter(sample.text_file for sample in compress(samples, chosen.stays))
        for position, text in chosen.texts.items():
            if not chosen.stays[position]:
                continue
            sample = samples[position]
            if sample.text_file and uses[sample.text_file] > 1:
                raise ExtractionError(
                    f"{sample.text_file} is the text of several images", advice="drop all but the fixed one"
                )
            name = sample.text_file or f"{_stem(sample.id)}.txt"
            chosen.place(to, name).write_bytes(encoded(text, self.encoding))
            json_file = self.bundles[position].get("json")
            if isinstance(json_file, Path):
                record = record_in(json_file.read_text(self.encoding, "replace")) or {}
                fixed = with_new_text(record, sample.shown_text(self.root, self.encoding), text)
                if fixed != record:
                    chosen.place(to, json_file.relative_to(self.path)).write_text(json.dumps(fixed))
        return [NO_PLACE_FOR_ADDED_COLUMNS]

    def _files(self, position: int) -> list[Path]:
        sample = self.listing.samples[position]
        main_files = [self.path / name for name in (sample.image, sample.text_file) if name]
        side_files = [file for file in self.bundles[position].values() if isinstance(file, Path)]
        return main_files + side_files


def encoded(text: str, encoding: str) -> bytes:
    """A fixed text, in the encoding of the files around it."""
    try:
        return text.encode(encoding.removesuffix("-sig"))
    except UnicodeError:
        raise ExtractionError(
            f"{encoding} cannot hold the fixed text {text[:40]!r}", advice="export to a .parquet file"
        ) from None


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _owner(name: str, stems: Collection[str]) -> str | None:
    """The stem of the image that a side file belongs to, as 7.json, 7.jpg.json and 7-mask.png belong to 7.jpg."""
    for cut in range(len(name) - 1, name.rfind("/"), -1):
        if name[cut] not in "._-" or name[:cut] not in stems:
            continue
        if name[cut] == "." or _is_mask(name[cut:]):
            return name[:cut]
    return None


def _is_mask(ending: str) -> bool:
    return bool(MASK.fullmatch(_stem(ending)[1:]))


def list_folders(root: Path, exclude: Collection[str]) -> Listing:
    """An image's label is the folder that holds it, provided that there are several such folders."""
    if root.suffix.lower() == ".npy":
        raise ExtractionError(f"{root} holds only one view", advice=NEEDS_A_TABLE)
    if root.is_file():
        raise ExtractionError(
            f"{root} is no folder, table (.csv .tsv .json .jsonl .parquet), .tar file or matrix file (.mat .npz .h5)",
            advice="unpack or convert it",
        )
    files = visible_files(root, exclude)
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        advice = _advice_without_images(root, files)
        raise ExtractionError(f"{root} holds no images ({' '.join(sorted(IMAGE_SUFFIXES))})", advice=f"{advice}")
    # By stem. The earlier suffixes come last here, so that they win.
    texts = {
        path.with_suffix(""): str(path)
        for suffix in reversed(TEXT_SUFFIXES)
        for path in files
        if path.suffix.lower() == suffix
    }
    stems = {_stem(str(path)) for path in images}
    images = [path for path in images if path.with_suffix("") in texts or not _is_mask_of_another(str(path), stems)]
    labels = list(map(_class_folder, images))
    labelled = len(set(labels) - {None}) > 1
    samples = [
        Sample(
            str(path),
            str(path),
            text_file=texts.get(path.with_suffix("")) or texts.get(path),
            label=label if labelled else None,
            split=split,
        )
        for path, label, split in zip(images, labels, splits_of(images), strict=True)
    ]
    paired = {sample.text_file for sample in samples if sample.text_file}
    if 2 * len(paired) > len(samples):
        # Among pairs, a text whose image has gone is half a pair, and must show among the skipped.
        folders = {PurePosixPath(name).parent for name in paired}
        for stem, name in texts.items():
            if name not in paired and stem.parent in folders:
                samples.append(Sample(name, text_file=name))
    notes = []
    n_tars = sum(path.name.lower().endswith(TAR_ENDINGS) for path in files)
    if n_tars:
        notes.append(f"{n_tars} tar file(s) not read, since there are loose images such as {images[0]}")
    used = {name for sample in samples for name in (sample.image, sample.text_file)}
    others = [path for path in files if str(path) not in used and not path.name.lower().endswith(TAR_ENDINGS)]
    notes += not_read(others)
    if not paired and any(path.suffix.lower() in TABLE_ENDINGS for path in others):
        notes.append("if a table holds the captions, give that file as the input")
    lacks = {"text": "no image has a .txt file of its name; add those, or give a table of captions as the input"}
    return Listing(root, samples, reading=notes, lacks=lacks)


def _advice_without_images(root: Path, files: Sequence[PurePosixPath]) -> str:
    tables = [path for path in files if path.suffix.lower() in (*TABLE_ENDINGS, ".mat", ".npz", ".h5")]
    if tables:
        return f"give a file as the input, such as {root / tables[0]}"
    if any(path.suffix.lower() == ".npy" for path in files):
        return NEEDS_A_TABLE
    return "check the path"


def _is_mask_of_another(name: str, stems: Collection[str]) -> bool:
    cuts = (match.start() for match in re.finditer("[._-]", _stem(name)))
    return any(name[:cut] in stems and _is_mask(name[cut:]) for cut in cuts)


def _class_folder(image: PurePosixPath) -> str | None:
    # img2dataset writes 00012/000120034.jpg, and that folder is only a shard.
    is_in_shard = re.fullmatch(r"(\d{5,})/\1\d+", f"{image.parent.name}/{image.stem}")
    folders = image.parts[: -2 if is_in_shard else -1]
    return next((name for name in reversed(folders) if name.lower() not in _SPLITS), None)
