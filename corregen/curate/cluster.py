"""`corregen.cluster`: plan one noise-free run on the user's input, run it, and hand over the results."""

import shlex
from collections.abc import Container, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from corregen.curate.folder import output_folder
from corregen.curate.folder.cleaning import note_needs
from corregen.curate.folder.kept_file import update_if_kept
from corregen.curate.folder.numbering import earlier_run, numbered_like
from corregen.curate.folder.options import Options, as_flags, as_names, as_paths, options_of, remembering
from corregen.curate.folder.stored_run import decisions_to_carry
from corregen.curate.folder.writing import write_folder
from corregen.curate.inputs.other_sets import OtherSet, find_leaks
from corregen.curate.inputs.precision import chosen_precision
from corregen.curate.inputs.readable import check_readable
from corregen.curate.inputs.user_input import Data, UserInput, Vectors, reading
from corregen.curate.learn import learn
from corregen.curate.run import Run
from corregen.errors import Argument, InputError
from corregen.io.feature_file import read_feature_file
from corregen.io.matrix_file import has_no_name
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, method_id, read_model
from corregen.methods import _steps as steps
from corregen.pipeline.core.checked_columns import cells_to_check, with_values_learnt
from corregen.pipeline.datasets.matrix import Matrix
from corregen.pipeline.datasets.pace import clock
from corregen.pipeline.execution.handing_over import extract_elsewhere
from corregen.pipeline.execution.in_process import context_of, finish
from corregen.pipeline.execution.launching import slurm_profile
from corregen.pipeline.execution.process import free_memory, limited_threads
from corregen.pipeline.logs import say
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.planning.survey import check_views
from corregen.pipeline.settings.config import NOT_INHERITED, Configuration
from corregen.pipeline.settings.schema import NO_METHOD
from corregen.pipeline.stages.final_run import load_findings
from corregen.report.findings import Findings
from corregen.rows.decisions import decision_files
from extractors.catalogue import FAMILIES
from extractors.sources.base import Source
from extractors.sources.tables.base import is_file_of_vectors

_DEFAULT_METHOD = "corregen-plus"
VIEWS_OF_PAIRS = ["siglip", "siglip-text"]
VIEWS_OF_IMAGES = ["dinov2", "siglip"]


def cluster(
    data: Data,
    clusters: int | Literal["auto"] | None = None,
    views: str | Sequence[str | int] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    method: str | None = None,
    vectors: Vectors | None = None,
    threshold: float | None = None,
    flag_worst: float | None = None,
    like: str | PathLike[str] | None = None,
    against: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
    check: str | Sequence[str] | None = None,
    labels: str | None = None,
    sample: int | None = None,
    fast: bool | None = None,
    precision: Literal["auto", "float32", "bfloat16", "int8"] | None = None,
    slurm: bool = False,
    slurm_args: str = "",
    max_skipped: float | None = None,
    id_column: str | None = None,
    image_column: str | None = None,
    text_column: str | None = None,
    image_dir: str | PathLike[str] | None = None,
    encoding: str | None = None,
    forget: str | Sequence[str] = (),
) -> Run:
    """Group the pairs in `data`, name those that are probably wrong, and write the results to a folder.

    It does what the command `corregen cluster` does. Work is kept in ./cache, so a second call is quick.
    The folder remembers the arguments that decide its verdicts, for a later call that leaves them out.

    Parameters
    ----------
    data : DataFrame, str or path
        A table of image paths and texts, a folder of images, WebDataset tar files, or a matrix file.
    clusters : int, optional
        How many. With "auto" the number is chosen from the data, which is the default unless `like` is given.
    views : str or list, optional
        Extractors, or a matrix file's positions or variables, anchor first. Pairs get "siglip,siglip-text" by default.
    out : str or path, optional
        The folder for the results. By default it is `<the input's name>-clusters`, or `dataframe-clusters`.
    method : str, optional
        A name from the catalogue. The default is "corregen-plus".
    vectors : str or list, optional
        Ready vectors for a table's rows, anchor first: .npy files, names of columns, or arrays.
    threshold : float, optional
        A pair is flagged when its trust is below this. The default is 0.5.
    flag_worst : float, optional
        Flag this share of the pairs, those with the least trust, in place of using a threshold.
    like : str or path, optional
        An earlier run's folder. Clusters keep the numbers and the names that they had there.
    against : str, path or list of them, optional
        Other inputs or results folders, such as a test set. A row whose picture is in one is a leak, and is left out.
    check : str or list, optional
        Columns whose values are judged too, such as a class or a colour. A row with a wrong one is marked, and stays.
    labels : str, optional
        The column of known classes, used only to score. For class folders it is "folder".
    sample : int, optional
        Use only so many samples, drawn at random.
    fast : bool, default=False
        Show SigLIP smaller pictures. Extraction is quicker, and a few more near misses go unnoticed.
    precision : str, optional
        Of the networks. By default it is the config's, "auto", which takes the fastest that keeps the verdicts.
    slurm : bool, default=False
        Submit the extraction to Slurm. Without it, every GPU of this machine is used.
    slurm_args : str, optional
        Further arguments for Snakemake, which submits the jobs, such as "--default-resources slurm_account=mine".
    max_skipped : float, optional
        Stop if a larger share of the rows cannot be read. The default is 0.2.
    id_column, image_column, text_column : str, optional
        A table's columns, where they should not be guessed.
    image_dir : str or path, optional
        Where a table's image paths start. By default that is its folder, and for a DataFrame the working folder.
    encoding : str, default="utf-8"
        Of the table or the text files.
    forget : str or list, optional
        The names of arguments that the folder is to remember no longer, such as "against", or "all".

    Returns
    -------
    Run
        It has `table`, `rows`, `suspects`, `summary`, `vectors`, `predict`, `search`, `learn` and `export`.

    Examples
    --------
    >>> import numpy as np
    >>> import corregen
    >>> random = np.random.default_rng(0)
    >>> images, texts = (np.repeat(3 * random.normal(size=(2, d)), 20, 0) + random.normal(size=(40, d)) for d in (9, 8))
    >>> texts[[0, 39]] = texts[[39, 0]]
    >>> np.savez("pairs.npz", images=images, texts=texts)
    >>> sorted(corregen.cluster("pairs.npz", clusters=2).suspects["id"])
    ['0', '39']
    """
    if threshold is not None and flag_worst is not None:
        raise InputError("give ", Argument("threshold"), " or ", Argument("flag_worst"), ", not both")
    if slurm_args and not slurm:
        raise InputError(Argument("slurm_args"), " are for ", Argument("slurm"), advice="give that too")
    try:
        submitting = [*slurm_profile(), *shlex.split(slurm_args)] if slurm else None
    except ValueError as error:
        raise InputError(str(error), argument="slurm_args") from None
    given = {
        "clusters": clusters,
        "views": as_names(views.replace(",", " ").split() if isinstance(views, str) else views),
        "method": method,
        "threshold": threshold,
        "flag_worst": flag_worst,
        "like": Path(like).expanduser() if like else None,
        "against": as_paths(against),
        "check": as_names(check),
        "labels": labels,
        "fast": fast,
        "precision": precision,
        "max_skipped": max_skipped,
    }
    update_if_kept(data)
    with reading(data, id_column, image_column, text_column, image_dir, encoding, vectors, keep=True) as as_given:
        folder = Path(out or f"{as_given.name}-clusters").expanduser()
        output_folder.check_replaceable(folder, as_given.path)
        output_folder.check_writable(folder, "out")
        was_taught = (folder / MODEL_FILE).exists() and read_model(folder / MODEL_FILE).is_taught
        with remembering(folder, as_given, given, forget) as (user_input, options):
            _cluster(user_input, folder, options, sample, submitting)
    free_memory()
    if was_taught:
        try:
            say(learn(folder))
        except InputError as error:
            say("What the folder had learnt from your decisions is not in the new results: ", error.message)
    return Run(folder)


