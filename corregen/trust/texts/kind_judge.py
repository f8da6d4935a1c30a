"""Decide how each kind of text is judged: by the common scorer, against its own kind, or not at all."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from corregen.arrays import blocks
from corregen.trust.texts.kinds import MIN_EVIDENCE, Kind
from corregen.trust.texts.languages import ENGLISH
from corregen.trust.texts.ratios import Negatives, Pairs, Ratios

LONG = "/long"
"""A kind's name is its language's code, with this after it for long texts."""
MIN_PAIRS = 15
_N_NEGATIVES = 1000
_MAX_FITTED_ROWS = 1000
_BLOCK_SIZE = 250
# A kind with fewer rows is not stored, but fitted to whatever rows are judged.
_MIN_STORED_ROWS = 30
# The main kind's mean text counts as this many rows of another kind.
_PRIOR_ROWS = 5
# The common scorer was tuned on English. Of another language it needs this much information, in nats.
_MIN_INFORMATION_FOR_SCORER = 3.4
# A text that may have been cut says nothing about any image if its peak is below this share of a whole text's.
_CUT_PEAK_SHARE = 0.75
_SAME_RATE_MARGIN = 0.03


class Texts(NamedTuple):
    """Some pairs, whose embeddings are read on demand."""

    kinds: np.ndarray
    """The name of each pair's kind. It is empty for a text without words."""
    may_be_cut: np.ndarray
    """True for a long text of which the encoder may have read only the start."""
    read: Callable[[np.ndarray], Pairs]

    def by_kind(self, main_name: str = "") -> dict[str, np.ndarray]:
        """The positions of each kind's pairs, the largest kind first. Texts without words go with `main_name`."""
        names, numbers = np.unique(np.where(self.kinds == "", main_name, self.kinds), return_inverse=True)
        sizes = np.bincount(numbers)
        groups = np.split(numbers.argsort(kind="stable"), sizes.cumsum()[:-1])
        return {str(names[number]): groups[number] for number in np.argsort(-sizes, kind="stable")}


class Verdicts(NamedTuple):
    is_common: np.ndarray
    """True for the pairs that are left to the common scorer."""
    trust: np.ndarray
    """Of the other pairs. It is NaN for a pair that cannot be judged."""
    margins: np.ndarray
    """The sum of the rate's margins over the pairs that have a trust here."""


