"""The `corregen` command. Imports are late, so that --help is quick."""

import os
import sys
from pathlib import Path

import click

from corregen import __version__
from corregen.app.home import HOME


@click.group()
@click.version_option(__version__)
def main() -> None:
    """Cluster multi-view data whose pairs may be wrong."""


@main.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run the workflow from this folder, as in `corregen run results/digits/`.

    ARGUMENTS are Snakemake's. All cores are used unless --cores says otherwise.
    """
    # A later --cores wins. The last option takes no value, so that it cannot swallow a target.
    defaults = ["--snakefile", str(HOME / "Snakefile"), "--cores", "all", "--keep-going", "--rerun-incomplete"]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *defaults, *arguments])


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Write an editable config/config.yaml into FOLDER, for `corregen run` to read there."""
    from corregen.app.config import USER_CONFIG
    from corregen.app.workflow import plain_errors

    target = folder / USER_CONFIG
    if target.exists():
        raise click.ClickException(f"{target} exists already; edit it, or delete it to start again")
    with plain_errors():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes((HOME / USER_CONFIG).read_bytes())
    click.echo(f"Wrote {target}. Edit it, then run `corregen run results/<data set>/` in {folder.resolve()}.")


@main.command(name="list")
def list_catalogues() -> None:
    """List the data sets (and whether their files are present), extractors, methods and experiments."""
    from corregen.app.overview import overview
    from corregen.app.workflow import plain_errors

    with plain_errors():
        click.echo(overview())
