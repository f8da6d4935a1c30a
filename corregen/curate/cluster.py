"""`corregen.cluster`: read → embed → fit → judge → write. `_curate` calls the five steps in order."""

import shlex
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from corregen.checks.screen import Checks
from corregen.checks.values import has_learnt_from_decisions
from corregen.curate.folder import output_folder
from corregen.curate.folder.kept_file import update_if_kept
from corregen.curate.folder.numbering import earlier_run, numbered_like
from corregen.curate.folder.options import Options, as_arguments, as_names, as_paths, options_of, remembering
from corregen.curate.folder.output_folder import origin_of
from corregen.curate.folder.stored_run import decisions_to_carry
from corregen.curate.inputs.labels import with_implied_columns
from corregen.curate.inputs.other_sets import OtherSet, embed_other_sets
from corregen.curate.inputs.prompts import Tags, as_assignments, embed_prompts, name_encoder, prompts_of
from corregen.curate.inputs.user_input import Data, UserInput, Vectors, reading
from corregen.curate.run import Run
from corregen.curate.steps.embed import embed
from corregen.curate.steps.fit import fit
from corregen.curate.steps.read import read
from corregen.curate.steps.write import model_input, noted_origin, saved_model, write
from corregen.errors import Argument, InputError, unknown_name
from corregen.io.model_file import MODEL_FILE, read_model
from corregen.pipeline.core.checked_columns import cells_to_check
from corregen.pipeline.core.judge import Criteria, judge
from corregen.pipeline.execution.process import free_memory, limited_threads
from corregen.pipeline.logs import say
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.method_settings import MethodChoice
from corregen.pipeline.settings.schema import NO_METHOD
from corregen.rows.decisions import decision_files
from corregen.rows.vectors import views_bytes
from corregen.validation import Share, check_setting

Precision = Literal["auto", "float32", "bfloat16", "int8"]
_DEFAULT_METHOD = "corregen-plus"
_ONE_VIEW_METHOD = "kmeans"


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
    tag: Tags | None = None,
    labels: str | None = None,
    sample: int | None = None,
    fast: bool | None = None,
    precision: Precision | None = None,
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
        Extractors, or a matrix file's positions or variables, anchor first. Pairs get "siglip2,siglip2-text".
    out : str or path, optional
        The folder for the results. By default it is `<the input's name>-clusters`, or `dataframe-clusters`.
    method : str, optional
        A name from the catalogue. The default is "corregen-plus".
    vectors : str or list, optional
        Precomputed embeddings for a table's rows, anchor first: .npy files, names of columns, or arrays.
    threshold : float, optional
        A pair is flagged when its trust is below this. The default is 0.5.
    flag_worst : float, optional
        Flag this share of the pairs, those with the least trust, in place of using a threshold.
    like : str or path, optional
        An earlier run's folder. Clusters keep the numbers and the names that they had there.
    against : str, path or list of them, optional
        Other inputs or results folders, such as a test set. A row whose image is in one is a leak, and is left out.
    check : str or list, optional
        Columns whose values are judged too, such as a class or a colour. A row with a wrong one is marked, and stays.
    tag : dict, str or list, optional
        Prompts by name, or "NAME=PROMPT". Each gives a column NAME_score, higher where the image fits the prompt.
    labels : str, optional
        The column of known classes, used only to score. For class folders it is "folder".
    sample : int, optional
        Use only so many samples, drawn at random.
    fast : bool, default=False
        Show SigLIP smaller images. Extraction is quicker, and a few more near misses go unnoticed.
    precision : str, optional
        The number format in which the networks compute. By default it is the config's, "auto".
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
        It has `table`, `rows`, `suspects`, `summary`, `vectors`, `predict`, `search`, `learn`, `cleaned` and `export`.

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
    submitting = _snakemake_arguments(slurm, slurm_args)
    given = {
        "clusters": clusters,
        "views": as_names(views.replace(",", " ").split() if isinstance(views, str) else views),
        "method": method,
        "threshold": threshold,
        "flag_worst": flag_worst,
        "like": Path(like).expanduser() if like else None,
        "against": as_paths(against),
        "check": as_names(check),
        "tag": as_assignments(tag),
        "labels": labels,
        "fast": fast,
        "precision": precision,
        "max_skipped": max_skipped,
    }
    _check(given)
    update_if_kept(data)
    with reading(data, id_column, image_column, text_column, image_dir, encoding, vectors, keep=True) as as_given:
        folder = Path(out or f"{as_given.name}-clusters").expanduser()
        output_folder.check_replaceable(folder, as_given.path)
        output_folder.check_writable(folder, "out")
        had_learnt = _has_learnt(folder)
        with remembering(folder, as_given, given, forget) as (user_input, options), limited_threads(user_input.host):
            _curate(user_input, folder, options, sample, submitting)
    free_memory(views_bytes(origin_of(folder).places["join"]))
    if had_learnt:
        _learn_again(folder)
    return Run(folder, data)


