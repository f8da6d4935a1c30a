"""Real pairs, of which some are made wrong on purpose. docs/results.md says which files the folder DATA must hold."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

import extractors
from corregen import read_features
from corregen.evaluation.noise import Noise
from corregen.numeric.scaling import unit

# Of the Flickr8k rows, the first 1,000 only lend their captions, so that a replaced caption's own photo is absent.
LENDERS, NEAREST, PHOTOS_WITH_FIVE = 1000, 20, 300
PRODUCTS, SWAPS_OF_A_KIND, DISHES = 2000, 70, 50
BOILERPLATE = [
    "Click here to subscribe to our newsletter",
    "This site uses cookies to improve your experience",
    "All rights reserved. Terms of use and privacy policy",
    "Sorry, this page could not be found",
    "IMG_2041.JPG",
]
PLACEHOLDERS = [("No image", "lightgrey"), ("404", "white"), ("Photo coming soon", "wheat"), ("", "grey")]


class Pairs(NamedTuple):
    views: list[np.ndarray]
    wrong: np.ndarray
    labels: np.ndarray | None = None
    texts: np.ndarray | None = None
    colours: dict[int, tuple[str, str]] | None = None
    """By row, the wrong colour that its text names and the true one."""

    def only(self, rows: np.ndarray | slice) -> "Pairs":
        labels, texts = (None if own is None else own[rows].copy() for own in (self.labels, self.texts))
        return Pairs([view[rows].copy() for view in self.views], self.wrong[rows].copy(), labels, texts)

    def with_partners(self, partners: np.ndarray) -> "Pairs":
        """Row i gets the second side of row `partners[i]`."""
        own = np.arange(len(partners))
        taken = self.only(partners)
        return self.only(own)._replace(
            views=[self.views[0][own], taken.views[1]], wrong=partners != own, texts=taken.texts
        )


_TEXTS = {
    "flickr8k": ("vectors/flickr8k-siglip.csv", "caption"),
    "recipes5k": ("recipes5k/labels.csv", "ingredients"),
    "fashion": ("fashion/products.csv", "title"),
}


@cache
def load(data: Path, name: str) -> Pairs:
    if name.endswith(".mat"):
        found = read_features(data / name)
        views, labels, texts = found.views[1:3] if "LandUse" in name else found.views[:2], found.labels, None
    else:
        arrays, (table, column) = np.load(data / f"vectors/{name}-siglip.npz"), _TEXTS[name]
        views, labels = [arrays[view].astype(np.float32) for view in ("image", "text")], arrays.get("labels")
        texts = pd.read_csv(data / table)[column].to_numpy(object)
    classes = None if labels is None else np.unique(labels, return_inverse=True)[1]
    return Pairs(list(views), np.zeros(len(views[0]), bool), classes, texts)


def replaced(data: Path, seed: int, share: float, nearest: int = LENDERS) -> Pairs:
    """A share of the captions give way to one of the `nearest` lent captions."""
    pairs, random = load(data, "flickr8k"), np.random.default_rng(seed)
    pairs = pairs.only(np.roll(np.arange(len(pairs.wrong)), -LENDERS))
    partners, texts = np.arange(len(pairs.wrong) - LENDERS), unit(pairs.views[1])
    wrong = np.flatnonzero(random.random(len(partners)) < share)
    by_nearness = len(partners) + np.argsort(-texts[wrong] @ texts[len(partners) :].T, axis=1)
    partners[wrong] = by_nearness[np.arange(len(wrong)), random.integers(nearest, size=len(wrong))]
    return pairs.with_partners(partners)


def one_word(data: Path, seed: int) -> Pairs:
    """The edits are fixed, so the seed only moves the fit."""
    pairs, edits = load(data, "flickr8k").only(slice(None)), np.load(data / "vectors/flickr8k-edits.npz")
    rows = edits["rows"]
    pairs.views[1][rows], pairs.texts[rows], pairs.wrong[rows] = edits["text"], edits["texts"].tolist(), True
    return pairs


def catalogue(data: Path, seed: int, count: int = SWAPS_OF_A_KIND, n_products: int = PRODUCTS) -> Pairs:
    """Products get the title of an absent one of their type: in another colour, that of their brand, or gender."""
    products, random = pd.read_csv(data / "fashion/products.csv"), np.random.default_rng(seed)
    words, colour = products["title"].str.lower().str.split(), products["baseColour"].fillna("").str.lower()
    brand, gender = words.str[0], products["gender"]
    is_plain = np.array([own in title for own, title in zip(colour, words, strict=True)])
    is_gendered, partners, colours = gender.isin(["Men", "Women"]), np.arange(n_products), {}
    kinds = (
        lambda row: (gender == gender[row]) & (colour != colour[row]) & (brand == brand[row]),
        lambda row: (gender == gender[row]) & (colour != colour[row]) & (brand != brand[row]),
        lambda row: (gender != gender[row]) & (colour == colour[row]) & is_gendered & is_gendered[row],
    )
    for number, differs in enumerate(kinds, 1):
        for row in random.permutation(np.flatnonzero(is_plain[:n_products] & (partners < n_products))):
            if (partners >= n_products).sum() == number * count:
                break
            fits = differs(row) & is_plain & (products["articleType"] == products["articleType"][row])
            if len(lenders := n_products + np.flatnonzero(fits[n_products:])):
                partners[row] = random.choice(lenders)
                if colour[row] != colour[partners[row]]:
                    colours[int(row)] = colour[partners[row]], colour[row]
    return load(data, "fashion").with_partners(partners)._replace(colours=colours)


def reused(data: Path, seed: int) -> Pairs:
    """Each of 330 captions is on its own photo, and on one of the three other photos that are most like it."""
    pairs, random = load(data, "flickr8k"), np.random.default_rng(seed)
    images, (own, rest) = unit(pairs.views[0]), np.split(random.permutation(len(pairs.wrong)), [330])
    by_nearness = np.argsort(-images[own] @ images[rest].T, axis=1)
    alike = rest[by_nearness[np.arange(330), random.integers(3, size=330)]]
    return pairs.only(np.r_[own, alike]).with_partners(np.tile(np.arange(330), 2))


def five_captions(data: Path, seed: int) -> Pairs:
    photos = pd.read_csv(data / "vectors/flickr8k-siglip.csv")["image"][LENDERS : LENDERS + PHOTOS_WITH_FIVE]
    row_of = dict(zip(photos, photos.index, strict=True))
    lines = (line.split("\t") for line in (data / "flickr8k/Flickr8k.token.txt").read_text().splitlines())
    captions = [(row_of[photo], text) for name, text in lines if (photo := name.split("#")[0]) in row_of]
    rows, texts = zip(*captions, strict=True)
    if not (kept := Path("cache/flickr8k-five-captions.npy")).exists():
        kept.parent.mkdir(exist_ok=True)
        np.save(kept, extractors.create("siglip-text")(texts))
    pairs = load(data, "flickr8k").only(np.array(rows))
    return pairs._replace(views=[pairs.views[0], np.load(kept)], texts=np.array(texts, object))


@cache
def junk_vectors(view: int) -> np.ndarray:
    if view == 1:
        return extractors.create("siglip-text")(BOILERPLATE)
    with TemporaryDirectory() as folder:
        for number, (words, colour) in enumerate(PLACEHOLDERS):
            image = Image.new("RGB", (320, 240), colour)
            ImageDraw.Draw(image).text((160, 120), words, fill="black", anchor="mm", font_size=32)
            image.save(Path(folder, f"{number}.png"))
        return extractors.create("siglip")(sorted(Path(folder).iterdir()))


def with_junk(data: Path, seed: int, view: int) -> Pairs:
    pairs, random = load(data, "flickr8k").only(slice(LENDERS, None)), np.random.default_rng(seed)
    wrong = random.random(len(pairs.wrong)) < 0.1
    chosen = random.integers(len(junk_vectors(view)), size=wrong.sum())
    pairs.views[view][wrong] = junk_vectors(view)[chosen]
    if view == 1:
        pairs.texts[wrong] = np.array(BOILERPLATE, object)[chosen]
    return pairs._replace(wrong=wrong)


def shuffled(data: Path, seed: int, name: str, share: float) -> Pairs:
    pairs = load(data, name)
    return pairs.with_partners(Noise.draw(len(pairs.wrong), 2, share, 0, seed).partners[1])


def swapped_in_class(data: Path, seed: int, name: str) -> Pairs:
    pairs, random = load(data, name), np.random.default_rng(seed)
    pairs = pairs.only(np.isin(pairs.labels, random.permutation(pairs.labels.max() + 1)[:DISHES]))
    partners = np.arange(len(pairs.wrong))
    chosen = random.permutation(partners)[: len(partners) // 10]
    for label in np.unique(pairs.labels):
        members = chosen[pairs.labels[chosen] == label]
        partners[members] = np.roll(members, 1)
    return pairs.with_partners(partners)


CASES: dict[str, Callable[[Path, int], Pairs]] = {
    "catalogue, 10 % other colour or gender": catalogue,
    "catalogue, clean": partial(catalogue, count=0),
    "Flickr8k, 12 % one word changed": one_word,
    "Flickr8k, 19 % near misses": partial(replaced, share=0.19, nearest=NEAREST),
    **{f"Flickr8k, {share} % replaced": partial(replaced, share=share / 100) for share in (0, 19, 50)},
    "Flickr8k, five captions a photo": five_captions,
    "Flickr8k, captions reused": reused,
    "Flickr8k, 10 % boilerplate": partial(with_junk, view=1),
    "Flickr8k, 10 % placeholders": partial(with_junk, view=0),
    "LandUse21, 10 % swapped in class": partial(swapped_in_class, name="features/LandUse_21.mat"),
    "LandUse21, 30 % shuffled": partial(shuffled, name="features/LandUse_21.mat", share=0.3),
    "UCI digits, 10 % swapped in class": partial(swapped_in_class, name="mat-layouts/UCI_X1toX3_T.mat"),
    "UCI digits, 30 % shuffled": partial(shuffled, name="mat-layouts/UCI_X1toX3_T.mat", share=0.3),
    "Recipes5k, 10 % swapped in class": partial(swapped_in_class, name="recipes5k"),
    **{f"Recipes5k, {n} % shuffled": partial(shuffled, name="recipes5k", share=n / 100) for n in (0, 35)},
}
