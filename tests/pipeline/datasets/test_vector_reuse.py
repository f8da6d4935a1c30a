"""What the cache has seen is never extracted again. Each test counts the items that reach an extractor."""

import shutil
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import REPOSITORY, context_of, joined_views, save_pairs, save_stripes, write_rows

import extractors
from corregen.errors import InputError
from corregen.io.storage import read_json
from corregen.io.table_files import read_table
from corregen.pipeline.planning.jobs import with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of
from corregen.pipeline.stages.data import features, join, manifest
from corregen.rows.vectors import read_views
from extractors import catalogue
from extractors.sources.tables.layouts.table import Table

HEADER = ["id", "image", "text", "kind"]
CLUSTER = "--views phog-40,bert --clusters 3 --method kmeans"
N = 24


@pytest.fixture
def extracted(here, monkeypatch, tiny_checkpoints):
    """Returns the counts since it was last asked."""
    counts, build = Counter(), catalogue.build

    def counting(settings, *where):
        extractor, kind = build(settings, *where), catalogue.FAMILIES[settings["family"]].reads
        encode_each = extractor.encode_each
        extractor.encode_each = lambda batches: encode_each(counts.update({kind: len(own)}) or own for own in batches)
        counts["models"] += 1
        return extractor

    def since():
        found = dict(counts)
        counts.clear()
        return found.get("image", 0), found.get("text", 0), bool(found)

    monkeypatch.setattr(catalogue, "build", counting)
    Path("config").mkdir()
    Path("config/config.yaml").write_text(
        f"precision: float32\nextractors: {{bert: {{model: {tiny_checkpoints['bert']}}}}}"
    )
    return since


NOTHING = (0, 0, False)


@pytest.fixture
def rows(extracted):
    made = [[key, image, f"{text} {'salt ' * int(key)}", kind] for key, image, text, kind in save_pairs(Path(), N)]
    write_rows(Path("pairs.csv"), [HEADER, *made])
    return made


def planned(path, name="mine", views=("phog-40", "bert"), config=None, **keys):
    config = Configuration([{"datasets": {name: {"path": path, "views": views, **keys}}, **(config or {})}])
    return Plan(config, host_of(config), name, None)


def joined(plan):
    """Run the workflow's jobs as far as the join. Returns each id's vectors."""
    stages = {"manifest": manifest, "features": features, "join": join}
    for job in with_all_before([plan.join]):
        if job.spec.stage in stages and not job.is_done:
            stages[job.spec.stage].run(context_of(plan, job))
    ids, views = joined_views(plan.join.folder)
    return dict(zip(ids, np.hstack(views).tolist(), strict=True))


def test_kept_rows_and_the_workflow_after_cluster(here, rows, extracted):
    here(f"cluster pairs.csv {CLUSTER} --out out")
    assert extracted() == (N, N, True)
    assert len(joined(planned("out/kept.csv", "kept", image_dir=".."))) == N
    assert extracted() == NOTHING
    assert len(joined(planned("pairs.csv", shards=3))) == N
    assert extracted() == NOTHING


def test_a_renamed_and_a_merged_table(rows, extracted):
    write_rows(Path("first.csv"), [HEADER, *rows[:10]])
    write_rows(Path("second.csv"), [HEADER, *rows[10:]])
    apart = joined(planned("first.csv", "first")) | joined(planned("second.csv", "second"))
    assert extracted() == (N, N, True)
    assert joined(planned("pairs.csv", "merged")) == apart
    Path("my images").rename("moved")
    write_rows(Path("new.csv"), [HEADER, *([f"x{r[0]}", r[1].replace("my images", "moved"), *r[2:]] for r in rows)])
    assert joined(planned("new.csv", "renamed")) == {f"x{key}": vector for key, vector in apart.items()}
    assert extracted() == NOTHING


def test_all_rows_after_a_sample(rows, extracted):
    joined(planned("pairs.csv", sample=9))
    assert extracted() == (9, 9, True)
    joined(planned("pairs.csv"))
    assert extracted() == (N - 9, N - 9, True)


def test_an_edit_and_going_back(rows, extracted):
    before, picture = joined(planned("pairs.csv")), Path(rows[1][1]).read_bytes()
    extracted()
    save_stripes(Path(rows[1][1]), 2, 99)
    write_rows(Path("pairs.csv"), [HEADER, [*rows[0][:2], "easy miso soup", ""], *rows[1:]])
    edited = joined(planned("pairs.csv"))
    assert extracted() == (1, 1, True)
    assert [key for key in before if before[key] != edited[key]] == ["000", "001"]
    np.testing.assert_array_equal(edited["001"][:40], extractors.create("phog-40")([rows[1][1]])[0])
    extracted()
    Path(rows[1][1]).write_bytes(picture)
    write_rows(Path("pairs.csv"), [HEADER, *rows[:-1]])
    assert joined(planned("pairs.csv")).items() < before.items()
    assert extracted() == NOTHING


