"""The `corregen` command. Imports are late, so that --help is quick."""

import gc
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import corregen
from corregen.cli.spelling import errors_naming_flags
from corregen.cli.stage import stage
from corregen.home import HOME
from corregen.pipeline.execution.failures import plain_errors
from corregen.pipeline.settings.threads import let_idle_threads_sleep

if TYPE_CHECKING:
    from corregen.curate.run import Run

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_flag_worst = click.option(
    "--flag-worst",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="Flag this share of the pairs, the least trusted, in place of using a threshold.",
)
_against = click.option(
    "--against",
    metavar="OTHER",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    callback=lambda _context, _option, paths: list(paths) or None,
    help="Leave out leaks: rows whose image is also in this input or results folder. May be repeated.",
)
_forget = click.option(
    "--forget",
    metavar="OPTION,...",
    multiple=True,
    help="Clear options that the results folder remembers: a name such as against, or all.",
)


@click.group()
@click.version_option(corregen.__version__)
def main() -> None:
    """Cluster multi-view data whose pairs may be wrong.

    \b
    To clean a data set:  cluster, then review, then export
    To run experiments:   list, then plan, then run
    """
    if find_spec("fcntl") is None:
        raise click.ClickException("CorreGen needs the file locks of Unix. On Windows, install and run it in WSL.")
    let_idle_threads_sleep()
    # A table's rows are millions of small objects in no cycle, which the collector would go through again and again.
    gc.set_threshold(100_000)


def _reads_input(command: Callable[..., None]) -> Callable[..., None]:
    """INPUT, and the flags that say how to read it."""
    parameters = [
        click.argument("data", metavar="INPUT", type=click.Path(exists=True, path_type=Path)),
        click.option(
            "--vectors",
            metavar="A,B",
            help="Precomputed embeddings for a table's rows: .npy files or columns, the images' first.",
        ),
        click.option("--id-column", metavar="COLUMN", help="The table's column of ids.  [default: guessed]"),
        click.option("--image-column", metavar="COLUMN", help="The table's column of images.  [default: guessed]"),
        click.option("--text-column", metavar="COLUMN", help="The table's column of texts.  [default: guessed]"),
        click.option(
            "--image-dir",
            type=_FOLDER,
            help="The folder to which image paths are relative.  [default: the table's folder]",
        ),
        click.option("--encoding", metavar="NAME", help="The encoding of the table or text files.  [default: utf-8]"),
    ]
    for parameter in reversed(parameters):
        command = parameter(command)
    return command


def _print_finished(run: "Run", source: Path) -> None:
    from corregen.report.wording import next_commands

    click.echo("\n".join(["", str(run), "", *next_commands(run.folder, source)]))


def _count_or_auto(value: str) -> int | str:
    if value != "auto" and not (value.isdecimal() and int(value) >= 1):
        raise click.BadParameter(f"should be auto or a whole number from 1, not {value!r}")
    return value if value == "auto" else int(value)


@main.command(short_help="Cluster pairs, and find wrong ones, junk, duplicates and leaks.")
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
@_flag_worst
@click.option("--like", metavar="DIR", type=_FOLDER, help="Keep the cluster numbers and names of this earlier run.")
@_against
@click.option("--check", metavar="COLUMN,...", help="Look for wrong values in these columns, such as label errors.")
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
    "[default: siglip,siglip-text; without texts, dinov2,siglip]",
)
@click.option(
    "--max-skipped",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="Stop if a larger share of the rows cannot be read.  [default: 0.2]",
)
@_forget
@_reads_input
def cluster(**flags: Any) -> None:
    """Cluster the pairs in INPUT, and find wrong pairs, junk, duplicates and leaks.

    INPUT is a table (CSV, TSV, JSONL or Parquet) of image paths and texts, a folder of images with or without
    same-named .txt files, WebDataset .tar files (one, or a folder of them), or a matrix file (.mat, .npz or .h5).

    Work is cached in ./cache, so a second run is quick. A second run into the same results folder reuses the options
    that you leave out, except --sample and the Slurm options.
    """
    with errors_naming_flags():
        _print_finished(corregen.cluster(**flags), flags["data"])


