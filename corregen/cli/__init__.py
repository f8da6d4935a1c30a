"""The `corregen` command. Each command imports what it needs when it runs, so that --help is quick."""

import atexit
import gc
from importlib.util import find_spec

import click

import corregen
from corregen.cli import judging, results, workflow
from corregen.cli.stage import stage
from corregen.pipeline.settings.threads import let_idle_threads_sleep

_COMMANDS = [
    *(judging.cluster, judging.predict),
    *(results.review, results.search, results.learn, results.export),
    *(workflow.run, workflow.plan, workflow.clean, workflow.init, workflow.list_catalogues, stage),
]


@click.group(commands=_COMMANDS)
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
    # It would also go through every library's objects as the process ends, which takes a tenth of a quick command.
    atexit.register(gc.freeze)
