"""A made-up catalogue, whose pictures and titles share a space."""

import numpy as np
import pandas as pd

COLOURS = "black white red green blue yellow".split()
KINDS = "shirt shoe watch bag hat".split()
BRANDS = "acme zenith orbit nova".split()


class Shop:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.meanings = {word: self.random.normal(size=128) for word in (*COLOURS, *KINDS, *BRANDS)}
        self.cones = 1.5 * self.random.normal(size=(2, 128))

    def products(self, n_rows, n_wrong, noise=1.2, detail=0.2):
        """The table and its two views. The first titles name another colour."""
        random, is_wrong = self.random, np.arange(n_rows) < n_wrong
        colours = random.integers(len(COLOURS), size=n_rows)
        said = (colours + is_wrong * random.integers(1, len(COLOURS), n_rows)) % len(COLOURS)
        table = pd.DataFrame({"id": [f"p{row}" for row in range(n_rows)], "is_wrong": is_wrong})
        table = table.assign(brand=random.choice(BRANDS, n_rows), kind=random.choice(KINDS, n_rows))
        table = table.assign(colour=np.array(COLOURS)[colours], said=np.array(COLOURS)[said])
        table["title"] = (table["brand"] + " " + table["said"] + " " + table["kind"]).str.title() + " " + table["id"]
        details, views = detail * random.normal(size=(n_rows, 128)), []
        for colour, cone in zip(("colour", "said"), self.cones, strict=True):
            parts = (
                weight * np.stack(table[name].map(self.meanings))
                for name, weight in (("brand", 0.5), ("kind", 1.3), (colour, 1.0))
            )
            views.append((sum(parts) + details + cone + noise * random.normal(size=details.shape)).astype(np.float32))
        return table, views
