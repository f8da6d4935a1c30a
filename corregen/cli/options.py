"""The arguments and options that several commands take."""

import math
from collections.abc import Callable
from pathlib import Path

import click

Command = Callable[..., None]

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
flag_worst = click.option(
    "--flag-worst",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="Flag this share of the pairs, the least trusted, in place of using a threshold.",
)
against = click.option(
    "--against",
    metavar="OTHER",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    callback=lambda _context, _option, paths: list(paths) or None,
    help="Leave out leaks: rows whose image is also in this input or results folder. May be repeated.",
)
forget = click.option(
    "--forget",
    metavar="OPTION,...",
    multiple=True,
    help="Clear options that the results folder remembers: a name such as against, or all.",
)


def reads_input(command: Command) -> Command:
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
            type=FOLDER,
            help="The folder to which image paths are relative.  [default: the table's folder]",
        ),
        click.option("--encoding", metavar="NAME", help="The encoding of the table or text files.  [default: utf-8]"),
    ]
    for parameter in reversed(parameters):
        command = parameter(command)
    return command


def _not_nan(_context: click.Context, _option: click.Parameter, share: float | None) -> float | None:
    if share is not None and math.isnan(share):
        raise click.BadParameter("should be a number from 0 to 1")
    return share


def for_pipelines(command: Command) -> Command:
    as_json = click.option(
        "--json", "as_json", is_flag=True, help="Print run.json on standard output, and all else on standard error."
    )
    fail_above = click.option(
        "--fail-above",
        metavar="SHARE",
        type=click.FloatRange(0, 1),
        callback=_not_nan,
        help="Exit with status 3 if a larger share of the rows is left out or has a wrong value, or if the run cannot "
        "tell.",
    )
    return as_json(fail_above(command))
