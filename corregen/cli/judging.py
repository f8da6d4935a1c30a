"""`corregen cluster` and `corregen predict`, the commands that judge an input."""

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import corregen
from corregen.cli import options
from corregen.cli.gate import fail_if_above
from corregen.cli.options import FOLDER
from corregen.cli.spelling import errors_naming_flags

if TYPE_CHECKING:
    from corregen.curate.run import Run


def _count_or_auto(value: str) -> int | str:
    if value != "auto" and not (value.isdecimal() and int(value) >= 1):
        raise click.BadParameter(f"should be auto or a whole number from 1, not {value!r}")
    return value if value == "auto" else int(value)


@click.command(short_help="Cluster pairs, and find wrong ones, junk, duplicates and leaks.")
@click.option(
    "--clusters",
    metavar="K",
    type=_count_or_auto,
    help="The number of clusters, or auto to choose it from the data.  [default: auto, or as many as --like]",
)
@click.option(
    "--labels", metavar="COLUMN", help="Score the clusters against these classes. For class folders, give: folder."
)
@click.option("--method", metavar="NAME", help="The clustering method, from `corregen list`.  [default: corregen-plus]")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The results folder.  [default: <INPUT's name>-clusters]",
)
@click.option(
    "--threshold",
    metavar="T",
    type=click.FloatRange(0, 1),
    help="Flag a pair if its trust, the probability that it is right, is below this.  [default: 0.5]",
)
@options.flag_worst
@click.option("--like", metavar="DIR", type=FOLDER, help="Keep the cluster numbers and names of this earlier run.")
@options.against
@click.option("--check", metavar="COLUMN,...", help="Look for wrong values in these columns, such as label errors.")
@click.option(
    "--tag",
    metavar="NAME=PROMPT",
    multiple=True,
    callback=lambda _context, _option, tags: list(tags) or None,
    help="Add a column NAME_score, higher where the image fits the prompt. May be repeated.",
)
@click.option(
    "--sample", metavar="N", type=click.IntRange(min=2), help="Use only N random rows, and estimate the time for all."
)
@click.option(
    "--fast", is_flag=True, default=None, help="Run SigLIP on smaller images: faster, and slightly less accurate."
)
@click.option(
    "--precision",
    type=click.Choice(["auto", "float32", "bfloat16", "int8"]),
    help="The number format in which the networks compute.  [default: the config's, which is auto]",
)
@click.option("--slurm", is_flag=True, help="Submit the embedding jobs to Slurm.")
@click.option(
    "--slurm-args",
    metavar="TEXT",
    default="",
    help="With --slurm, further arguments for Snakemake, which submits the jobs.",
)
@click.option(
    "--views",
    metavar="A,B",
    help="The extractors, or a matrix file's positions or variables. The others are judged against the first.  "
    "[default: siglip2,siglip2-text; without texts, dinov2,siglip2]",
)
@click.option(
    "--max-skipped",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="Stop if a larger share of the rows cannot be read.  [default: 0.2]",
)
@options.forget
@options.for_pipelines
@options.reads_input
def cluster(as_json: bool, fail_above: float | None, **flags: Any) -> None:
    """Cluster the pairs in INPUT, and find wrong pairs, junk, duplicates and leaks.

    INPUT is a table (CSV, TSV, JSONL or Parquet) of image paths and texts, a folder of images with or without
    same-named .txt files, WebDataset .tar files (one, or a folder of them), or a matrix file (.mat, .npz or .h5).

    Work is cached in ./cache, so a second run is quick. A second run into the same results folder reuses the options
    that you leave out, except --sample, --json, --fail-above and the Slurm options.
    """
    with errors_naming_flags():
        with redirect_stdout(sys.stderr):  # a user's own check or method may print
            run = corregen.cluster(**flags)
        _finish(run, flags["data"], as_json, fail_above)


@click.command(short_help="Check new pairs with a saved model.")
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option(
    "--out",
    metavar="PATH",
    help="The .csv or .parquet file, or the results folder, to write.  [default: standard output]",
)
@options.flag_worst
@options.against
@options.forget
@options.for_pipelines
@options.reads_input
def predict(
    folder: Path,
    out: str | None,
    flag_worst: float | None,
    against: list[Path] | None,
    forget: tuple[str, ...],
    as_json: bool,
    fail_above: float | None,
    **flags: Any,
) -> None:
    """Assign and check the pairs in INPUT with the model that `corregen cluster` left in DIR.

    If --out is a folder or ends in a slash, it gets the same files as `cluster` writes, so you can review and export
    it. Without --against, leaks are looked for in the sets that DIR was compared with. With --json and without --out,
    only the summary is printed.
    """
    from corregen.curate.folder.kept_file import update_if_kept
    from corregen.curate.folder.options import to_forget
    from corregen.curate.folder.predictions import check_prediction_file, closing_lines, write_predictions
    from corregen.curate.inputs.user_input import reading
    from corregen.curate.models import model_in
    from corregen.curate.predict import predict_folder, predict_table

    is_folder = out is not None and (out.endswith(os.sep) or Path(out).is_dir())
    with errors_naming_flags():
        update_if_kept(flags["data"])
        with reading(**flags, keep=None if is_folder else False) as user_input:
            if "against" in to_forget(forget, ["against", "flag_worst"]):
                against = against or []
            if out and is_folder:
                with redirect_stdout(sys.stderr):
                    predict_folder(folder, user_input, Path(out), flag_worst, against, forget)
                _finish(corregen.load(out), flags["data"], as_json, fail_above)
                return
            file = Path(out) if out else None
            if file is not None:
                check_prediction_file(file, user_input.path)
            with redirect_stdout(sys.stderr):
                table, found = predict_table(folder, model_in(folder), user_input, flag_worst, against)
            if file is not None or not as_json:
                write_predictions(file, table, found, user_input.path)
        click.echo("\n".join(closing_lines(table, found)), err=as_json or not out)
        if as_json:
            click.echo(json.dumps(found.summary, indent=1, sort_keys=True))
        if fail_above is not None:
            fail_if_above(fail_above, found.table, found.summary)


def _finish(run: "Run", source: Path, as_json: bool, fail_above: float | None) -> None:
    from corregen.checks.policy import fixed_values
    from corregen.curate.folder.stored_run import StoredRun
    from corregen.report.wording import next_commands

    click.echo("\n".join(["", str(run), "", *next_commands(run.folder, source)]), err=as_json)
    if as_json:
        click.echo((run.folder / "run.json").read_text(encoding="utf-8"), nl=False)
    if fail_above is not None:
        table, decisions = StoredRun(run.folder).decided()
        fail_if_above(fail_above, table, run.summary, fixed_values(table, decisions.values))
