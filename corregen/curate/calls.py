"""What every public function does around its work, so that it behaves in a notebook as a library should."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from corregen.errors import InputError
from corregen.pipeline.execution.run_jobs import working_folder_importable
from extractors.errors import ExtractionError

# For the config's keys that a function sets: the argument that sets each.
_ARGUMENTS = {
    **{key: key for key in ("clusters", "encoding", "image_dir", "labels", "max_skipped", "sample", "views")},
    **{key: key for key in ("flag_worst", "threshold", "vectors")},
    **{f"columns.{role}": f"{role}_column" for role in ("id", "image", "text")},
    "columns.label": "labels",
    "variables": "views",
}
_KEY = "|".join(map(re.escape, _ARGUMENTS))


@contextmanager
def library_call(dataset: str | None = None, shown_as: Mapping[str, str] | None = None) -> Iterator[None]:
    """A fault of the input is an `InputError`. Its advice names arguments, and not the keys of `dataset`'s entry."""
    try:
        with working_folder_importable():
            yield
    except (InputError, ExtractionError) as error:
        message = str(error) if dataset is None else _naming_arguments(str(error), dataset)
        for name, shown in (shown_as or {}).items():
            message = message.replace(name, shown)
        raise InputError(message) from error.__cause__


def _naming_arguments(message: str, dataset: str) -> str:
    in_config = rf"(?:config )?datasets\.{re.escape(dataset)}\.|config "
    keys = rf"(?:{in_config})({_KEY})\b(?:\.[\w-]+)?|(?:the data set's )?`({_KEY})`"
    message = re.sub(rf"(?:{in_config})columns(?=:)|`columns`", "the name of a column", message)
    return re.sub(keys, lambda match: f"`{_ARGUMENTS[match[1] or match[2]]}`", message)
