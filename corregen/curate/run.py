"""`corregen.load`, and the finished run that it and `corregen.cluster` return."""

import json
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corregen.curate import output_folder
from corregen.curate.calls import library_call
from corregen.curate.models import cached_input
from corregen.curate.predict import model_in, predict_table
from corregen.curate.user_input import Data, Vectors, reading
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import read_arrays, read_json
from corregen.study import tables


class Run:
    """The results in one folder, as they were when it was loaded. Printing it gives the main figures.

    Attributes
    ----------
    folder : Path
        Where the files are.
    rows : DataFrame
        clusters.csv: each clustered row's `id`, `cluster`, `confidence` and `pair_trust`. Ids are texts.
    suspects : DataFrame
        suspect_pairs.csv: the flagged rows, worst first, each with a `reason` and a `suggested_partner`.
    summary : dict
        run.json: the counts, the number of clusters and the estimated mismatch rate.
    vectors : list of ndarray
        One array for each view, in the order of `rows`. They are read from the cache on first use.
    """

    def __init__(self, folder: Path) -> None:
        if not (folder / "run.json").is_file():
            raise InputError(f"there is no {folder / 'run.json'}; give a folder that corregen wrote its results to")
        self.folder = folder
        read_json(folder / "run.json")  # refuses a damaged or a newer one
        self.summary: dict[str, Any] = json.loads((folder / "run.json").read_bytes())
        if self.summary["method"] is None:
            raise InputError(f"{folder} holds scores but no final run; set final_method in the config and run it again")
        self.rows = tables.read_csv(folder / "clusters.csv")
        self.suspects = tables.read_csv(folder / "suspect_pairs.csv")
        if (len(self.rows), len(self.suspects)) != (self.summary["n_samples"], self.summary["n_flagged"]):
            raise InputError(f"the tables in {folder} no longer have the rows that its run.json counts; make it again")
        self._saved = model_in(folder) if (folder / MODEL_FILE).exists() else None
        self._origin, self._place = output_folder.origin_of(folder), folder.resolve()

    @cached_property
    def vectors(self) -> list[np.ndarray]:
        with library_call():
            is_of_workflow = (self._place / "provenance.json").is_file()
            join = cached_input(self._place, "join") if is_of_workflow else self._origin.places.get("join")
            if join is None or not (join / "views.safetensors").is_file():
                raise InputError(f"the cache does not have the vectors of {self.folder}; cluster its input again")
            arrays, _ = read_arrays(join / "views.safetensors")
            ids = pd.Index(read_json(join / "samples.json")["ids"])
        views = [arrays[f"view{index}"] for index in range(len(self.summary["views"]))]
        if ids.equals(pd.Index(self.rows["id"])):
            return views
        if ((order := ids.get_indexer(self.rows["id"])) < 0).any():
            raise InputError(f"the ids in {self.folder / 'clusters.csv'} have been changed; make it again")
        return [view[order] for view in views]

    def predict(
        self,
        data: Data,
        *,
        vectors: Vectors | None = None,
        flag_worst: float | None = None,
        id_column: str | None = None,
        image_column: str | None = None,
        text_column: str | None = None,
        image_dir: str | PathLike[str] | None = None,
        encoding: str = "utf-8",
    ) -> pd.DataFrame:
        """Assign and check new pairs with this run's model. The arguments are those of `corregen.cluster`.

        Returns `id`, `cluster`, `confidence`, `pair_trust` and `reason` for every row, in the input's order. The reason
        is missing for a kept row, and starts with "skipped:" for one that could not be read.
        """
        if self._saved is None:
            raise InputError(f"{self.folder} has no {MODEL_FILE}; use corregen.load_model, and give it views")
        with reading(data, id_column, image_column, text_column, image_dir, encoding, vectors) as user_input:
            return predict_table(self._saved, user_input, flag_worst)[0]

    def __repr__(self) -> str:
        run = self.summary
        read = run["n_samples"] + run["n_skipped"]
        of_all = f" (a sample of the {run['n_input']:,})" if read < run.get("n_input", read) else ""
        counts = f"{run['n_samples'] - run['n_flagged']:,} kept, {run['n_flagged']:,} flagged"
        lines = [f"Read {read:,} pairs{of_all}: {counts}, {run['n_skipped']:,} skipped."]
        if issues := [f"{count:,} {issue}" for issue, count in run.get("issues", {}).items() if count]:
            lines.append(f"Junk and copies: {', '.join(issues)}.")
        if "headline" in run:
            lines += [sentence for key in ("headline", "meaning", "flagging") if (sentence := run[key])]
        elif run["mismatch_rate"] is not None:  # a folder of the first release
            lines.append(f"Estimated mismatch rate: {run['mismatch_rate']:.1%}.")
        if n_empty := run.get("n_empty_clusters"):
            count = f"{run['n_clusters']} clusters; {n_empty} more stayed empty."
        else:
            count = f"{run['n_clusters']} clusters{'.' if run['how_chosen'] else ', as asked.'}"
        lines.append(f"{count} {run['how_chosen']}" if run["how_chosen"] else count)
        if "acc" in run:
            lines.append("Against the labels: " + ", ".join(f"{s.upper()} {run[s]:.1f}" for s in ("acc", "nmi", "ari")))
        return "\n".join([*lines, f"Report: {self.folder / 'report.html'}"])


def load(folder: str | PathLike[str]) -> Run:
    """Load a finished run.

    Parameters
    ----------
    folder : str or path
        A folder that `cluster` wrote, or a results folder of the workflow.

    Returns
    -------
    Run
        It has `rows`, `suspects`, `summary`, `vectors` and `predict`.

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