def _those_given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _cluster(user_input: UserInput, out: Path, options: Options, sample: int | None, slurm: list[str] | None) -> None:
    earlier = earlier_run(options.get("like"), out)
    others = [OtherSet(path, user_input) for path in options.get("against", ())]
    if earlier is not None and "like" in options:
        _report_left_behind(options["like"], out, options)
        # From now on the numbers are this folder's own, whatever becomes of the other.
        options = {"clusters": earlier.model.n_clusters} | options | {"like": out}
    # These go into the input's entry, and the choices into the config.
    keys = {
        "clusters": options.get("clusters", "auto"),
        "labels": options.get("labels", False),
        "views": options.get("views"),
        **_those_given(sample=sample, max_skipped=options.get("max_skipped")),
    }
    choices: dict[str, Any] = {
        name: options[name] for name in ("threshold", "flag_worst", "precision") if name in options
    }
    choices |= _those_given(final_method=options.get("method"))
    values = Configuration([choices]).values
    if values.final_method == NO_METHOD:  # a config may say that to spare the workflow its final run
        if "final_method" in choices:
            raise InputError("name one that clusters", argument="method", advice="`corregen list` shows them")
        choices = choices | {"final_method": _DEFAULT_METHOD}
        values = Configuration([choices]).values
    keys, source = _look_at(user_input, keys)
    if options.get("fast"):
        keys |= {"views": _faster(keys["views"], source, values.extractors)}
    if slurm is None:  # a cluster's nodes are not like this machine
        choices = choices | {"precision": chosen_precision(Configuration([choices]), user_input.host, keys["views"])}
    one_run = {"methods": [values.final_method], "seeds": values.seeds[:1], "noise": [{}], **NOT_INHERITED}
    config = Configuration([choices, one_run, {"datasets": {user_input.name: user_input.keys() | keys}}])
    plan = Plan(config, user_input.host, user_input.name, None)
    plan.runs_grid, plan.opened = False, source
    check_views(plan.name, plan.entry, config)
    if not plan.join.is_done:
        check_readable(source, plan.kinds, plan.entry.max_skipped)
    decisions = decisions_to_carry(out, source)
    cells = cells_to_check(source, options.get("check", []))
    in_int8 = ", in int8" if config.values.precision == "int8" else ""
    say(f"Views: {', '.join(keys['views'])}{in_int8}")
    extract_elsewhere(plan, user_input.job_locks, slurm)
    leaks = find_leaks(plan, others, user_input)
    pace = finish(plan, plan.aggregate.after, user_input.job_locks)
    note_needs(out, plan.aggregate.spec, plan.host.cache_dir)
    with limited_threads(plan.host):
        # What is left embeds few rows, and holds no lease of a GPU.
        found = load_findings(replace(context_of(plan, plan.aggregate), host=replace(plan.host, device="cpu")))
        found = with_values_learnt(leaks.added_to(found), cells)
        if earlier is not None:
            found = numbered_like(earlier, found, _model_input(plan, found, source))
        spec, arrays = plan.stage("readout")[0].spec, steps.arrays_of(found.model)
        fit = method_id(spec.estimator), found.model.n_clusters_, spec.settings, *arrays
        model = SavedModel(*fit, input=_model_input(plan, found, source), curation=found.learnt)
        write_folder(out, found, model, plan, user_input.keys() | keys, decisions, options)
    n_rows = len(found.rows)
    if keys.get("sample", n_rows) < n_rows and (seconds := pace.seconds_for(n_rows)):
        say(f"At this pace, extracting all {n_rows:,} samples would take about {clock(seconds)}.")