class KindJudge(NamedTuple):
    negatives: Negatives
    spellings: np.ndarray
    """The names of the `kinds` as UTF-8, with spaces between them."""
    kinds: list[Kind]
    """The main kind comes first. It is the largest that the encoder can read, with short texts if there are any."""

    @classmethod
    def of(cls, texts: Texts) -> "KindJudge | None":
        """None for too few pairs, or if no kind's texts match their images. The pairs must be in random order."""
        if len(texts.kinds) < MIN_PAIRS:
            return None
        sample = texts.read(np.arange(min(len(texts.kinds), _N_NEGATIVES)))
        negatives = Negatives.of(sample.images, sample.texts)
        groups = texts.by_kind()
        largest = next(iter(groups))
        large = [name for name, rows in groups.items() if len(rows) >= _MIN_STORED_ROWS] or [largest]
        large.sort(key=lambda name: name.endswith(LONG))
        alone = {}
        for name in large:
            alone[name] = _fitted(negatives, texts, groups[name], main=None)
            if alone[name].is_readable(main=None):
                main_name = name
                break
        else:
            main_name = max(alone, key=lambda name: alone[name].evidence)
        main = alone[main_name]
        if main.evidence < MIN_EVIDENCE:  # the views are not in a joint embedding space
            return None
        reference = main if main.is_readable(main=None) else None
        others = {name: _fitted(negatives, texts, groups[name], reference) for name in large if name != main_name}
        spellings = np.frombuffer(" ".join([main_name, *others]).encode(), np.uint8)
        return cls(negatives, spellings, [main, *others.values()])

    @property
    def names(self) -> list[str]:
        return self.spellings.tobytes().decode().split(" ")

    @property
    def suits_scorer(self) -> bool:
        """Whether the common scorer should judge the main kind."""
        name = self.names[0]
        main = self.kinds[0]
        is_read_well = main.is_readable(main=None) and main.information >= _MIN_INFORMATION_FOR_SCORER
        return name in (ENGLISH, "") or (bool(is_read_well) and not name.endswith(LONG))

    def is_common(self, texts: Texts) -> np.ndarray:
        """Whether each pair's kind is read so like the main one that one scorer does for both."""
        is_common = np.zeros(len(texts.kinds), bool)
        for name, rows in texts.by_kind(self.names[0]).items():
            is_common[rows] = self._is_common(name, self._kind(name, texts, rows))
        return is_common

    def verdicts(self, texts: Texts, has_scorer: bool) -> Verdicts:
        """`has_scorer` says whether the common scorer is calibrated. If not, every kind is judged by itself."""
        n_pairs = len(texts.kinds)
        verdicts = Verdicts(np.zeros(n_pairs, bool), np.full(n_pairs, np.nan), np.zeros(2))
        for name, rows in texts.by_kind(self.names[0]).items():
            kind = self._kind(name, texts, rows)
            if has_scorer and self._is_common(name, kind):
                verdicts.is_common[rows] = True
            elif kind.is_readable(None if kind is self.kinds[0] else self._main):
                for block in blocks(rows, _BLOCK_SIZE):
                    verdicts.trust[block] = self._trust(kind, texts, block)
                # A few vague texts cannot show whether a low score is the pair's fault or the encoder's.
                if name not in self.names and len(rows) < _MIN_STORED_ROWS and not kind.is_clear(self._main):
                    verdicts.trust[rows[verdicts.trust[rows] < 0.5]] = np.nan
                verdicts.margins[:] += kind.margins * np.isfinite(verdicts.trust[rows]).sum()
        return verdicts

    @property
    def _main(self) -> Kind | None:
        """The kind that others are compared with, if the encoder can read any."""
        return self.kinds[0] if self.kinds[0].is_readable(main=None) else None

    def _kind(self, name: str, texts: Texts, rows: np.ndarray) -> Kind:
        stored: Mapping[str, Kind] = dict(zip(self.names, self.kinds, strict=True))
        if name in stored:
            return stored[name]
        evenly_spread = rows[:: -(-len(rows) // _MAX_FITTED_ROWS)]
        return _fitted(self.negatives, texts, evenly_spread, self._main)

    def _is_common(self, name: str, kind: Kind) -> bool:
        return self.suits_scorer and not name.endswith(LONG) and kind.is_read_as_well_as(self.kinds[0])

    def _trust(self, kind: Kind, texts: Texts, rows: np.ndarray) -> np.ndarray:
        ratios = self.negatives.ratios(texts.read(rows), kind.mean_text)
        is_unseen = texts.may_be_cut[rows] & (ratios.peaks < kind.min_peak_if_cut)
        return np.where(is_unseen, np.nan, kind.trust(ratios))


def _fitted(negatives: Negatives, texts: Texts, rows: np.ndarray, main: Kind | None) -> Kind:
    rows = rows[:_MAX_FITTED_ROWS]
    parts = [texts.read(block) for block in blocks(rows, _BLOCK_SIZE)]
    total = np.sum([pairs.texts.sum(0) for pairs in parts], axis=0)
    mean_text = (
        total / len(rows) if main is None else (total + _PRIOR_ROWS * main.mean_text) / (len(rows) + _PRIOR_ROWS)
    )
    by_block = [negatives.ratios(pairs, mean_text) for pairs in parts]
    ratios = Ratios(*map(np.concatenate, zip(*by_block, strict=True)))
    # Of the texts that may have been cut, those that plainly describe no image may have lost what they had to say.
    whole_peak = np.quantile(ratios.peaks, 0.9) if main is None else main.peak
    is_faint = texts.may_be_cut[rows] & (ratios.peaks < _CUT_PEAK_SHARE * whole_peak)
    plain = Kind.of(ratios if is_faint.all() else ratios.only(~is_faint), mean_text, main)
    if is_faint.any() and not is_faint.all():
        faint = Kind.of(ratios.only(is_faint), mean_text, main=None)
        # They have not, if they match their images as often as the others do. A list, for one, is told by its start.
        if faint.is_readable(main=None) and faint.is_evenly_read and faint.rate < plain.rate + _SAME_RATE_MARGIN:
            return Kind.of(ratios, mean_text, main)
    return plain._replace(min_peak_if_cut=np.array(_CUT_PEAK_SHARE * (main or plain).peak))
