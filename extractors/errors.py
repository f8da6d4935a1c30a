"""Errors that are shown to users without a traceback."""

OTHER_ENCODING = "text file is in another encoding; save it as UTF-8, or set `encoding`"


class ExtractionError(ValueError):
    """Something the user can put right; the message names it and says how."""


class EncodingError(ExtractionError):
    """A file is in another encoding. The advice depends on whether its reader has an `encoding` setting."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem}; {advice}" if advice else problem)
        self.problem = problem


class UnreadableError(ExtractionError):
    """One sample's image or text cannot be used. The workflow skips that sample and lists it."""


def unreadable_file(kind: str, error: OSError) -> UnreadableError:
    fault = "is missing" if isinstance(error, FileNotFoundError) else f"cannot be read: {error.strerror}"
    return UnreadableError(f"{kind} file {fault}")