def _report_left_behind(like: Path, out: Path, options: Options) -> None:
    """`like` passes on only numbers and names, and she may expect more."""
    if like.resolve() == out.resolve():
        return
    against = options_of(like).get("against")
    if against and "against" not in options:
        say(f"{like} was made with {as_flags({'against': against})}. Give that again to leave out leaks here too.")
    if decision_files(like) and not decision_files(out):
        say(f"The decisions in {like} do not apply here, unless you copy their files into {out}.")


def _look_at(user_input: UserInput, keys: dict[str, Any]) -> tuple[dict[str, Any], Source]:
    """Say how the input is read. Returns `keys` with the views chosen, and its source."""
    views, labels = keys["views"], keys["labels"]
    if user_input.source == "matrix" and views and not all(map(str.isdecimal, views)):
        keys, views = keys | {"variables": views}, None
    if labels and not user_input.opened().has_columns:
        if labels != "folder":
            raise InputError(
                f"{user_input.path} has no columns",
                advice=("set ", Argument("labels"), " to 'folder', to take each image's folder"),
            )
        keys = keys | {"labels": True}
    source = user_input.opened(**keys)
    listing = source.listing
    if labels and not any(sample.label for sample in listing.samples):
        raise InputError(f"{user_input.path} has no labels in '{labels}'", argument="labels")
    if source.vector_views:
        say(f"{user_input}: {'; '.join(listing.reading)}")
        return keys | {"views": source.all_views(views)}, source
    total, with_text = len(listing.samples), sum(bool(s.text or s.text_file) for s in listing.samples)
    say(f"{user_input}: " + "; ".join([f"{total:,} samples, {with_text:,} with text", *listing.reading]))
    # A stray text file does not make a folder of pairs.
    is_paired = "text" in listing.columns or 2 * with_text > total
    if with_text and not is_paired and not views:
        say(
            f"The {with_text:,} texts are not used, since most pictures have none. To check those pairs alone, "
            f"give --views {','.join(VIEWS_OF_PAIRS)} --max-skipped 1."
        )
    return keys | {"views": views or (VIEWS_OF_PAIRS if is_paired else VIEWS_OF_IMAGES)}, source


def _faster(views: list[str], source: Source, extractors: Container[str]) -> list[str]:
    faster = [f"{view}-fast" if f"{view}-fast" in extractors and not source.holds(view) else view for view in views]
    if faster == views:
        say(f"There is no faster version of {' or '.join(views)}.")
    return faster


def _model_input(plan: Plan, found: Findings, source: Source) -> ModelInput:
    extractors = {}
    for index, view in enumerate(found.rows.view_names):
        if source.holds(view):
            continue
        features = read_feature_file(found.rows.views[index].files[0])
        settings = plan.config.extractor(view)
        if features.about.get("model_revision") and "revision" in FAMILIES[settings["family"]].model_fields:
            settings["revision"] = features.about["model_revision"]
        if view in plan.survey.model_digests:
            settings["model"] = str(Path(settings["model"]).resolve())
        # Rounding to bfloat16 would shift the vectors, which the scaling of a model fitted in float32 can magnify.
        precision = features.about.get("precision")
        extractors[view] = {"extractor": settings, "precision": precision, "state": features.state}
    variables, vectors = plan.entry.variables, plan.entry.vectors
    if isinstance(source, Matrix) and not variables and not all(map(has_no_name, source.names)):
        variables = source.names
    return ModelInput(
        views=list(found.rows.view_names),
        extractors=extractors,
        columns={role: name for role, name in source.roles.items() if role != "label"},
        variables=variables,
        threshold=found.threshold,
        vector_columns=[] if any(map(is_file_of_vectors, vectors)) else vectors,
        method=found.method,
        names=found.cluster_names,
        phrases=found.cluster_phrases,
        is_screened=True,
        checked=found.checked,
    )