def test_one_picture_on_five_rows(rows, extracted):
    write_rows(Path("pairs.csv"), [HEADER, *([r[0], rows[n // 5][1], *r[2:]] for n, r in enumerate(rows[:20]))])
    vectors = joined(planned("pairs.csv"))
    assert extracted() == (4, 20, True)
    assert vectors["000"][:40] == vectors["004"][:40] != vectors["005"][:40]


def test_the_same_content_in_a_table_a_folder_and_a_tar_file(rows, extracted):
    for _, image, text, _ in rows:
        Path(image).with_suffix(".txt").write_text(text + "\r\n")
    with tarfile.open("packed.tar", "w") as file:
        file.add("my images")
    first = sorted(joined(planned("pairs.csv")).values())
    extracted()
    assert sorted(joined(planned("my images")).values()) == sorted(joined(planned("packed.tar")).values()) == first
    assert extracted() == NOTHING


def test_reading_in_windows_extracts_only_the_texts_that_were_cut(rows, extracted):
    in_windows = {"extractors": {"bert": {"windows": True, "by_sentence": True}}}
    cut = joined(planned("pairs.csv"))
    whole = joined(planned("pairs.csv", config=in_windows))
    assert [int(key) for key in cut if cut[key] == whole[key]] == list(range(9))
    extracted()
    again = planned("pairs.csv", "again", config=in_windows, shards=2)
    assert joined(again) == whole
    assert joined(planned("pairs.csv", "cut")) == cut
    assert extracted() == NOTHING
    windows = read_views(again.join.folder)[0][1].windows(np.arange(N))
    assert sorted(windows) == list(range(9, N))
    for row, matrix in windows.items():
        text_vector = np.array(whole[f"{row:03}"][-matrix.shape[1] :])
        assert ((matrix.min(0) - 0.01 <= text_vector) & (text_vector <= matrix.max(0) + 0.01)).all()


def test_what_cannot_be_read_loads_no_model_and_cut_texts_stay_counted(rows, extracted):
    Path(rows[0][1]).write_text("not a picture")
    Path(rows[1][1]).unlink()
    write_rows(Path("pairs.csv"), [HEADER, *rows, ["blank", rows[2][1], "&nbsp;", ""]])
    counts = []
    for name in ("first", "second"):
        extracted()
        plan = planned("pairs.csv", name)
        assert len(joined(plan)) == N - 2
        counts.append(read_table(plan.join.folder / "rows.table")[1]["extraction"]["bert"]["truncated_texts"])
    assert extracted() == NOTHING
    assert counts == [N - 9, N - 9]  # six words, two marks and nine or more "salt" are over 16 tokens


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"extractors": {"bert": {"batch_size": 3}, "phog-40": {"bins": 8}}}, NOTHING),
        ({"extractors": {"phog-40": {"bins": 6}}}, (N, 0, True)),
        ({"extractors": {"bert": {"pooling": "cls"}}}, (0, N, True)),
        ({"precision": "bfloat16"}, (0, N, True)),
    ],
)
def test_only_what_changes_a_vector_counts(rows, extracted, config, expected):
    joined(planned("pairs.csv", shards=1))
    extracted()
    joined(planned("pairs.csv", "other", shards=1, config=config))
    assert extracted() == expected


def test_a_new_version_or_revision_extracts_again(rows, extracted, monkeypatch):
    joined(planned("pairs.csv", shards=1))
    extracted()
    monkeypatch.setattr(catalogue.PhogSettings, "version", 2)
    monkeypatch.setattr(catalogue.HubSettings, "cached_revision", lambda _: "newer")
    joined(planned("pairs.csv", shards=2))
    assert extracted() == (N, N, True)


def test_a_shard_with_nothing_to_read_is_not_of_another_revision(rows, monkeypatch):
    build = catalogue.build

    def fetching(*given):
        monkeypatch.setattr(catalogue.HubSettings, "cached_revision", lambda _: "fetched")
        return build(*given)

    monkeypatch.setattr(catalogue, "build", fetching)
    monkeypatch.setattr("corregen.pipeline.datasets.raw_files.shard_of", lambda sample, _: int(sample.id != "000"))
    write_rows(Path("pairs.csv"), [HEADER, [*rows[0][:2], "", ""], *rows[1:]])
    joined(plan := planned("pairs.csv", views=["bert", "phog-40"]))
    assert read_table(plan.join.folder / "rows.table")[1]["extraction"]["bert"]["model_revision"] == "fetched"


def test_a_fitted_extractor_is_reused_only_for_the_same_texts(rows, extracted):
    views = ["phog-40", "tfidf"]
    first = joined(planned("pairs.csv", views=views))
    extracted()
    assert joined(planned("pairs.csv", "renamed", views)) == first
    assert extracted() == NOTHING
    joined(planned("pairs.csv", views=views, sample=20))
    assert extracted() == (0, 20, True)


def test_forcing_the_workflow_extracts_afresh(checkout, monkeypatch):
    monkeypatch.chdir(checkout.root)
    write_rows(Path("pairs.csv"), [HEADER, *save_pairs(Path(), 6)])
    entry = {"path": "pairs.csv", "views": ["lbp-59", "lbp"], "shards": 1}
    joined(planned(name="earlier", **entry))
    checkout.configure(datasets={"mine": entry})
    checkout.run("snakemake --cores 1 features/mine/ --forcerun features")
    # A store gains an entry only when something is extracted.
    assert [len(list(store.glob("*.h5"))) for store in Path("cache/_vectors").glob("lbp-*")] == [2, 2]


def test_vectors_are_stored_once_and_outlive_their_data_sets_folder(rows, extracted):
    before = joined(planned("pairs.csv"))
    inodes = [{path.stat().st_ino for path in Path("cache", part).rglob("*.h5")} for part in ("mine", "_vectors")]
    assert inodes[0] == inodes[1]
    extracted()
    shutil.rmtree("cache/mine")
    assert joined(planned("pairs.csv")) == before
    assert extracted() == NOTHING


def test_a_damaged_vector_is_refused_and_only_it_is_extracted_again(rows, extracted):
    before = joined(plan := planned("pairs.csv", shards=1))
    extracted()
    (path,) = Path("cache/mine/features").glob("phog*/features.h5")
    vector = np.float32(before["007"][:40]).tobytes()
    path.write_bytes(path.read_bytes().replace(vector, bytes(len(vector))))
    with pytest.raises(InputError, match=r"features\.h5 is damaged .*checksum.*delete it"):
        join.run(context_of(plan, plan.join))
    path.unlink()
    shutil.rmtree(plan.join.folder)
    assert joined(planned("pairs.csv", shards=1)) == before
    assert extracted() == (1, 0, True)


@pytest.mark.parametrize("change", [Path.unlink, lambda path: save_stripes(path, 2, 99)], ids=["gone", "replaced"])
def test_a_picture_that_changes_during_the_run_stops_it_and_loses_nothing(rows, extracted, change):
    plan, path = planned("pairs.csv", shards=1), Path(rows[3][1])
    plan.survey  # noqa: B018
    picture = path.read_bytes()
    change(path)
    with pytest.raises(InputError, match=r"3\.png has changed or gone since the run began"):
        joined(plan)
    assert extracted() == (N - 1, 0, True)
    path.write_bytes(picture)
    vectors = joined(planned("pairs.csv", shards=1))
    assert extracted() == (1, N, True)
    np.testing.assert_array_equal(vectors["003"][:40], extractors.create("phog-40")([path])[0])


def test_a_picture_that_arrives_late_is_used_by_the_next_run(rows):
    Path(rows[0][1]).rename("late.png")
    plan = planned("pairs.csv", views=["phog-40", "lbp-59"])
    plan.survey  # noqa: B018
    Path("late.png").rename(rows[0][1])
    assert len(joined(plan)) == N - 1
    assert len(joined(planned("pairs.csv", views=["phog-40", "lbp-59"]))) == N


def test_shards_do_not_each_list_the_source(rows, monkeypatch):
    plan, readings, read = planned("pairs.csv", shards=8), [], Table.read
    jobs = plan.manifests
    monkeypatch.setattr(Table, "read", lambda *given: readings.append(given) or read(*given))

    def manifests():
        for job in jobs:
            manifest.run(context_of(plan, job))
        return [read_json(job.folder / "manifest.json") for job in jobs]

    kept = manifests()
    assert not readings
    assert sum(len(own["samples"]) for own in kept) == N
    shutil.rmtree("cache/mine/listings")
    assert manifests() == kept
    assert len(readings) == len(jobs)


@pytest.mark.parametrize(
    ("name", "path", "views", "source_key"),
    [
        ("pairs", "pairs.csv", ["phog-40", "tfidf"], "3b6e8cb523c44553"),
        ("folder", "folder", ["lbp-59", "bert"], "14d62c27abb0d7c3"),
        ("packed", "packed.tar", ["phog-40", "bert"], "a0ab015199441e2f"),
    ],
)
def test_the_first_releases_cache_is_adopted(extracted, name, path, views, source_key):
    shutil.copytree(REPOSITORY / "tests/fixtures/v1/feature-cache", ".", dirs_exist_ok=True)
    config = {"extractors": {"bert": {"model": "./bert"}}}
    adopted = joined(plan := planned(path, name, views, config))
    assert extracted() == NOTHING
    assert plan.source.folder.name == source_key
    shutil.rmtree("cache")
    fresh = joined(planned(path, name, views, config))
    assert extracted() == (6, 6, True)
    np.testing.assert_allclose([adopted[key] for key in fresh], list(fresh.values()), atol=1e-4)
