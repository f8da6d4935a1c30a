"""Sequences of commands after which an export must not hold a rejected caption or a test image without a word."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import photo
from shop import Shop

CHEAP = "--out out --method pair-mixture --clusters 2 --threshold 0"
CLUSTER = f"cluster shop.parquet --vectors img,txt {CHEAP}"


@pytest.fixture
def shop(here):
    """Its column txt has a usual name for captions, and holds embeddings."""
    products, views = Shop(0).products(40, 0, noise=0.8)
    table = pd.DataFrame({"id": products["id"], "caption": products["title"], "img": list(views[0])})
    table["txt"] = list(views[1])
    table.to_parquet("shop.parquet")
    table[20:22].to_parquet("test.parquet")
    return table


def decide(lines, path="out/decisions.csv", header="id,action,text"):
    Path(path).write_text("\n".join([header, *lines]))


def left_out(shop):
    return sorted(set(shop["id"]) - set(pd.read_csv("clean.csv")["id"]))


def test_a_download_is_added_to_the_folders_decisions_and_another_file_says_what_it_replaces(here, shop):
    here(CLUSTER)
    decide(["p1,wrong,", "p2,drop,"])
    decide(["p2,clear,drop", "p3,drop,"], "download.csv", "id,action,replaces")
    here("export out --to clean.csv --decisions download.csv")
    assert left_out(shop) == ["p1", "p3"]
    decide(["p4,drop,"], "mine.csv")
    assert "out/decisions.csv is not applied" in here("export out --to clean.csv --decisions mine.csv")
    assert left_out(shop) == ["p4"]


def test_a_line_that_is_edited_stays_with_its_row_while_that_is_there(here, shop):
    here(CLUSTER)
    decide(["p3,fix,a tpyo", "p5,drop,"])
    here("export out --to clean.csv")
    shop.drop(index=5)[::-1].assign(id=shop["id"][:39].tolist()).to_parquet("shop.parquet")
    here(CLUSTER)
    decide(["p3,fix,no typo", "p5,wrong,"])
    here("export out --to clean.csv")
    captions = set(pd.read_csv("clean.csv")["caption"])
    assert captions ^ set(shop["caption"]) == {"no typo", *shop["caption"][[3, 5, 34]]}


def test_a_rejected_pair_that_another_column_tells_apart_is_named(here, shop):
    twin = shop[3:4].assign(id="twin", likes=7)
    pd.concat([shop.assign(likes=1), twin]).to_parquet("shop.parquet")
    here(CLUSTER)
    decide(["p3,wrong,"])
    assert "decide on them too: twin." in here("export out --to clean.csv")
    decide(["p3,wrong,", "twin,keep,"])
    assert "decide on them too" not in here("export out --to clean.csv")


def test_an_export_names_kept_leaks_and_a_test_set_that_has_changed(here, shop):
    here(f"{CLUSTER} --against test.parquet")
    said = here("export out --to clean.csv")
    assert left_out(shop) == ["p20", "p21"]
    assert "you kept" not in said
    assert "has changed" not in said
    decide(["p20,keep,"])
    shop[20:25].to_parquet("test.parquet")
    said = here("export out --to clean.csv")
    assert "1 exported row(s) are leaks that you kept" in said
    assert "test.parquet has changed since the run" in said
    said = here("cluster shop.parquet --vectors img,txt --method pair-mixture --like out")
    assert "out was made with --against test.parquet" in said
    assert "The decisions in out do not apply here" in said


def test_predict_does_not_forget_a_set_that_was_out_of_reach(here, shop):
    shop[30:31].to_parquet("val.parquet")
    here(f"{CLUSTER} --against test.parquet --against val.parquet")
    Path("val.parquet").rename("away.parquet")
    for _ in range(2):
        assert "Leaks from val.parquet could not be sought" in here("predict out shop.parquet --out next/")
    Path("away.parquet").rename("val.parquet")
    here("predict out shop.parquet --out next/")
    here("export next --to clean.csv")
    assert left_out(shop) == ["p20", "p21", "p30"]


def test_a_matrix_file_is_compared_by_its_images_in_whatever_order_it_was_saved(here, shop):
    np.savez("test.npz", texts=np.stack(shop["txt"][20:22]), images=np.stack(shop["img"][20:22]))
    here(f"{CLUSTER} --against test.npz")
    here("export out --to clean.csv")
    assert left_out(shop) == ["p20", "p21"]


def test_another_folders_kept_rows_can_be_compared_as_they_are_decided_now(here):
    for number in range(12):
        photo(number, (64, 48)).save(f"{number}.png")
    table = pd.DataFrame({"id": range(12), "image": [f"{number}.png" for number in range(12)]})
    table[:7].to_csv("old.csv", index=False)
    table[5:].to_csv("new.csv", index=False)
    options = "--views phog-40,lbp --method kmeans --clusters 2"
    here(f"cluster old.csv --out old {options}")
    decide(["5,drop,"], "old/decisions.csv")
    here(f"cluster new.csv --out out --against old/kept.csv {options}")
    here("export out --to clean.csv")
    assert left_out(table[5:]) == [6]


def test_decisions_outside_a_sample_wait_for_a_full_run(here, shop):
    here(CLUSTER)
    decide([f"p{number},drop," for number in range(15)])
    said = here(f"{CLUSTER} --sample 20")
    assert "wait for a full run" in said
    assert "no longer fit" not in said
    decide([f"p{number},drop," for number in range(15, 25)], "out/decisions-new.csv")
    assert "decisions-new.csv are on no row of the sample" in here("export out --to clean.csv")
    here(CLUSTER)
    here("export out --to clean.csv")
    assert left_out(shop) == sorted(shop["id"][:25])
