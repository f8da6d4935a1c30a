"""The command line spells each argument that a message names as its flag."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from corregen.pipeline.execution.failures import plain_errors
from corregen.pipeline.logs import saying_with
from extractors.errors import Argument, in_python


@contextmanager
def errors_naming_flags() -> Iterator[None]:
    """For the running command: its errors end it with one line, and they and its remarks name its flags."""
    parameters = click.get_current_context().command.params
    flags = {option.name: option.opts[0] for option in parameters if isinstance(option, click.Option)}

    def as_flag(argument: Argument) -> str:
        return flags.get(argument.name) or in_python(argument)

    with plain_errors(as_flag), saying_with(as_flag):
        yield
