"""The one exception that is shown to users without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user can put right; the message names it and says how."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a name that does not exist, with the nearest one that does."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from: {', '.join(names) or '(none)'}"
    return InputError(f"unknown {kind} '{name}'; {hint}")
