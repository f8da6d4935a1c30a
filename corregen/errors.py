"""The one exception that is shown to users without a traceback. `extractors.errors` says how it names arguments."""

import difflib
from collections.abc import Iterable

from extractors.errors import Argument, Message, UserError

__all__ = ["Argument", "InputError", "Message", "unknown_name"]


class InputError(UserError):
    """Something the user can put right; the message names it and says how.

    Examples
    --------
    >>> error = InputError("there is no folder a", argument="image_dir", advice=("correct it or ", Argument("views")))
    >>> print(error)
    `image_dir`: there is no folder a; correct it or `views`
    >>> error.message.arguments
    ['image_dir', 'views']
    """


def unknown_name(kind: str, name: object, known: Iterable[str], argument: str | Argument | None = None) -> InputError:
    """An error for a name that does not exist, with the nearest one that does."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    advice = f"did you mean '{nearest[0]}'?" if nearest else f"choose from: {', '.join(names) or '(none)'}"
    return InputError(f"unknown {kind} '{name}'", argument=argument, advice=advice)
