"""`corregen.load`, and the finished run that it and `corregen.cluster` return."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corregen.checks.policy import fixed_values
from corregen.checks.policy.notes import rejected_when_fitted
from corregen.curate.calls import library_call
from corregen.curate.folder.kept_file import update_if_kept
from corregen.curate.folder.options import as_paths, options_of
from corregen.curate.folder.stored_run import StoredRun, on_other_encodings
from corregen.curate.inputs.other_sets import stored_rows
from corregen.curate.inputs.user_input import Data, Vectors, reading
from corregen.curate.models import model_in
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE
from corregen.pipeline.logs import say, spelled
from corregen.report import wording
from corregen.rows import results_table
from corregen.rows.decisions import Placed
from corregen.rows.table import Rows, in_id_order

if TYPE_CHECKING:
    from corregen.curate.export import Exported
    from corregen.curate.search import Search


class Run:
    """The results in one folder, as they were when it was loaded. Printing it gives the main figures.

    A notebook shows those and the worst pairs and values, with their images.

    Attributes
    ----------
    folder : Path
        Where the files are.
    table : DataFrame
        rows.parquet: a line for each input row, under the folder's decisions as they are now. Ids have your own type.
    rows : DataFrame
        clusters.csv: each clustered row's `id`, `cluster`, `confidence` and `pair_trust`. Ids are texts.
    suspects : DataFrame
        suspect_pairs.csv: the flagged rows, worst first, each with a `reason` and a `suggested_partner`.
    summary : dict
        run.json: the counts, the number of clusters and the estimated mismatch rate.
    options : dict
        The arguments that the folder remembers for a rerun, by name.
    vectors : list of ndarray
        One array for each view, in the order of `rows`. They are read from the cache on first use.
    """

    def __init__(self, folder: Path, data: "Data | None" = None) -> None:
        """`data` is the run's input, if it is at hand."""
        self._axes = data.axes if isinstance(data, pd.DataFrame) else None
        self._stored = StoredRun(folder)
        self.folder = folder
        self.summary = self._stored.summary
        self._saved = model_in(folder) if (folder / MODEL_FILE).exists() else None

    @property
    def options(self) -> dict[str, Any]:
        return options_of(self.folder)

    @property
    def table(self) -> pd.DataFrame:
        return results_table.with_typed_ids(self._stored.decided()[0], self._stored.id_type)

    @cached_property
    def rows(self) -> pd.DataFrame:
        return results_table.clustered(self._stored.table)

    @cached_property
    def suspects(self) -> pd.DataFrame:
        return results_table.suspects(self._stored.table)

    @cached_property
    def vectors(self) -> list[np.ndarray]:
        table = self._stored.table
        with library_call():
            return [view[in_id_order(table["id"][table["cluster"].notna()])] for view in self._stored.views()]

    def export(
        self,
        to: str | PathLike[str],
        *,
        format: str | None = None,
        decisions: str | PathLike[str] | None = None,
        per_cluster: int | None = None,
        keep: str | Sequence[str] = (),
        where: str | None = None,
        rows: int | None = None,
        balance: str | None = None,
        split: str | Mapping[str, float] | None = None,
        relabel: float | None = None,
    ) -> Path:
        """Write the rows that stay, as `corregen export` does, and return where. The arguments are its flags."""
        exported = self._export(
            Path(to).expanduser(), format, decisions, per_cluster, keep, where, rows, balance, split, relabel
        )
        say(exported.lines)
        return exported.path

    def cleaned(self, **options: Any) -> pd.DataFrame:
        """The rows that `export` would write, as a DataFrame. It takes the same options.

        The rows keep their index, and the columns their types. Those of a CSV file are as pandas reads them, except
        that a column with a value such as 007 stays text.
        """
        from corregen.curate.exporting.writers.frames import read_frame

        with TemporaryDirectory() as folder:
            exported = self._export(Path(folder, "cleaned.parquet"), "parquet", **options)
            frame = read_frame(exported.path, exported.source, exported.stays, self._axes)
        # The temporary file is of no use to the caller.
        say("\n".join(line for line in exported.lines.splitlines() if folder not in line))
        return frame

    def _export(
        self,
        to: Path,
        format: str | None,
        decisions: str | PathLike[str] | None = None,
        per_cluster: int | None = None,
        keep: str | Sequence[str] = (),
        where: str | None = None,
        rows: int | None = None,
        balance: str | None = None,
        split: str | Mapping[str, float] | None = None,
        relabel: float | None = None,
    ) -> "Exported":
        from corregen.curate.export import Choice, export

        decisions_file = Path(decisions).expanduser() if decisions else None
        issues = [keep] if isinstance(keep, str) else keep
        choice = Choice(where, per_cluster, rows, balance, split)
        return export(self._stored, to, format, decisions_file, issues, choice, relabel)

    def predict(
        self,
        data: Data,
        *,
        vectors: Vectors | None = None,
        flag_worst: float | None = None,
        against: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
        id_column: str | None = None,
        image_column: str | None = None,
        text_column: str | None = None,
        image_dir: str | PathLike[str] | None = None,
        encoding: str = "utf-8",
    ) -> pd.DataFrame:
        """Assign and check new pairs with this run's model. The arguments are those of `corregen.cluster`.

        Returns `id`, `cluster`, `confidence`, `pair_trust` and `reason` for every row, in the input's order. The reason
        is missing for a kept row, and starts with "skipped:" for one that could not be read.
        If you fixed the same pair in this run, it starts with "fixed:", and `fixed_text` has the new text.
        The ids have your own type. Leaks are sought in the sets that this run was compared with, unless `against` names
        others or is empty.
        """
        from corregen.curate.predict import predict_table

        if self._saved is None:
            raise InputError(f"{self.folder} has no {MODEL_FILE}; use corregen.load_model, and give it views")
        update_if_kept(data)
        with reading(data, id_column, image_column, text_column, image_dir, encoding, vectors) as user_input:
            table, found = predict_table(self.folder, self._saved, user_input, flag_worst, as_paths(against))
        for line in [*rejected_when_fitted(found.table, {}), *found.not_compared, *found.rate.not_judged]:
            say(line)
        return table

    def learn(self) -> "Run":
        """Judge the pairs and the values again by the decisions, as `corregen learn` does. Returns this run."""
        from corregen.curate.learn import learn

        say(learn(self.folder))
        self.__dict__ = vars(Run(self.folder)) | {"_axes": self._axes}
        return self

    def search(
        self, text: str | None = None, image: str | PathLike[str] | None = None, top: int = 20, like: Any = None
    ) -> pd.DataFrame:
        """The rows whose images best match a text, an image file or the image of the row whose id is `like`.

        They come best first, with `id`, `score`, `image` and `text`. The score is the cosine. A search by text needs
        a joint embedding space, such as SigLIP's.
        """
        return self._search.best(text, Path(image).expanduser() if image else None, top, like)

    @cached_property
    def _search(self) -> "Search":
        from corregen.curate.search import Search

        return Search(self._stored, self._saved.input if self._saved else None)

    def __repr__(self) -> str:
        try:
            table, decisions = self._stored.decided()
        except InputError as error:
            return f"The run in {self.folder}, whose decisions cannot be read: {error}"
        return "\n".join(self._lines(table, decisions))

    def _repr_html_(self) -> str | None:
        from corregen.report.notebook import notebook_html

        try:
            table, decisions = self._stored.decided()
        except InputError:
            return None  # the notebook then shows the text, which says why
        decided_values = fixed_values(table, decisions.values)
        return notebook_html(self._lines(table, decisions), table, self._rows_with_images(), decided_values)

    def _lines(self, table: pd.DataFrame, decisions: Placed) -> list[str]:
        noun = "rows" if self.summary["values"] and not self.summary["threshold"] else "pairs"
        lines = [f"Read {len(table):,} {noun}: {table['exported'].sum():,} to export."]
        causes = wording.left_out(table)
        if causes:
            lines.append(f"Left out: {', '.join(causes)}.")
        lines += on_other_encodings(table)
        lines += decisions.report()
        lines += map(spelled, wording.closing_lines(self.summary))
        lines.append(f"Report: {self.folder / 'report.html'}")
        return lines

    def _rows_with_images(self) -> Rows | None:
        """Only the cache knows where an image lies inside another file."""
        origin = self._stored.origin
        if origin.has_stored_pictures:
            stored = stored_rows(self.folder)
            return stored.rows if stored else None
        if "root" not in origin.places:
            return None
        return Rows(self._stored.table.assign(location=None), [], [], [], origin.places["root"])


def load(folder: str | PathLike[str]) -> Run:
    """Load a finished run.

    Parameters
    ----------
    folder : str or path
        A folder that `cluster` wrote, or a results folder of the workflow.

    Returns
    -------
    Run
        It has `table`, `rows`, `suspects`, `summary`, `vectors`, `predict`, `search`, `learn`, `cleaned` and `export`.

    Examples
    --------
    >>> import numpy as np
    >>> import corregen
    >>> np.savez("views.npz", *np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> _ = corregen.cluster("views.npz", clusters=2, method="kmeans")
    >>> run = corregen.load("views-clusters")
    >>> len(run.rows), run.summary["n_clusters"], run.vectors[0].shape
    (40, 2, (40, 5))
    """
    return Run(Path(folder).expanduser())
