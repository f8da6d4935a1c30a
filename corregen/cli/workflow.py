"""The commands that run the workflow, and those that look after its config and its cache."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from corregen.cli.spelling import errors_naming_flags
from corregen.home import HOME
from corregen.pipeline.execution.failures import plain_errors


@click.command(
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

    with errors_naming_flags():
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


@click.command(short_help="Estimate the time and disk space that a target needs.")
@click.argument("target")
@click.argument("more_keys", metavar="", nargs=-1)
@_takes_config
def plan(target: str, more_keys: tuple[str, ...], files: tuple[Path, ...], keys: tuple[str, ...]) -> None:
    """Say what `corregen run TARGET` would do, and about how much time and disk that takes."""
    from corregen.cli.forecast import described
    from corregen.pipeline.settings.config import overrides_from

    with plain_errors():
        click.echo(described(target, overrides_from(files, [*keys, *more_keys])))


@click.command(short_help="List or remove cached work that no results need.")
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


@click.command(short_help="Write an editable config/config.yaml.")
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


@click.command(name="list", short_help="List the data sets, extractors, methods and experiments.")
def list_catalogues() -> None:
    """List the data sets (and whether their files are present), extractors, methods and experiments."""
    from corregen.cli.overview import overview

    with plain_errors():
        click.echo(overview())