@main.command(short_help="Check new pairs with a saved model.")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option(
    "--out",
    metavar="PATH",
    help="The .csv or .parquet file, or the results folder, to write.  [default: standard output]",
)
@_flag_worst
@_against
@_forget
@_reads_input
def predict(
    folder: Path,
    out: str | None,
    flag_worst: float | None,
    against: list[Path] | None,
    forget: tuple[str, ...],
    **flags: Any,
) -> None:
    """Assign and check the pairs in INPUT with the model that `corregen cluster` left in DIR.

    If --out is a folder or ends in a slash, it gets the same files as `cluster` writes, so you can review and export
    it. Without --against, leaks are looked for in the sets that DIR was compared with.
    """
    from corregen.curate.folder.kept_file import update_if_kept
    from corregen.curate.folder.options import to_forget
    from corregen.curate.folder.predictions import closing_lines
    from corregen.curate.inputs.user_input import reading
    from corregen.curate.predict import predict_file, predict_folder

    is_folder = out is not None and (out.endswith(os.sep) or Path(out).is_dir())
    with errors_naming_flags():
        update_if_kept(flags["data"])
    with errors_naming_flags(), reading(**flags, keep=None if is_folder else False) as user_input:
        if "against" in to_forget(forget, ["against", "flag_worst"]):
            against = against or []
        if out and is_folder:
            predict_folder(folder, user_input, Path(out), flag_worst, against, forget)
            _print_finished(corregen.load(out), flags["data"])
        else:
            table, found = predict_file(folder, user_input, Path(out) if out else None, flag_worst, against)
            click.echo("\n".join(closing_lines(table, found)), err=not out)


@main.command(short_help="Write the clean data set.")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option("--to", required=True, type=click.Path(path_type=Path), help="The file or the folder to write.")
@click.option(
    "--format",
    type=click.Choice("parquet jsonl json csv tsv coco karpathy webdataset imagefolder folder".split()),
    help="The format to write.  [default: by the extension of --to, or else the input's own]",
)
@click.option(
    "--decisions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A CSV file of id, action and text. One that the report saved adds to the folder's decisions, and any other "
    "replaces them.  [default: every DIR/decisions*.csv]",
)
@click.option(
    "--per-cluster",
    metavar="N",
    type=click.IntRange(min=1),
    help="Export at most N trusted, diverse rows of each cluster.",
)
@click.option(
    "--keep", metavar="ISSUE,...", multiple=True, help="Export rows despite these issues, such as near_duplicate."
)
@click.option(
    "--where",
    metavar="SQL",
    help="Export only rows that meet this condition on your columns and those of rows.parquet.",
)
@click.option("--rows", metavar="N", type=click.IntRange(min=1), help="Export a subset of N trusted, diverse rows.")
@click.option("--balance", metavar="COLUMN", help="Spread --rows evenly over this column's values, or over cluster.")
@click.option("--split", metavar="NAME=SHARE,...", help="Divide the rows into splits, such as train=0.9,test=0.1.")
def export(
    folder: Path, to: Path, format: str | None, decisions: Path | None, keep: tuple[str, ...], **choice: Any
) -> None:
    """Write the good rows of the run in DIR, with your own columns and your decisions applied.

    Flagged pairs, junk, duplicates and leaks are left out. The input is never changed.
    """
    from corregen.curate.export import Choice
    from corregen.curate.export import export as write
    from corregen.curate.folder.stored_run import StoredRun

    with errors_naming_flags():
        click.echo(write(StoredRun(folder), to, format, decisions, keep, Choice(**choice))[1])


@main.command(short_help="Find the images that match a text or another image.")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.argument("text", required=False)
@click.option("--image", type=click.Path(exists=True, dir_okay=False), help="Search with this image file.")
@click.option(
    "--like", metavar="ID", help="Search with this row's image. A run on precomputed embeddings supports only this."
)
@click.option(
    "--top", metavar="N", type=click.IntRange(min=1), default=20, show_default=True, help="The number of rows to list."
)
def search(folder: Path, **flags: Any) -> None:
    """List the rows of the run in DIR whose images best match TEXT, --image or --like, as CSV, best first."""
    from corregen.io.table_files import print_csv

    with errors_naming_flags():
        print_csv(sys.stdout, corregen.load(folder).search(**flags))


@main.command(short_help="Judge the pairs again, using your decisions.")
@click.argument("folder", metavar="DIR", type=_FOLDER)
def learn(folder: Path) -> None:
    """Judge the pairs of the run in DIR again, after fitting the scorer to your decisions.

    `keep` marks a pair as right, `wrong` or `fix` marks it as wrong, and `drop` is ignored. The results and the model
    are rewritten, so `predict` benefits too.
    """
    from corregen.curate.learn import learn as command

    with errors_naming_flags():
        click.echo(command(folder))


