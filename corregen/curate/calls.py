"""What every public function does around its work, so that it behaves in a notebook as a library should."""

from collections.abc import Iterator
from contextlib import contextmanager

from corregen.errors import InputError
from extractors.errors import UserError
from extractors.working_folder import working_folder_importable

# The readers' arguments that the curation functions take under another name.
_TAKEN_AS = {"variables": "views", "label_column": "labels"}


@contextmanager
def library_call() -> Iterator[None]:
    """The user's own modules can be imported, and any fault of the input is an `InputError`."""
    try:
        with working_folder_importable():
            yield
    except UserError as error:
        raise InputError.like(error, _TAKEN_AS) from error.__cause__
