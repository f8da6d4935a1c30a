"""Trust by language and by length, beside negCLIPLoss: python benchmarks/languages_and_lengths.py DATA

Each case gives Flickr8k's photos to `corregen.cluster`, with a sixth of the texts shuffled. DATA/flickr8k holds
images/, Flickr8k.token.txt, and languages.csv with a column of image paths and a column for each language.
Embeddings are kept in ./cache. The cost is that of embedding a case's texts, measured apart on some of them.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score, roc_auc_score
from wrong_pairs import simple_filters

import corregen
import extractors
from extractors.base import Extractor
from extractors.sentences import MIN_SENTENCES, sentences_of

WRONG_SHARE = 1 / 6
N_LONG = 300
N_TIMED = 24
SMALL_TALK = Path(__file__).with_name("small_talk.txt").read_text().splitlines()


def five_captions(folder: Path, images: pd.Series) -> list[list[str]]:
    """Each ends in a full stop, as a sentence of a description does."""
    by_name: dict[str, list[str]] = {}
    for line in (folder / "Flickr8k.token.txt").read_text().splitlines():
        name, caption = line.split("\t")
        by_name.setdefault(name.partition("#")[0], []).append(caption.rstrip(" .") + ".")
    return [by_name[Path(image).name] for image in images]


def among_small_talk(caption: str, n_sentences: int, random: np.random.Generator) -> str:
    sentences = list(random.choice(SMALL_TALK, n_sentences - 1, replace=False))
    sentences.insert(random.integers(n_sentences), caption)
    return " ".join(sentences)


def cases(folder: Path, random: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    """Tables of `image`, `text` and `group`, with the `false_sentence` of a text that has one."""
    table = pd.read_csv(folder / "languages.csv")
    languages = table.columns.drop("image")
    for language in languages:
        yield "one language", table.assign(text=table[language], group=language).dropna(subset="text")
    chosen = random.choice(languages, len(table))
    texts = [table.at[row, language] for row, language in enumerate(chosen)]
    yield "mixed", table.assign(text=texts, group=chosen).dropna(subset="text")

    table = table.sample(N_LONG, random_state=random).reset_index(drop=True)
    captions = five_captions(folder, table["image"])
    texts = [among_small_talk(five[0], 8, random) for five in captions]
    yield "one caption in small talk", table.assign(text=texts, group="8 sentences")
    texts = [among_small_talk(five[0], 30, random) for five in captions]
    yield "one caption in small talk", table.assign(text=texts, group="30 sentences")

    false_sentences = [None] * N_LONG
    for row in range(0, N_LONG, 2):
        false_sentences[row] = captions[row + 1][0]
        captions[row][random.integers(5)] = false_sentences[row]
    texts = list(map(" ".join, captions))
    yield "five captions", table.assign(text=texts, group="5 sentences", false_sentence=false_sentences)


def shuffled(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """A share of each group's rows pass their texts on to one another."""
    table = table.reset_index(drop=True).assign(is_wrong=False)
    for rows in table.groupby("group").indices.values():
        chosen = random.permutation(rows)[: round(WRONG_SHARE * len(rows))]
        table.loc[chosen, "text"] = table["text"][np.roll(chosen, 1)].to_numpy()
        table.loc[chosen, "is_wrong"] = True
    return table


def figures(table: pd.DataFrame, folder: Path, views: str | None) -> pd.DataFrame:
    pairs = table[["image", "text"]].assign(id=table.index)
    with TemporaryDirectory() as out, redirect_stderr(StringIO()):
        run = corregen.cluster(pairs, views=views, out=Path(out, "run"), image_dir=folder)
        found = run.table
        summary = run.summary
        peer = simple_filters(*run.vectors)["negCLIPLoss"]
    lines = []
    for group, rows in table.groupby("group").indices.items():
        is_wrong = table["is_wrong"].to_numpy()[rows]
        is_flagged = found["flagged"].to_numpy()[rows]
        trust = found["pair_trust"].to_numpy()[rows]
        line = {
            "group": group,
            "rows": len(rows),
            "right lost": is_flagged[~is_wrong].mean(),
            "wrong caught": is_flagged[is_wrong].mean(),
            "not judged": np.isnan(trust).mean(),
            "AUROC": roc_auc_score(is_wrong, -np.nan_to_num(trust, nan=1)),
            "negCLIPLoss": roc_auc_score(is_wrong, -peer[rows]),
            "rate": summary["mismatch_rate"],
            "low": summary["mismatch_rate_low"],
            "high": summary["mismatch_rate_high"],
            "AMI of cluster and group": adjusted_mutual_info_score(table["group"], found["cluster"]),
        }
        right = rows[~is_wrong]
        expected = table.reindex(columns=["false_sentence"])["false_sentence"][right]
        named = found["suspect_sentence"][right]
        line["sentence named in a true text"] = named[expected.isna()].notna().mean()
        line["false sentence named"] = (named == expected)[expected.notna()].mean()
        lines.append(line)
    return pd.DataFrame(lines)


def seconds_for_a_text(encoder: Extractor, texts: list[str]) -> float:
    """Long texts go one at a time, or they would share the embeddings of their small talk."""
    is_long = len(sentences_of(texts[0])) >= MIN_SENTENCES
    batches = [[text] for text in texts] if is_long else [texts]
    start = time.process_time()
    for batch in batches:
        encoder(batch)
    return (time.process_time() - start) / len(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--views", default="siglip2,siglip2-text")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    given = parser.parse_args()
    folder = given.data.resolve() / "flickr8k"
    encoder = extractors.create(given.views.split(",")[1], device="cpu", precision="int8")
    for number, (name, table) in enumerate(cases(folder, np.random.default_rng(given.seed))):
        if given.only not in name:
            continue
        table = shuffled(table, np.random.default_rng([given.seed, number]))
        milliseconds = 1000 * seconds_for_a_text(encoder, table["text"][:N_TIMED].tolist())
        lines = figures(table, folder, given.views).assign(**{"CPU ms a text": milliseconds})
        print(f"{name}\n{lines.round(3).to_string(index=False)}\n", flush=True)


if __name__ == "__main__":
    main()
