"""Show a training's curves while it runs: in the progress line, in a CSV file and in TensorBoard's files."""

import csv
import shutil
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, Self

from corregen.pipeline.logs import log, progress_bar

Curves = list[dict[str, float]]
"""The scalars of each epoch so far."""


class CurveLog:
    """Its `track` and `report` are for a `Progress`. The first report may follow a resume, so it writes afresh."""

    def __init__(self, folder: Path) -> None:
        self._csv_path = folder / "losses.csv"
        self._events_folder = folder / "tensorboard"
        self._columns: list[str] = []
        self._events: Any = None
        self._n_epochs_in_events = 0
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._events is not None:
            self._events.close()

    def track(self, epochs: range) -> Iterable[int]:
        if epochs.start:
            log.info(f"resumed at epoch {epochs.start + 1}")
        self.bar = progress_bar("epochs", epochs, initial=epochs.start, total=epochs.stop)
        return self.bar

    def report(self, curves: Curves) -> None:
        if self.bar is not None:
            scalars = ", ".join(f"{name} {value:.4g}" for name, value in curves[-1].items())
            self.bar.set_postfix_str(scalars, refresh=False)
        self._write_csv(curves)
        if self._events is not None:
            self.write_events(curves)

    def write_events(self, curves: Curves) -> None:
        """Bring TensorBoard's files up to date. After the first call, which loads the library, `report` does so too."""
        if self._events is None:
            from torch.utils.tensorboard import SummaryWriter

            shutil.rmtree(self._events_folder, ignore_errors=True)
            self._events = SummaryWriter(str(self._events_folder), flush_secs=5)
        for epoch in range(self._n_epochs_in_events, len(curves)):
            for name, value in curves[epoch].items():
                self._events.add_scalar(name, value, epoch + 1)
        self._n_epochs_in_events = len(curves)

    def _write_csv(self, curves: Curves) -> None:
        can_append = bool(self._columns) and curves[-1].keys() <= set(self._columns)
        if not can_append:
            self._columns = list(dict.fromkeys(["epoch", *chain(*curves)]))
        rows = [{"epoch": epoch} | scalars for epoch, scalars in enumerate(curves, start=1)]
        with self._csv_path.open("a" if can_append else "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, self._columns, lineterminator="\n")
            if can_append:
                writer.writerow(rows[-1])
            else:
                writer.writeheader()
                writer.writerows(rows)
