"""A folder of images, in class folders or not, with or without side files of the same names, such as a .txt."""

import json
from collections import Counter
from functools import cached_property
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.bundled.bundles import Bundle, Bundles, encoded, record_in, with_new_text
from extractors.sources.bundled.folder_listing import class_folder, list_folders
from extractors.sources.bundled.side_files import side_files, stem
from extractors.sources.sample import Listing, Sample
from extractors.sources.walking import files_to_carry, visible_files
from extractors.sources.writing.chosen import NO_PLACE_FOR_ADDED_COLUMNS, Chosen, copy_file


class Folders(Bundles):
    formats = ("folder",)

    def read(self, part: str | None) -> Listing:
        return list_folders(self.path, self.exclude)

    @cached_property
    def bundles(self) -> list[Bundle]:
        samples = self.listing.samples
        used = {name for sample in samples for name in (sample.image, sample.text_file)}
        others = (name for name in map(str, visible_files(self.path, self.exclude)) if name not in used)
        by_stem: dict[str, Bundle] = {stem(sample.id): {} for sample in samples}
        for file in side_files([sample.id for sample in samples], others):
            by_stem[file.owner][file.key] = self.path / file.name
        return [by_stem[stem(sample.id)] for sample in samples]

    def cells(self, sample: Sample, bundle: Bundle) -> dict[str, Any]:
        """Adds the class folder as a label, which another format would otherwise lose."""
        label = {"label": class_folder(PurePosixPath(sample.id))} if self._has_classes else {}
        return label | super().cells(sample, bundle)

    @cached_property
    def _has_classes(self) -> bool:
        return len({class_folder(PurePosixPath(sample.id)) for sample in self.listing.samples} - {None}) > 1

    @property
    def other_files(self) -> list[PurePosixPath]:
        owned = {file for position in range(len(self.bundles)) for file in self._files(position)}
        return [name for name in files_to_carry(self.path, self.exclude) if self.path / name not in owned]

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
            name = sample.text_file or f"{stem(sample.id)}.txt"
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
        other_files = [file for file in self.bundles[position].values() if isinstance(file, Path)]
        return main_files + other_files
