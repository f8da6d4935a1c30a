"""Views that name their columns, and extractors that the user wrote."""

import wave
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pictures import photo
from PIL import Image

import corregen
import extractors
from corregen.errors import InputError
from corregen.io.matrix_file import read_features
from extractors.errors import ExtractionError

N_ROWS = 60
ENGLISH = ["low deep bass hum drone", "middle plain even tone note", "high shrill sharp beep whistle"]
GERMAN = ["tief dumpf dunkel brummen dröhnen", "mittel schlicht ruhig klang laut", "hoch schrill spitz piepen pfiff"]
MY_EXTRACTORS = """
import wave

import numpy as np

import extractors


class Spectrum(extractors.Extractor):
    reads = "file"

    def __init__(self, bands=8):
        self.bands = bands

    def prepare(self, file):
        with open("calls.txt", "a") as calls:
            calls.write(".")
        try:
            with wave.open(file) as sound:
                samples = np.frombuffer(sound.readframes(512), np.int16)
        except (wave.Error, EOFError) as error:
            raise extractors.UnreadableError("it is no WAV file") from error
        return np.log1p(np.abs(np.fft.rfft(samples))[1:].reshape(self.bands, -1).sum(1))


class Histogram(extractors.Extractor):
    def prepare(self, image):
        return np.histogram(image.convert("L"), 16, (0, 256))[0]
"""
EXTRACTORS = {
    "spectrum": {"family": "myextractors:Spectrum", "bands": 16},
    "hist": {"family": "myextractors:Histogram"},
}


def save_table(folder, swapped=()):
    """Three kinds of row. The German texts of the `swapped` rows are of another kind."""
    random = np.random.default_rng(0)
    (folder / "myextractors.py").write_text(MY_EXTRACTORS)
    rows = []
    for number in range(N_ROWS):
        kind = number % 3
        tone = 8000 * np.sin((0.3 + kind) * np.arange(512)) + random.normal(0, 300, 512)
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(tone.astype(np.int16).tobytes())
        photo(number, (40, 32)).save(folder / f"{number}.png")
        Image.new("L", (40, 32), 4 * number).save(folder / f"{number}-depth.png")
        english, german = ENGLISH[kind], GERMAN[(kind + (number in swapped)) % 3]
        texts = {
            name: " ".join([*random.choice(words.split(), 4, replace=False), f"n{number}"])
            for name, words in (("en", english), ("de", german))
        }
        files = {"path": f"{number}.wav", "rgb": f"{number}.png", "depth": f"{number}-depth.png"}
        rows.append({"id": number, "label": kind, **texts, **files})
    table = pd.DataFrame(rows)
    table.to_csv(folder / "rows.csv", index=False)
    return table


@pytest.fixture
def table(here):
    Path("config").mkdir()
    Path("config/config.yaml").write_text(yaml.safe_dump({"extractors": EXTRACTORS}))
    return save_table(Path.cwd(), swapped=(3, 7))


def test_the_workflow_reads_each_views_column_and_follows_an_edited_extractor(checkout):
    table = save_table(checkout.root)
    views = [{"column": "path", "extractor": "spectrum"}, {"column": "en", "extractor": "tfidf"}, "de:tfidf"]
    datasets = {
        "tones": {"path": "rows.csv", "views": views},
        "grey": {"like": "tones", "views": ["depth:hist", "en:tfidf"]},
    }
    checkout.configure(
        datasets=datasets, extractors=EXTRACTORS, methods=["kmeans"], seeds=[0], noise=[{}], final_method="none"
    )
    both = "snakemake --cores 1 results/tones/metrics.csv results/grey/metrics.csv results/tones/features.h5"
    checkout.run(both)
    assert checkout.table("results/tones/metrics.csv")["acc"].min() == 100
    assert checkout.table("results/grey/metrics.csv")["acc"].notna().all()
    found = read_features(checkout.root / "results/tones/features.h5").views
    assert found[0].shape == (N_ROWS, 16)
    for view, column in zip(found[1:], ("en", "de"), strict=True):
        assert np.allclose(view, extractors.create("tfidf")(table[column]))

    code = checkout.root / "myextractors.py"
    code.write_text(MY_EXTRACTORS + "# a comment\n")
    assert checkout.jobs(f"{both} -n --configfile results/tones/config.yaml") == {}
    code.write_text(MY_EXTRACTORS.replace("log1p", "sqrt"))
    checkout.run("snakemake --cores 1 results/tones/features.h5")
    edited = read_features(checkout.root / "results/tones/features.h5").views[0]
    assert np.allclose(np.log1p(edited**2), found[0], atol=1e-4)


