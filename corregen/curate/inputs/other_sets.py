"""The rows that a run's are compared with: the sets of `against`, and for `predict` the fitted ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from corregen.checks.elsewhere import can_compare_vectors
from corregen.curate.folder.output_folder import origin_of
from corregen.curate.inputs.user_input import UserInput, keys_of
from corregen.errors import InputError
from corregen.pipeline.execution.in_process import finish
from corregen.pipeline.logs import say
from corregen.pipeline.planning.data_plan import DataPlan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.stages.joined import rows_in
from corregen.rows.table import JOINED_FILE, Rows
from extractors.errors import ExtractionError
from extractors.sources.base import Source

# Beside ready vectors, the other set's pictures need only be decoded and measured, which this does quickly.
_CHEAP_VIEW = "phog-40"


def fitted_rows(folder: Path) -> Rows | None:
    """Those of a results folder that were read, if its cache has them."""
    places = origin_of(folder).places
    if "join" not in places or not (places["join"] / JOINED_FILE).exists():
        return None
    rows, used = rows_in(places["join"], places["root"], with_measures=True)
    return rows.only(used)


class OtherSet:
    """Opened before the run's long work, so that a fault in it is said at once."""

    def __init__(self, path: Path, user_input: UserInput) -> None:
        if not path.exists():
            raise InputError(f"`against`: there is no {path}")
        if path.samefile(user_input.path):
            raise InputError(f"`against`: {path} is the input itself; pictures in two of its splits are marked anyway")
        self.path, self._input = path, replace(user_input, path=path, is_frame=False, vectors=[])
        self._fitted = fitted_rows(path) if (is_run := (path / "run.json").exists()) else None
        if is_run and not (origin := origin_of(path)).places:
            raise InputError(f"`against`: {path} does not record where its input is; give that input")
        self._opened = self._open([keys_of(origin)] if is_run else self._readings(user_input))

    def rows(self, ours: Rows, precision: str) -> Rows:
        """A run's own rows serve, unless it passed over some, or its pictures can be given vectors like `ours`."""
        found = self._fitted
        can_redo = self._opened is not None and "image" in ours.kinds
        if found is None or (can_redo and (len(found) < self._n_rows or not can_compare_vectors(ours, found))):
            found = self._joined(ours, precision)
        is_seen = [own.measures is not None and own.measures["width"].any() for own in (ours, found)]
        if not can_compare_vectors(ours, found) and not all(is_seen):
            raise InputError(
                f"`against`: {self.path} and the input have neither pictures on the disk nor vectors of one network; "
                "cluster it with its own `vectors`, and give that results folder"
            )
        return found

    @property
    def _n_rows(self) -> int:
        return len(self._opened[0].listing.samples) if self._opened else 0

    def _joined(self, ours: Rows, precision: str) -> Rows:
        assert self._opened is not None
        (source, keys), at = self._opened, ours.sides[0] or 0
        view = ours.view_names[at] if ours.kinds[at] == "image" else _CHEAP_VIEW
        views = source.vector_views if ours.kinds[at] is None and source.vector_views[1:] else [view, view]
        name, entry = (
            f"against-{self._input.name}",
            keys | {"views": views, "vectors": keys["vectors"] * (views[0] != view), "labels": False, "max_skipped": 1},
        )
        plan = DataPlan(Configuration([{"datasets": {name: entry}, "precision": precision}]), self._input.host, name)
        plan.opened, plan.is_for_fitting = self._input.opened(**entry), False
        say(f"Reading {self.path}")
        try:
            finish(plan, [plan.join], self._input.claims)
        except InputError as error:
            raise InputError(
                f"`against`: {str(error).partition(';')[0]}; cluster it, and give its results folder"
            ) from None
        rows, used = rows_in(plan.join.folder, source.root, with_measures=True)
        if n_unread := len(rows) - len(used):
            say(
                f"{n_unread:,} of the {len(rows):,} rows of {self.path} cannot be read, so their leaks cannot be found."
            )
        return replace(rows.only(used), scratch=plan.join.folder)

    def _readings(self, user_input: UserInput) -> list[dict[str, Any]]:
        """A test set mostly has the input's columns and its folder of pictures, and else is read by itself."""
        own = self._input.keys()
        columns = [name for name in user_input.vectors if not name.lower().endswith(".npy")]
        plain = own | {"columns": {}, "image_dir": ""}
        return [own | {"vectors": columns}, own, own | {"image_dir": ""}, plain]

    def _open(self, readings: list[dict[str, Any]]) -> tuple[Source, dict[str, Any]] | None:
        fault = "none of its pictures is on the disk"
        for keys in readings:
            try:
                source = self._input.opened(**keys)
                pictures = (sample.picture(source.root) for sample in source.listing.samples[:1000])
                if source.vector_views or any(own and (not isinstance(own, Path) or own.exists()) for own in pictures):
                    return source, keys
            except (InputError, ExtractionError, FileNotFoundError) as error:
                fault = str(error).partition(";")[0]
        if self._fitted is None:
            raise InputError(
                f"`against`: {self.path} cannot be compared, since {fault}; cluster it, and give its results folder"
            )
        return None
