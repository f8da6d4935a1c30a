"""A folder of images, in class folders or not, with or without side files of the same names, such as a .txt."""

import glob
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.bundles import Bundle, Bundles, record_in, with_new_text
from extractors.sources.sample import IMAGE_SUFFIXES, MASK, TEXT_SUFFIXES, Listing, Sample
from extractors.sources.splits import splits_of
from extractors.sources.writing.chosen import NO_PLACE_FOR_OURS, Chosen, copy_file

TAR_ENDINGS = (".tar", ".tgz", ".txz", ".tbz2", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst", ".tar.lz4")
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".token", ".json", ".jsonl", ".ndjson", ".parquet")
NEEDS_A_TABLE = (
    "save the views in one file, as with numpy.savez('views.npz', first, second), and give that as the input; "
    "or give a table with a row for each vector"
)
_SPLITS = {"train", "test", "val", "valid", "validation", "dev"}


def visible_files(root: Path, exclude: Collection[str] = ()) -> list[PurePosixPath]:
    """Every file below `root`, relative to it, less hidden ones and those in `exclude`d folders."""
    return sorted(walk_visible(root, exclude), key=str)


def walk_visible(root: Path, exclude: Collection[str]) -> Iterator[PurePosixPath]:
    for folder, children, names in os.walk(root, onerror=_refuse, followlinks=True):
        here = Path(folder)
        children[:] = [
            child
            for child in children
            if not child.startswith(".")
            and child not in ("__MACOSX", "lost+found", *exclude)
            and not _loops(here / child)
        ]
        relative = PurePosixPath(here.relative_to(root).as_posix())
        yield from (relative / name for name in names if not name.startswith("."))