def test_two_languages_are_judged_as_pairs_and_exported(table):
    table.loc[9, "en"] = table.loc[6, "en"]  # no duplicate, since its German text differs
    table.to_csv("rows.csv", index=False)
    run = corregen.cluster("rows.csv", 3, "en:tfidf,de:tfidf", method="pair-mixture")
    assert sorted(run.suspects["id"]) == ["3", "7"]
    assert pd.read_csv(run.export("clean.csv"))[table.columns].equals(table.drop([3, 7]).reset_index(drop=True))
    verdicts = run.predict(table[["id", "de", "en"]].iloc[[0, 3]])
    assert (verdicts["pair_trust"] > 0.5).tolist() == [True, False]


def test_two_columns_of_images_may_be_files_or_lie_in_parquet(table):
    embedded = table.assign(**{name: [Path(path).read_bytes() for path in table[name]] for name in ("rgb", "depth")})
    embedded.to_parquet("rows.parquet")
    for name in ("rows.csv", "rows.parquet"):
        run = corregen.cluster(name, 3, "rgb:hist,depth:hist", out=f"{name}-out", method="kmeans")
        for view, column in zip(run.vectors, ("rgb", "depth"), strict=True):
            assert np.array_equal(view, extractors.create("myextractors:Histogram")(table[column]))


def test_an_extractor_of_sounds_is_cached_skips_bad_files_and_is_never_stale(table):
    def run():
        Path("calls.txt").write_text("")
        finished = corregen.cluster("rows.csv", 3, "path:spectrum,en:tfidf", method="kmeans")
        return finished, len(Path("calls.txt").read_text())

    Path("5.wav").write_bytes(b"no sound at all")
    first, n_calls = run()
    vectors = np.array(first.vectors[0])
    assert n_calls == N_ROWS
    assert "it is no WAV file" in Path("rows-clusters/skipped.csv").read_text()
    Path("8.wav").write_bytes(Path("8.wav").read_bytes()[:-2] + b"\1\1")
    assert run()[1] == 2  # the changed file, and the one that could not be read

    Path("myextractors.py").write_text(MY_EXTRACTORS.replace("np.log1p(", "2 * np.log1p("))
    with pytest.raises(InputError, match="has changed since the model was fitted"):
        first.predict(table)
    assert np.allclose(run()[0].vectors[0][0], 2 * vectors[0])
    Path("config/config.yaml").unlink()
    with pytest.raises(InputError, match="if you trust it"):
        first.predict(table)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ("spectrum,en:tfidf", "name its column, as in COLUMN:spectrum"),
        ("en:tfidf,fr:tfidf", "has no column 'fr'"),
        ("en:tfidf,path:hist", r"a sound file \(WAV\)"),
    ],
)
def test_a_view_that_cannot_be_read_says_why(table, views, message):
    with pytest.raises(InputError, match=message):
        corregen.cluster("rows.csv", 3, views, method="kmeans")


def test_a_fault_in_the_users_code_is_named_with_its_line(table):
    Path("myextractors.py").write_text(MY_EXTRACTORS.replace('convert("L")', "nothing"))
    with pytest.raises(ExtractionError, match=r"myextractors.py, line 28 \(AttributeError"):
        extractors.create("myextractors:Histogram")(["0.png"])


def test_the_limits_hold_beside_precomputed_embeddings(table):
    table = table.rename(columns={"en": "text", "rgb": "image"})[["id", "text", "image"]]
    table.loc[2, "text"] = "word " * 200_001
    Image.new("RGB", (402, 2)).save("4.png")
    Path("5.png").write_bytes(b"its embedding is all that is needed")
    vectors = list(np.random.default_rng(0).normal(size=(2, N_ROWS, 8)))
    corregen.cluster(table, 3, vectors=vectors, method="kmeans", out="out")
    reasons = pd.read_csv("out/skipped.csv").set_index("id")["reason"]
    assert reasons.index.tolist() == [2, 4]
    assert "characters" in reasons[2] and "times as long" in reasons[4]


def test_a_repeated_text_is_not_called_the_same_image(table):
    table.loc[[9, 12], "en"] = table.loc[0, "en"]
    table.loc[12, "de"] = table.loc[0, "de"]
    table["split"] = np.where(table.index == 9, "test", "train")
    table[["id", "en", "de", "label", "split"]].to_csv("texts.csv", index=False)
    run = corregen.cluster("texts.csv", views=["en:tfidf", "de:tfidf"], clusters=3, out="out")
    assert run.table["issues"].dropna().to_dict() == {12: "duplicate"}
    assert run.table["picture_group"].dropna().index.tolist() == [0, 9, 12]
    assert run.summary["n_pictures_across_splits"] == 0
