"""A folder of images, in class folders or not, with or without side files of the same names, such as a .txt."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.bundled.bundles import Bundle, Bundles, encoded, record_in, with_new_text
from extractors.sources.bundled.class_folders import ClassFolders
from extractors.sources.bundled.folder_listing import class_folder, list_folders
from extractors.sources.bundled.new_splits import NewSplit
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

    def moves(self, chosen: Chosen) -> dict[Path, Path]:
        samples = self.listing.samples
        relabelled = [position for position, values in chosen.values.items() if self._is_moved(position, values)]
        if not relabelled:
            return {}
        folders = ClassFolders(samples, map(Path, visible_files(self.path, self.exclude)))
        moves: dict[Path, Path] = {}
        for position in sorted(relabelled):
            files = [file.relative_to(self.path) for file in self._files(position)]
            moves |= folders.moves(samples[position], files, str(chosen.values[position]["label"]))
        return moves

    def _is_moved(self, position: int, values: Mapping[str, Any]) -> bool:
        """A label in a side file goes before the folder's."""
        if "label" not in values or not self._has_classes:
            return False
        return "label" not in super().cells(self.listing.samples[position], self.bundles[position])

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        samples = self.listing.samples
        moves = self.moves(chosen)
        new_split = None if chosen.split is None else NewSplit(samples)
        folder = to / (chosen.split or "")
        renamed = []
        uses = Counter(sample.text_file for sample in compress(samples, chosen.stays))
        for position in compress(range(len(samples)), chosen.stays):
            sample = samples[position]
            if position in chosen.texts and sample.text_file and uses[sample.text_file] > 1:
                raise ExtractionError(
                    f"{sample.text_file} is the text of several images", advice="drop all but the fixed one"
                )
            names = [file.relative_to(self.path) for file in self._files(position)]
            image = names[0]
            # Images that share a stem share their side files, and only one of them may move.
            places = {name: moves.get(name, name) if image in moves else name for name in names}
            if new_split:
                in_split = new_split.places(places[image], list(places.values()))
                places = {name: in_split[place] for name, place in places.items()}
            self._write_sample(position, chosen, places, folder)
            if places[image].name != image.name:
                renamed.append(f"{image} is {(folder / places[image]).relative_to(to)}")
        if not renamed:
            return [NO_PLACE_FOR_ADDED_COLUMNS]
        note = f"{len(renamed):,} moved image(s) were renamed, since their names were taken: {renamed[0]}, for one."
        return [NO_PLACE_FOR_ADDED_COLUMNS, note]

    def _write_sample(self, position: int, chosen: Chosen, places: Mapping[Path, Path], to: Path) -> None:
        """`places` has the path in `to` for each of the sample's files, the image first."""
        for name, place in places.items():
            copy_file(self.path / name, to / place)
        image_place = next(iter(places.values()))
        for ending, content in self._changed_files(position, chosen).items():
            existing = self._name_of(position, ending)
            place = image_place.with_suffix(f".{ending}") if existing is None else places[existing]
            (to / place).write_bytes(content)

    def _changed_files(self, position: int, chosen: Chosen) -> dict[str, bytes]:
        """The new content of a sample's side files, by their endings. That of its text is txt."""
        bundle = self.bundles[position]
        values = dict(chosen.values.get(position, {}))
        if self._is_moved(position, values):
            del values["label"]
        contents = self.with_values(bundle, values) if values else {}
        if position not in chosen.texts:
            return contents
        text = chosen.texts[position]
        if "txt" in bundle and not self.listing.samples[position].text_file:
            raise ExtractionError(
                f"the fixed text would replace {bundle['txt']}, which is no caption", advice="export to a .csv file"
            )
        if "json" in bundle:
            record = record_in((contents.get("json") or bundle["json"].read_bytes()).decode(self.encoding, "replace"))
            old_text = self.listing.samples[position].shown_text(self.root, self.encoding)
            fixed = with_new_text(record or {}, old_text, text)
            if record and fixed != record:
                contents["json"] = json.dumps(fixed).encode()
        return contents | {"txt": encoded(text, self.encoding)}

    def _name_of(self, position: int, ending: str) -> Path | None:
        """Of one of the `_changed_files`, relative to `path`. None if the input does not have it."""
        text_file = self.listing.samples[position].text_file
        if ending == "txt" and text_file:
            return Path(text_file)
        file = self.bundles[position].get(ending)
        return file.relative_to(self.path) if isinstance(file, Path) else None

    def _files(self, position: int) -> list[Path]:
        sample = self.listing.samples[position]
        main_files = [self.path / name for name in (sample.image, sample.text_file) if name]
        other_files = [file for file in self.bundles[position].values() if isinstance(file, Path)]
        return main_files + other_files
