import logging

import pytest
import yaml
from support import save_pairs, write_rows

from corregen.io.model_file import read_model
from corregen.pipeline.datasets.pace import Pace
from corregen.pipeline.datasets.raw_files import shard_count


def test_the_time_left_covers_every_view_and_leaves_out_loading_and_the_cache(monkeypatch, caplog):
    monkeypatch.setattr("time.monotonic", iter([0, 100, 130, 200, 205]).__next__)
    pace = Pace({"vit": "image", "bert": "text"}, 1000)
    assert pace.seconds_for(5) is None
    pace.resume("vit", 400)
    with caplog.at_level(logging.INFO, "corregen"):
        pace.step("vit", 100)
    # 500 pictures at 0.3 s, and 1,000 texts at a third of that.
    assert caplog.messages == ["500 of 2,000 vectors, 0:02:10 gone, about 0:04:10 left"]
    pace.resume("bert", 0)
    pace.step("bert", 100)
    assert pace.seconds_for(10_000) == pytest.approx(3500)


def test_the_shards_follow_the_work():
    assert [shard_count(n) for n in (0, 197, 999, 1001, 22_716, 1_000_000)] == [1, 1, 1, 2, 8, 32]


def test_a_fast_sample_says_how_long_all_would_take(here, tmp_path, tiny_checkpoints):
    write_rows(tmp_path / "pairs.csv", [["id", "image", "text", "kind"], *save_pairs(tmp_path, 30)])
    model = {"family": "transformers-image", "model": tiny_checkpoints["vit"]}
    (tmp_path / "config").mkdir()
    entries = {"mine": model, "mine-fast": model | {"image_size": 16}}
    (tmp_path / "config/config.yaml").write_text(yaml.safe_dump({"extractors": entries}))
    said = here("cluster pairs.csv --views mine,tfidf --clusters 3 --sample 20 --fast --out run")
    assert "extracting all 30 samples would take about 0:00:0" in said
    assert read_model(tmp_path / "run/model.safetensors").input.views == ["mine-fast", "tfidf"]
    assert "Read 30 pairs" in here("predict run pairs.csv")
    assert "no faster version of phog or tfidf" in here("cluster pairs.csv --views phog,tfidf --clusters 3 --fast")