@main.command(short_help="Review, search and audit a run in the browser.")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=0,
    help="The port to listen on.  [default: any free port]",
)
@click.option("--no-browser", is_flag=True, help="Print the address without opening a browser.")
def review(folder: Path, port: int, no_browser: bool) -> None:
    """Review and search all the rows of the run in DIR, in a browser. Stop it with Ctrl+C.

    Each decision is saved in DIR/decisions.csv as you make it. Only this machine can open the address.
    """
    from corregen.curate.review import review as serve

    with errors_naming_flags():
        serve(folder, port, not no_browser, click.echo)


@main.command(
    short_help="Run the Snakemake workflow for a target.",
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
)
@click.option("--slurm", is_flag=True, help="Submit the jobs to Slurm. Give it before the other arguments.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(slurm: bool, arguments: tuple[str, ...]) -> None:
    """Run the workflow from this folder, as in `corregen run results/digits/`.

    ARGUMENTS are passed to Snakemake. All cores are used unless --cores says otherwise.
    """
    from corregen.pipeline.execution.launching import slurm_profile
    from corregen.pipeline.execution.locks import clear_if_dead

    with plain_errors():
        where = slurm_profile() if slurm else ["--cores", "all"]
    clear_if_dead()
    # A later --cores wins. The last option takes no value, so that it cannot swallow a target.
    defaults = ["--snakefile", str(HOME / "Snakefile"), *where, "--keep-going", "--rerun-incomplete"]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *defaults, *arguments])


def _takes_config(command: Callable[..., None]) -> Callable[..., None]:
    file = click.Path(exists=True, dir_okay=False, path_type=Path)
    keys = click.option("--config", "-C", "keys", metavar="KEY=VALUE", multiple=True, help="Override a config key.")
    files = click.option("--configfile", "files", type=file, multiple=True, help="Merge this file into the config.")
    return files(keys(command))


@main.command(short_help="Estimate the time and disk space that a target needs.")
@click.argument("target")
@click.argument("more_keys", metavar="", nargs=-1)
@_takes_config
def plan(target: str, more_keys: tuple[str, ...], files: tuple[Path, ...], keys: tuple[str, ...]) -> None:
    """Say what `corregen run TARGET` would do, and about how much time and disk that takes."""
    from corregen.cli.forecast import described
    from corregen.pipeline.settings.config import overrides_from

    with plain_errors():
        click.echo(described(target, overrides_from(files, [*keys, *more_keys])))


@main.command(short_help="List or remove cached work that no results need.")
@click.option("--yes", is_flag=True, help="Remove the jobs. Without this, they are only listed.")
@click.option("--vectors", is_flag=True, help="Include extracted embeddings, which are slow to compute again.")
@click.option("--all-folders", is_flag=True, help="Include the jobs of other working folders and earlier releases.")
@_takes_config
def clean(yes: bool, vectors: bool, all_folders: bool, files: tuple[Path, ...], keys: tuple[str, ...]) -> None:
    """List this working folder's jobs in the cache that no results need. Downloads are always kept."""
    from corregen.cli.cleanup import clean as command
    from corregen.pipeline.settings.config import Configuration, overrides_from

    with plain_errors():
        for text in command(Configuration(overrides_from(files, keys)), yes, vectors, all_folders):
            click.echo(text)


@main.command(short_help="Write an editable config/config.yaml.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Write an editable config/config.yaml into FOLDER, for `corregen run` to read there."""
    from corregen.pipeline.settings.config import USER_CONFIG

    target = folder / USER_CONFIG
    if target.exists():
        raise click.ClickException(f"{target} exists already; edit it, or delete it to start again")
    with plain_errors():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes((HOME / USER_CONFIG).read_bytes())
    click.echo(f"Wrote {target}. Edit it, then run `corregen run results/<data set>/` in {folder.resolve()}.")


@main.command(name="list", short_help="List the data sets, extractors, methods and experiments.")
def list_catalogues() -> None:
    """List the data sets (and whether their files are present), extractors, methods and experiments."""
    from corregen.cli.overview import overview

    with plain_errors():
        click.echo(overview())


main.add_command(stage)
