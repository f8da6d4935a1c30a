"""Any text checkpoint that transformers can load."""

from typing import Any

from transformers import AutoTokenizer

from extractors import siglip
from extractors.catalogue import TextTransformerSettings
from extractors.errors import ExtractionError
from extractors.networks.base import NeuralExtractor
from extractors.networks.converted.conversion import Inputs
from extractors.networks.transformer_models import Checkpoint, finish_one_token_only
from extractors.networks.windows import WindowedTexts
from extractors.sentence_checkpoints.layers import SentenceLayers


class TextModel(Checkpoint, WindowedTexts, NeuralExtractor):
    tower = "text_model"
    projection = "text_projection"

    def __init__(self, settings: TextTransformerSettings, device: str, precision: str) -> None:
        network = self._load(settings)
        siglip.fetch_tokenizer(settings)
        tokenizer = self.preprocessor
        tokenizer.padding_side = "right"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        if "layers" in self.adjusted:
            network.sentence_layers = SentenceLayers(self.adjusted["layers"], settings.checkpoint())
        max_tokens = self.adjusted["max_tokens"]
        positions = getattr(network.body.config, "max_position_embeddings", max_tokens)
        self.max_tokens = min(max_tokens, tokenizer.model_max_length, positions)
        self.padding = self.adjusted["padding"]
        self.windows = settings.windows
        self.by_sentence = settings.by_sentence
        self.lowercase = self.adjusted["lowercase"]
        self.n_special_tokens = len(tokenizer("")["input_ids"])
        if network.body.config.model_type == "siglip_text_model" and network.pooling == "pooler":
            finish_one_token_only(network.body, "encoder.layers", slice(-1, None))
        super().__init__(network, settings, device, precision)
        advice = "set its padding to max_length" if self.padding == "longest" else "use another model"
        self.check_batches(settings, advice)

    def probes(self) -> list[str]:
        return ["a pie", "a much longer text, which the first one has to be padded to", "hot soup " * self.max_tokens]

    def _preprocessor(self, model: str, **source: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(model, **source)
        # Without its files a tokenizer is made empty, and reads every word as unknown. U+2581 is a space.
        real_tokens = tokenizer.get_vocab().keys() - {*tokenizer.all_special_tokens, "\u2581"}
        if not real_tokens:
            raise ExtractionError("its tokenizer's files are missing")
        return tokenizer

    def inputs(self, prepared: list[str]) -> Inputs:
        tokens = self.preprocessor(
            prepared, return_tensors="pt", truncation=True, max_length=self.max_tokens, padding=self.padding
        )
        return dict(tokens.to(self.device))

    def count_tokens(self, texts: list[str]) -> list[int]:
        return list(map(len, self.preprocessor(texts, add_special_tokens=False, verbose=False)["input_ids"]))