def _curate(user_input: UserInput, out: Path, options: Options, sample: int | None, slurm: list[str] | None) -> None:
    # Whatever can be refused is opened before the long work.
    config = user_input.config
    method = _method(config, options)
    checks = Checks(config.values.checks)
    prompts = prompts_of(options.get("tag", ()), checks.taken_names)
    other_sets = [OtherSet(path, user_input) for path in options.get("against", ())]
    earlier = earlier_run(options.get("like"), out)
    if earlier is not None and "like" in options:
        _report_left_behind(options["like"], out, options)
        # From now on the numbers are this folder's own, whatever becomes of the other.
        options = {"clusters": earlier.model.n_clusters} | options | {"like": out}

    data = read(user_input, options, sample, is_here=slurm is None, out=out)
    if len(data.survey.views) == 1:
        method = _method_for_one_view(config, options)
    decisions = decisions_to_carry(out, data.source)
    cells = cells_to_check(data.source, options.get("check", []))
    tags = embed_prompts(prompts, data)

    embedded = embed(data, slurm)
    against = embed_other_sets(other_sets, embedded, data)

    fitted = fit(embedded, data, method, checks)

    criteria = Criteria(
        threshold=options.get("threshold", config.values.threshold),
        flag_worst=options.get("flag_worst", config.values.flag_worst),
        checks=checks,
        cells=with_implied_columns(cells, data.source, embedded.rows, options),
        name_encoder=name_encoder(data),
        tags=tags,
        against=against,
        decisions=decisions,
    )
    found = judge(embedded, data.source, fitted, criteria)
    if earlier is not None:
        found = numbered_like(earlier, found, model_input(found, data))

    write(out, found, saved_model(found, data, method), data.source, noted_origin(out, data, embedded, options))


def _check(given: dict[str, Any]) -> None:
    """The arguments that say how to read the input are checked as it is opened."""
    if given["threshold"] is not None and given["flag_worst"] is not None:
        raise InputError("give ", Argument("threshold"), " or ", Argument("flag_worst"), ", not both")
    for name in ("threshold", "flag_worst"):
        if given[name] is not None:
            check_setting(Argument(name), given[name], Share)
    if given["precision"] not in (None, *get_args(Precision)):
        raise unknown_name("precision", given["precision"], get_args(Precision), argument="precision")
    if given["method"] == NO_METHOD:
        raise InputError("name one that clusters", argument="method", advice="`corregen list` shows them")


def _snakemake_arguments(slurm: bool, slurm_args: str) -> list[str] | None:
    """Those with which the extraction is submitted, if it is."""
    if not slurm:
        if slurm_args:
            raise InputError(Argument("slurm_args"), " are for ", Argument("slurm"), advice="give that too")
        return None
    from corregen.pipeline.execution.launching import slurm_profile

    profile = slurm_profile()
    try:
        return [*profile, *shlex.split(slurm_args)]
    except ValueError as error:
        raise InputError(str(error), argument="slurm_args") from None


def _method(config: Configuration, options: Options) -> MethodChoice:
    name = options.get("method", config.values.final_method)
    if name == NO_METHOD:  # a config may say that to spare the workflow its final run
        name = _DEFAULT_METHOD
    return config.method(name, precision=options.get("precision"))


def _method_for_one_view(config: Configuration, options: Options) -> MethodChoice:
    if options.get("method", _ONE_VIEW_METHOD) != _ONE_VIEW_METHOD:
        raise InputError(
            f"{options['method']} needs two or more views",
            argument="method",
            advice=f"a single view is clustered by {_ONE_VIEW_METHOD}",
        )
    return config.method(_ONE_VIEW_METHOD)


def _has_learnt(folder: Path) -> bool:
    if not (folder / MODEL_FILE).exists():
        return False
    saved = read_model(folder / MODEL_FILE)
    return saved.has_learnt or has_learnt_from_decisions(saved.curation)


def _learn_again(folder: Path) -> None:
    from corregen.curate.learn import learn

    try:
        say(learn(folder))
    except InputError as error:
        say("What the folder had learnt from your decisions is not in the new results: ", error.message)


def _report_left_behind(like: Path, out: Path, options: Options) -> None:
    """`like` passes on only numbers and names, and the user may expect more."""
    if like.resolve() == out.resolve():
        return
    against = options_of(like).get("against")
    if against and "against" not in options:
        remembered = as_arguments({"against": against})
        say(f"{like} was made with ", remembered, ". Give that again to leave out leaks here too.")
    if decision_files(like) and not decision_files(out):
        say(f"The decisions in {like} do not apply here, unless you copy their files into {out}.")
