"""Errors that are shown to users without a traceback.

A message holds the arguments that it names as data. Python, the command line and the workflow each spell them in their
own way when they show it, so the rest of the message, and any user's text in it, is never searched or rewritten.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

OTHER_ENCODING = "text file is in another encoding than the one given, which is UTF-8 by default"


@dataclass(frozen=True)
class Argument:
    """Something that the user sets, by its name in Python. `dataset` is the config's entry that it belongs to."""

    name: str
    dataset: str | None = None


Spelling: TypeAlias = Callable[[Argument], str]
Part: TypeAlias = "str | Argument | Message | tuple[Part, ...]"


def in_python(argument: Argument) -> str:
    return f"`{argument.name}`"


class Message:
    """Texts and arguments, one after the other. As a string it is spelled for Python."""

    def __init__(self, *parts: Part) -> None:
        self.parts: list[str | Argument] = []
        for part in parts:
            if isinstance(part, Message):
                self.parts += part.parts
            elif isinstance(part, tuple):
                self.parts += Message(*part).parts
            elif part:
                self.parts.append(part)

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __str__(self) -> str:
        return self.spelled(in_python)

    def __repr__(self) -> str:
        return f"Message({str(self)!r})"

    def spelled(self, spelling: Spelling) -> str:
        return "".join(spelling(part) if isinstance(part, Argument) else part for part in self.parts)

    @property
    def arguments(self) -> list[str]:
        return [part.name for part in self.parts if isinstance(part, Argument)]

    def renamed(self, names: Mapping[str, str]) -> "Message":
        """For a caller that passes its own arguments on under other names."""
        parts = [
            replace(part, name=names.get(part.name, part.name)) if isinstance(part, Argument) else part
            for part in self.parts
        ]
        return Message(*parts)


def joined(separator: str, parts: list[Part]) -> Message:
    """Like `str.join`, but empty parts are left out."""
    filled = [part for part in parts if Message(part)]
    return Message(*((separator if position else "", part) for position, part in enumerate(filled)))


class UserError(ValueError):
    """Something that the user can put right. It reads "argument: problem; advice"."""

    def __init__(self, *problem: Part, argument: str | Argument | None = None, advice: Part = "") -> None:
        self.problem = Message(*problem)
        self.argument = Argument(argument) if isinstance(argument, str) else argument
        self.advice = Message(advice)
        super().__init__(str(self.message))

    @property
    def message(self) -> Message:
        subject = Message(self.argument, ": ") if self.argument else Message()
        return Message(subject, joined("; ", [self.problem, self.advice]))

    @classmethod
    def like(cls, error: "UserError", renamed: Mapping[str, str] | None = None) -> Self:
        """The same error as one of this class. `renamed` gives the names under which the caller takes arguments."""
        names = renamed or {}
        argument = error.argument
        if argument is not None:
            argument = replace(argument, name=names.get(argument.name, argument.name))
        return cls(error.problem.renamed(names), argument=argument, advice=error.advice.renamed(names))


class ExtractionError(UserError):
    """An input cannot be read, or an extractor cannot run."""


class EncodingError(ExtractionError):
    """A file is in another encoding."""


class UnreadableError(ExtractionError):
    """One sample's image or text cannot be used. That sample is skipped and listed."""


class BeyondLimitError(UnreadableError):
    """An image or a text is past a stated limit. Its row is skipped even where nothing has to be extracted from it."""


def unreadable_file(kind: str, error: OSError) -> UnreadableError:
    fault = "is missing" if isinstance(error, FileNotFoundError) else f"cannot be read: {error.strerror}"
    return UnreadableError(f"file {fault}" if kind == "file" else f"{kind} file {fault}")