def in_numeric_order(name: object) -> str:
    """A key that sorts part2 before part10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))


def not_read(files: Iterable[PurePosixPath]) -> list[str]:
    """A note on what lies among the samples and is none. It may be where the captions are."""
    by_ending: dict[str, list[PurePosixPath]] = {}
    for path in files:
        by_ending.setdefault(path.suffix.lower(), []).append(path)
    # Tables first, and then the commonest.
    kinds = sorted(by_ending.items(), key=lambda kind: (kind[0] not in _TABLE_ENDINGS, -len(kind[1])))
    named = [
        ", ".join(map(str, paths)) if len(paths) < 4 else f"{len(paths):,} files such as {paths[0]}"
        for _, paths in kinds[:5]
    ]
    more = f" and {len(kinds) - 5} other kinds" if kinds[5:] else ""
    return [f"not read: {', '.join(named)}{more}"] if named else []


def folder_of_pictures(root: Path, names: Sequence[str]) -> str | None:
    """The one folder near `root` where these paths start, such as "../val2017/", if they do not start at `root`."""
    some = [name for name in names[:: len(names) // 5 + 1] if not Path(name).is_absolute()]
    if any(os.path.lexists(root / name) for name in some):
        return None
    for pattern in ("*/", "../", "../*/", "*/*/", "../*/*/"):
        folders = glob.glob(pattern, root_dir=root)  # noqa: PTH207  it gives them as they are to be written
        hits = Counter(folder for folder in folders for name in some if os.path.lexists(root / folder / name))
        if found := [folder for folder, count in hits.items() if 2 * count > len(some)]:
            return None if found[1:] else found[0]
    return None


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
            if name not in used and (stem := _owner(name, by_stem)):
                by_stem[stem][name[len(stem) + 1 :]] = self.path / name
        return [by_stem[stem] for stem in stems]

    def cells(self, sample: Sample, bundle: Bundle) -> dict[str, Any]:
        """Also its class folder, which another format would lose."""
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
                raise ExtractionError(f"{sample.text_file} is the text of several pictures; drop all but the fixed one")
            name = sample.text_file or f"{_stem(sample.id)}.txt"
            chosen.place(to, name).write_bytes(encoded(text, self.encoding))
            if isinstance(side := self.bundles[position].get("json"), Path):
                record = record_in(side.read_text(self.encoding, "replace")) or {}
                if (fixed := with_new_text(record, sample.shown_text(self.root, self.encoding), text)) != record:
                    chosen.place(to, side.relative_to(self.path)).write_text(json.dumps(fixed))
        return [NO_PLACE_FOR_OURS]

    def _files(self, position: int) -> list[Path]:
        sample = self.listing.samples[position]
        own = [self.path / name for name in (sample.image, sample.text_file) if name]
        return own + [file for file in self.bundles[position].values() if isinstance(file, Path)]


def encoded(text: str, encoding: str) -> bytes:
    """A fixed text, in the encoding of the files around it."""
    try:
        return text.encode(encoding.removesuffix("-sig"))
    except UnicodeError:
        raise ExtractionError(
            f"{encoding} cannot hold the fixed text {text[:40]!r}; export to a .parquet file"
        ) from None


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _owner(name: str, stems: Collection[str]) -> str | None:
    """The picture's name, less its ending, that a side file's starts with: 7.json, 7.jpg.json or 7-mask.png."""
    cuts = [at for at in range(len(name) - 1, name.rfind("/"), -1) if name[at] in "._-"]
    return next((name[:at] for at in cuts if name[:at] in stems and (name[at] == "." or _is_mask(name[at:]))), None)


def _is_mask(ending: str) -> bool:
    return bool(MASK.fullmatch(_stem(ending)[1:]))


def list_folders(root: Path, exclude: Collection[str]) -> Listing:
    """An image's label is the folder that holds it, provided that there are several such folders."""
    if root.suffix.lower() == ".npy":
        raise ExtractionError(f"{root} holds only one view; {NEEDS_A_TABLE}")
    if root.is_file():
        raise ExtractionError(
            f"{root} is no folder, table (.csv .tsv .json .jsonl .parquet), .tar file or matrix file (.mat .npz .h5); "
            "unpack or convert it"
        )
    files = visible_files(root, exclude)
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        tables = [path for path in files if path.suffix.lower() in (*_TABLE_ENDINGS, ".mat", ".npz", ".h5")]
        advice = f"give a file as the input, such as {root / tables[0]}" if tables else "check the path"
        advice = NEEDS_A_TABLE if not tables and any(path.suffix.lower() == ".npy" for path in files) else advice
        raise ExtractionError(f"{root} holds no images ({' '.join(sorted(IMAGE_SUFFIXES))}); {advice}")
    texts = {p.with_suffix(""): str(p) for ending in TEXT_SUFFIXES[::-1] for p in files if p.suffix.lower() == ending}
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
        samples += [Sample(n, text_file=n) for stem, n in texts.items() if n not in paired and stem.parent in folders]
    n_tars = sum(path.name.lower().endswith(TAR_ENDINGS) for path in files)
    passed_over = f"{n_tars} tar file(s) not read, since there are loose images such as {images[0]}"
    used = {name for sample in samples for name in (sample.image, sample.text_file)}
    others = [path for path in files if str(path) not in used and not path.name.lower().endswith(TAR_ENDINGS)]
    reading = ([passed_over] if n_tars else []) + not_read(others)
    if not paired and any(path.suffix.lower() in _TABLE_ENDINGS for path in others):
        reading.append("if a table holds the captions, give that file as the input")
    lacks = {"text": "no picture has a .txt file of its name; add those, or give a table of captions as the input"}
    return Listing(root, samples, reading=reading, lacks=lacks)


def _is_mask_of_another(name: str, stems: Collection[str]) -> bool:
    cuts = (cut.start() for cut in re.finditer("[._-]", _stem(name)))
    return any(name[:at] in stems and _is_mask(name[at:]) for at in cuts)


def _class_folder(image: PurePosixPath) -> str | None:
    # img2dataset writes 00012/000120034.jpg, and that folder is only a shard.
    is_in_shard = re.fullmatch(r"(\d{5,})/\1\d+", f"{image.parent.name}/{image.stem}")
    folders = image.parts[: -2 if is_in_shard else -1]
    return next((name for name in reversed(folders) if name.lower() not in _SPLITS), None)


def _refuse(error: OSError) -> None:
    """`os.walk` would pass over a folder that it may not read, and its samples would vanish unlisted."""
    raise error


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(parent) for parent in folder.parents)
