"""What the shipped SigLIP models expect of their inputs, so that they can run without transformers."""

import string
from contextlib import suppress
from pathlib import Path

import numpy as np

from extractors.catalogue import ImageTransformerSettings, Settings, TextTransformerSettings

N_POSITIONS = 64
_SIGLIP = "google/siglip-base-patch16-224"
_SIGLIP2 = "google/siglip2-base-patch16-224"
_TOKENIZER_FILES = {_SIGLIP: "spiece.model", _SIGLIP2: "tokenizer.model"}
_PADDING_TOKENS = {_SIGLIP: 1, _SIGLIP2: 0}
_END_OF_TEXT = 1
_SECONDS_TO_REACH_HUB = 3
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def is_shipped(settings: Settings) -> bool:
    """Whether it is one of their encoders, used as it was trained."""
    if not isinstance(settings, ImageTransformerSettings | TextTransformerSettings):
        return False
    if settings.model not in _TOKENIZER_FILES or not settings.pretrained:
        return False
    used = settings.model_dump() | settings.adjustments()
    if used["pooling"] != "pooler":
        return False
    if isinstance(settings, ImageTransformerSettings):
        return settings.image_size is None
    lowercases = used["lowercase"] or settings.model == _SIGLIP
    return lowercases and used["padding"] == "max_length" and used["max_tokens"] == N_POSITIONS


def fetch_tokenizer(settings: TextTransformerSettings) -> None:
    """Fetch the file of `Tokenizer` for a model that is in the cache. transformers leaves SigLIP 2's on the hub."""
    if not is_shipped(settings) or settings.cached_file(_TOKENIZER_FILES[settings.model]):
        return
    import huggingface_hub as hub

    name = _TOKENIZER_FILES[settings.model]
    commit = settings.cached_revision()
    with suppress(Exception):  # the hub's errors share no base class, and transformers can do without the file
        # Without a network this fails at once, where a download would try again for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(settings.model, name, revision=commit), timeout=_SECONDS_TO_REACH_HUB)
        hub.hf_hub_download(settings.model, name, revision=commit)


class Tokenizer:
    """Unlike transformers, it takes the name of a special token, such as <pad>, for plain text."""

    def __init__(self, model: str, file: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self._model = model
        self._processor = SentencePieceProcessor(str(file))

    @classmethod
    def of(cls, settings: TextTransformerSettings) -> "Tokenizer | None":
        """None unless its file is on this machine."""
        file = settings.cached_file(_TOKENIZER_FILES[settings.model])
        return None if file is None else cls(settings.model, file)

    def __call__(self, text: str) -> list[int]:
        """All the text's tokens, without the one that ends it."""
        text = text.lower()
        if self._model == _SIGLIP:
            text = " ".join(text.translate(_NO_PUNCTUATION).split())
        return self._processor.encode(text)

    def padded(self, texts: list[str]) -> np.ndarray:
        """[texts, N_POSITIONS]: the network's input. A longer text is cut."""
        padded = np.full((len(texts), N_POSITIONS), _PADDING_TOKENS[self._model], np.int64)
        for row, text in zip(padded, texts, strict=True):
            tokens = [*self(text)[: N_POSITIONS - 1], _END_OF_TEXT]
            row[: len(tokens)] = tokens
        return padded
