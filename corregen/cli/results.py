"""The commands that work on a results folder."""

import sys
from pathlib import Path
from typing import Any

import click

from corregen.cli.options import FOLDER
from corregen.cli.spelling import errors_naming_flags


@click.command(short_help="Write the clean data set.")
@click.argument("folder", metavar="DIR", type=FOLDER)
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
@click.option(
    "--relabel",
    metavar="P",
    type=click.FloatRange(0, 1),
    help="Replace each checked value whose suggestion has a probability of at least P, such as 0.9.",
)
def export(
    folder: Path,
    to: Path,
    format: str | None,
    decisions: Path | None,
    keep: tuple[str, ...],
    relabel: float | None,
    **choice: Any,
) -> None:
    """Write the good rows of the run in DIR, with your own columns and your decisions applied.

    Flagged pairs, junk, duplicates and leaks are left out. The input is never changed.
    """
    from corregen.curate.export import Choice
    from corregen.curate.export import export as write
    from corregen.curate.folder.stored_run import StoredRun

    with errors_naming_flags():
        click.echo(write(StoredRun(folder), to, format, decisions, keep, Choice(**choice), relabel)[1])


@click.command(short_help="Find the images that match a text or another image.")
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.argument("text", required=False)
@click.option(
    "--image", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Search with this image file."
)
@click.option(
    "--like", metavar="ID", help="Search with this row's image. A run on precomputed embeddings supports only this."
)
@click.option(
    "--top", metavar="N", type=click.IntRange(min=1), default=20, show_default=True, help="The number of rows to list."
)
def search(folder: Path, text: str | None, image: Path | None, like: str | None, top: int) -> None:
    """List the rows of the run in DIR whose images best match TEXT, --image or --like, as CSV, best first."""
    from corregen.curate.search import search_in
    from corregen.io.table_files import print_csv

    with errors_naming_flags():
        print_csv(sys.stdout, search_in(folder).best(text, image, top, like))


@click.command(short_help="Judge the pairs again, using your decisions.")
@click.argument("folder", metavar="DIR", type=FOLDER)
def learn(folder: Path) -> None:
    """Judge the pairs and the checked values of the run in DIR again, after learning from your decisions.

    `keep` marks a pair as right, `wrong` or `fix` marks it as wrong, and `drop` is ignored. Corrected and confirmed
    values count as true. The results and the model are rewritten, so `predict` benefits too.
    """
    from corregen.curate.learn import learn as command

    with errors_naming_flags():
        click.echo(command(folder))


@click.command(short_help="Review, search and audit a run in the browser.")
@click.argument("folder", metavar="DIR", type=FOLDER)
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
