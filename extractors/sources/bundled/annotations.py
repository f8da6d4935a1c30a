"""Tell captions from what else text files beside images hold: boxes, polygons, class numbers, or notes on the set."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

File = TypeVar("File")

CHARACTERS_READ = 2000
_FILES_READ = 200
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_NUMBERS_IN_BOX = 4
# A class such as "traffic light" has two words to its box's four numbers.
_NUMBERS_PER_WORD = 2
_ABOUT_THE_SET = re.compile(
    r"_?(?:class|label|categor|predefined|readme|licen[cs]e|credit|copying|notes|train|val|test)[a-z_.-]*",
    re.IGNORECASE,
)


def describes_the_set(stem: str) -> bool:
    """Whether a text file with no image of its name is such as classes.txt or README.txt."""
    return bool(_ABOUT_THE_SET.fullmatch(stem))


def are_annotations(files: Sequence[File], start_of: Callable[[File], str]) -> bool:
    """Whether most of the filled files hold numbers and no sentence, judged on a sample. `start_of` reads a file."""
    step = len(files) // _FILES_READ + 1
    texts = [text for text in map(start_of, files[::step]) if text.strip()]
    are_class_numbers = all(_NUMBER.fullmatch(text.strip()) for text in texts) and len(set(texts)) < len(texts)
    return are_class_numbers or 2 * sum(map(_holds_boxes, texts)) > len(texts)


def _holds_boxes(text: str) -> bool:
    """YOLO's lines are all numbers. KITTI's and DOTA's also have the name of a class."""
    tokens = re.findall(r"[^\s,;]+", text)
    n_numbers = sum(bool(_NUMBER.fullmatch(token)) for token in tokens)
    n_words = len(tokens) - n_numbers
    return n_numbers >= max(_NUMBERS_IN_BOX, _NUMBERS_PER_WORD * n_words)
