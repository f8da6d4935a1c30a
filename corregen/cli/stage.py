"""`corregen stage`, the command that every rule of the workflow runs."""

import atexit
import gc
import sys
from pathlib import Path

import click

from corregen.pipeline.execution.failures import plain_errors


@click.command(short_help="Run one job of the workflow by hand.")
@click.argument("name")
@click.option(
    "--spec",
    "spec_file",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The job's settings and inputs, as the workflow wrote them.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the outputs.  [default: the job's own, in the cache]",
)
def stage(name: str, spec_file: Path, out: Path | None) -> None:
    """Run one job of the stage NAME, such as train.

    `corregen run TARGET --printshellcmds` prints this command for each job, and does so in a dry run too.
    The jobs before it must be done.
    """
    from corregen.pipeline.execution.launching import run_by_server

    status = run_by_server(name, spec_file, out)
    if status is None:
        from corregen.pipeline.execution.job_spec import JobSpec

        atexit.register(gc.freeze)  # or the exit would search the libraries' objects for garbage
        with plain_errors():
            job = JobSpec.for_stage(name, spec_file, out)
        status = job.run()
    sys.exit(status)
