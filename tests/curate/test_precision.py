from pathlib import Path

import pytest
from support import needs_vnni, save_pairs, write_rows

import corregen
from corregen.curate.inputs import precision as choice
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import Host

PAIR = ["siglip", "siglip-text"]


@pytest.fixture
def choose(here, tmp_path, monkeypatch):
    def chosen(views=PAIR, has_vnni=True, **keys):
        monkeypatch.setattr(choice, "_is_fastest", lambda: has_vnni)
        config = Configuration([keys])
        return choice.chosen_precision(
            config.values.precision, config, Host(tmp_path, tmp_path / "cache", "auto", 1), views
        )

    return chosen


def test_auto_takes_eight_bits_only_where_they_were_measured_and_are_fastest(choose):
    assert choose(has_vnni=False) == choose(["vit", "siglip-text"]) == choose(["phog", "tfidf"]) == "auto"
    assert choose(extractors={"siglip": {"image_size": 64}}) == "auto"
    assert choose(precision="float32") == "float32"
    assert choose() == "int8"


def test_a_cache_keeps_to_its_first_precision(choose):
    assert choose() == "int8"
    Path("cache/_vectors/transformers-image-0").mkdir(parents=True)
    assert choose() == choose(has_vnni=False) == "int8"
    Path("cache/.int8").unlink()  # as an earlier release left it
    assert choose() == "auto"


@pytest.mark.parametrize(("least_cosine", "used"), [pytest.param(0.99, "int8", marks=needs_vnni), (2, "float32")])
def test_vectors_are_kept_under_the_precision_that_was_used(
    least_cosine, used, here, tmp_path, tiny_checkpoints, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("extractors.networks.converted.conversion._LEAST_COSINE_IN_INT8", least_cosine)
    write_rows(Path("pairs.csv"), [("id", "image", "text", "kind"), *save_pairs(tmp_path, 30)])
    Path("config").mkdir()
    Path("config/config.yaml").write_text(f"extractors: {{vit: {{model: '{tiny_checkpoints['vit']}'}}}}")
    line = "cluster pairs.csv --views vit,tfidf --clusters 3 --method kmeans --out out --precision"
    assert ("in float32, since" in here(line, "int8")) == (used == "float32")
    assert corregen.load("out")._saved.input.extractors["vit"]["precision"] == used
    assert "30 of 30 vectors were in the cache" in here("predict out pairs.csv").split("Extracting tfidf")[0]
    assert ("30 of 30 vectors were in the cache" in here(line, "float32")) == (used == "float32")
