"""Sweeps, and the tables of measured and published scores."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import metrics_table

from corregen import read_features
from corregen.errors import InputError
from corregen.evaluation.scores import category_mismatch_rate
from corregen.pipeline.planning.grid import departures, runs_of
from corregen.pipeline.settings.config import Configuration
from corregen.study.columns import CLUSTERING
from corregen.study.comparison import compare
from corregen.study.markup import latex, markdown, write_tables
from corregen.study.paper import paper_table
from corregen.study.sheet import arrange
from corregen.study.significance import paired_tests


def metrics(corruption=0, **accuracies):
    rows = [
        ["0+1", method, 0, corruption, seed, scored_on, acc, 1, 2, None, 9]
        for method, by_seed in accuracies.items()
        for seed, acc in enumerate(by_seed)
        for scored_on in ("clean", "observed")
    ]
    return metrics_table(rows)


def test_both_sources_stand_under_the_measurement_and_other_methods_are_published_only():
    sheet = arrange(
        compare({"scene15-paper": metrics(divide=[44, 46])}, ["corregen-table1", "candy-poster"]), CLUSTERING, []
    )
    rows = [(row.method, row.source, row.cells[0].mean) for row in sheet.blocks[0].rows]
    assert rows[:4] == [
        ("divide", "measured, 2 seeds", "45.00"),
        ("divide", "published: CorreGen, Table 1", "44.57"),
        ("divide", "published: CANDY, poster", "49.10"),
        ("dcp", "published: CorreGen, Table 1", "40.16"),
    ]
    assert "| 0 | 0 | divide | published: CANDY, poster | *49.10* | *48.70* | *31.60* |" in markdown(
        [sheet], sheet.notes
    )


def test_only_the_listed_sources_are_shown():
    table = compare({"scene15-paper": metrics(divide=[44, 46])}, ["corregen-table1"])
    assert set(table["source"]) == {"measured", "published: CorreGen, Table 1"}


def test_each_row_says_its_alignment():
    runs = metrics(a=[1], b=[2])
    runs["alignment"] = runs["method"].map({"a": "paired", "b": "greedy"})
    sheet = arrange(compare({"mine": runs}, []), CLUSTERING, [])
    assert [row.source for row in sheet.blocks[0].rows] == [
        "measured, 1 seed, as paired",
        "measured, 1 seed, greedy alignment",
    ]


def table_for_a_paper():
    runs = pd.concat([metrics(a=[50, 52], b=[60, 62], **{"c(rho=0.1)": [40, 42]}), metrics(0.2, a=[9], b=[9], d=[1])])
    sheet = arrange(compare({"my_set": runs, "other": runs}, []), CLUSTERING, ["a note\nof two lines"])
    return paper_table(sheet, {"a": "[A] & 100%", "c": "CorreGen", "other": "Scene15"})


def test_the_papers_table_ranks_each_noise_level():
    text = table_for_a_paper()
    assert [cells[:2] for line in text.splitlines() if line[0] == "{" and (cells := line.split(" & "))][:6] == [
        [r"{[A] \& 100\%}", r"\underline{51.00}{\tiny$\pm$1.41}"],
        ["{b}", r"\textbf{61.00}{\tiny$\pm$1.41}"],
        ["{CorreGen (rho=0.1)}", r"41.00{\tiny$\pm$1.41}"],
        [r"{[A] \& 100\%}", r"\textbf{9.00}"],
        ["{b}", r"\textbf{9.00}"],
        ["{d}", "1.00"],
    ]
    assert r"\emph{MR = 0\%, CR = 20\%, scored on the observed rows}" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_papers_table_compiles(tmp_path):
    study(tmp_path)
    (tmp_path / "several.tex").write_text(table_for_a_paper())
    inputs = "".join(rf"\input{{{path.name}}}\par " for path in tmp_path.glob("*.tex"))
    document = rf"\documentclass{{article}}\usepackage{{booktabs,longtable}}\begin{{document}}{inputs}\end{{document}}"
    (tmp_path / "main.tex").write_text(document)
    subprocess.run(["pdflatex", "-halt-on-error", "main"], cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
    assert (tmp_path / "main.pdf").read_bytes().startswith(b"%PDF")


def study(tmp_path, **changes):
    """Two kinds of noise with a holdout, a method that aligns nothing, and a user's metric."""
    runs = []
    for kind, shift in (("random", 0), ("my_noise:off_by_one", 20)):
        lines = metrics(ours=[51 + shift, 53 + shift], near=[50 + shift, 52 + shift], kmeans=[30, 30])
        is_kmeans = lines["method"] == "kmeans"
        lines = lines.assign(mismatch=0.5, noise_kind=kind, alignment=np.where(is_kmeans, "paired", "nearest"))
        lines = lines.assign(car=np.where(is_kmeans, 99, lines["acc"]), cpu_seconds=2 + shift, my_error=0.00012)
        lines = lines.assign(auroc=lines["acc"].mask(is_kmeans), rsum=4 * lines["acc"].mask(is_kmeans))
        held_out = lines.query("scored_on == 'clean'").assign(scored_on="heldout", car=np.nan, auroc=np.nan)
        runs += [lines, held_out.assign(acc=held_out["acc"] - 10, rsum=held_out["rsum"] - 100)]
    options = {"published": ["corregen-table1"], "compare_to": "ours", "display_names": {"ours": "Ours-λ"}}
    write_tables(tmp_path, {"scene15-paper": pd.concat(runs, ignore_index=True).assign(**changes)}, options, [])


def rows_of(path):
    """The cells of each method's rows, without their spreads."""
    lines = [line.removesuffix(r" \\") for line in path.read_text().splitlines() if line[0] == "{"]
    return [re.sub(r"\{\\tiny[^}]*\}", "", line).split(" & ") for line in lines]


def test_the_papers_table_has_every_topic_and_marks_ties_but_no_car_of_unaligned_rows(tmp_path):
    study(tmp_path)
    ours, near, kmeans, ours_again, *_ = rows_of(tmp_path / "paper.tex")
    assert (
        "Method & ACC & NMI & ARI & CAR & AUROC & ACC & rSum & my\\_error & CPU (s)"
        in (tmp_path / "paper.tex").read_text()
    )
    assert ours[4:] == [r"\textbf{52.00}"] * 2 + [r"\textbf{42.00}", r"\textbf{108.0}", "0.00012", "2.0"]
    assert near[1] == r"\underline{51.00}\rlap{$^\dagger$}"
    assert kmeans[4:6] == ["99.00", "--"]
    assert ours_again[1] == r"\textbf{72.00}"
    assert rows_of(tmp_path / "paper-cost.tex")[0] == [r"{Ours-$\lambda$}", "12.0"]


def test_kinds_of_noise_are_not_taken_for_seeds_nor_set_beside_the_papers(tmp_path):
    study(tmp_path)
    table = pd.read_csv(tmp_path / "table.csv")
    assert set(table["source"]) == {"measured"}
    assert table.query("method == 'ours' and scored_on == 'heldout'")["acc_mean"].tolist() == [42, 62]
    assert set(pd.read_csv(tmp_path / "significance.csv")["seeds"]) == {2}
    within_class = metrics(divide=[44]).assign(noise_kind="within_class")
    assert set(compare({"scene15-paper": within_class}, ["corregen-table1"])["source"]) == {"measured"}


def test_data_without_labels_still_get_their_tables(tmp_path):
    study(tmp_path, acc=np.nan, nmi=np.nan, ari=np.nan, car=np.nan)
    assert "ACC" not in (tmp_path / "table.md").read_text()
    assert rows_of(tmp_path / "paper-clustering.tex") == []
    assert len(rows_of(tmp_path / "paper-retrieval.tex")) == 8


def test_significance_pairs_runs_by_seed():
    """The differences 1, 2 and 3 give t = 2 sqrt(3), and p = 1 - t / sqrt(t^2 + 2) at two degrees of freedom."""
    runs = metrics(ours=[11, 22, 33, 99], theirs=[10, 20, 30], lone=[5]).sample(frac=1, random_state=0)
    tests = paired_tests({"mine": runs}, "theirs").query("scored_on == 'clean' and score == 'acc'").set_index("method")
    columns = ["seeds", "mean_difference", "p_t_test", "p_wilcoxon"]
    assert tests.loc["ours", columns].tolist() == pytest.approx([3, 2, 1 - (12 / 14) ** 0.5, 2 / 8], abs=1e-4)
    assert tests.loc["lone", columns].tolist() == pytest.approx([1, -5, np.nan, np.nan], nan_ok=True)


def test_the_best_is_bold_and_a_lead_within_the_spread_is_marked():
    sheet = arrange(compare({"mine": metrics(near=[47, 49], best=[49, 51], far=[40, 42])}, []), CLUSTERING, [])
    assert re.findall(r"seeds \| ([^|]+) \|", markdown([sheet], sheet.notes)) == [
        "48.00 ± 1.41 †",
        "**50.00** ± 1.41",
        "41.00 ± 1.41",
    ]
    assert r"& \textbf{50.00}\,$\pm$\,1.41 &" in latex([sheet], sheet.notes)
    assert r"& 48.00\,$\pm$\,1.41$^\dagger$ &" in latex([sheet], sheet.notes)


def test_clean_and_observed_scores_do_not_compete():
    sheet = arrange(compare({"mine": metrics(0.2, a=[1], b=[2])}, []), CLUSTERING, [])
    assert [(block.scored_on, len(block.rows)) for block in sheet.blocks] == [("clean", 2), ("observed", 2)]


def test_the_average_is_over_data_sets_and_its_spread_over_seeds():
    both = {"scene15-paper": metrics(candy=[40, 44], lone=[1, 2]), "landuse21-paper": metrics(candy=[34, 32])}
    average = compare(both, ["corregen-table1", "candy-poster"])
    average = average.query("dataset == '(average)' and scored_on == 'clean' and method in ('candy', 'lone')")
    assert average["method"].tolist() == ["candy"] * 3
    assert average["acc_mean"].tolist() == pytest.approx([37.5, (42.55 + 30.94) / 2, (42.0 + 30.6) / 2], abs=0.01)
    assert average["acc_std"].iloc[0] == 0.71


def test_names_and_notes_stay_text():
    sheet = arrange(compare({"my_set": metrics(**{"a(b_c=<i>|*$x$)": [1]})}, []), CLUSTERING, ["50% & _more_"])
    assert r"| a(b_c=\<i\>\|\*\$x\$) |" in markdown([sheet], sheet.notes)
    assert r"- 50% \& \_more\_" in markdown([sheet], sheet.notes)
    assert r"a(b\_c=$<$i$>$$|$*\$x\$)" in latex([sheet], sheet.notes)
    assert r"50\% \& \_more\_" in latex([sheet], sheet.notes)


def test_the_category_level_mismatch_rate_by_hand():
    assert category_mismatch_rate(np.array([0, 0, 1, 1, 1, 1])) == 100 * (1 - (1 / 2 + 1 / 4) / 2)


@pytest.mark.parametrize(("file", "published"), [("Scene_15.mat", 99.65), ("LandUse_21.mat", 99.00)])
def test_the_category_level_mismatch_rate_of_the_papers_sets(real_data, file, published):
    labels = read_features(real_data(f"features/{file}")).labels
    assert category_mismatch_rate(labels) == pytest.approx(published, abs=0.005)


def methods_of(experiment=None, **keys):
    config = Configuration([keys], experiment)
    return {run.method.name: run.method.settings for run in runs_of(config.values.grid(), config, "digits")}


def test_a_sweep_gives_each_combination_a_name_and_wins_over_the_config():
    sweep = {"method": "corregen", "settings": {"rho": [0, "2e-1"], "guide": "false", "epochs": [3]}}
    methods = methods_of(methods=["corregen-no-guide"], sweeps=sweep, epochs=3, settings={"corregen": {"rho": 0.2}})
    assert list(methods)[1:] == ["corregen(epochs=3, guide=false, rho=0)", "corregen(epochs=3, guide=false, rho=0.2)"]
    plain, without, same = methods.values()
    assert same == plain
    assert without == plain | {"rho": 0.0}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sweeps": {"method": "candi", "settings": {"mining": [True]}}}, "did you mean 'candy'"),
        ({"sweeps": {"method": "corregen", "settings": {"roh": [0.1]}}}, "did you mean 'rho'"),
        ({"sweeps": {"method": "corregen", "settings": {"rho": [0.1, 1]}}}, "sweeps.0.settings.rho must be"),
        ({"sweeps": {"method": "corregen", "settings": {"rho": []}}}, "sweeps.0.settings.rho"),
        ({"sweeps": {"method": "candy", "settings": dict.fromkeys(["ramp", "warmup"], [0] * 101)}}, "limit is 10,000"),
        ({"methods": []}, "must name a method"),
        ({"figures": ["curve"]}, "did you mean 'curves'"),
        ({"figures": {"curves": {"methods": "candi"}}}, "did you mean 'candy'"),
        ({"table_datasets": ["scene16"]}, "did you mean 'scene15'"),
    ],
)
def test_mistakes_in_a_grid_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        methods_of(**keys)


def test_a_shortened_run_says_so():
    config = Configuration([{"epochs": 50}], "candy-table")
    assert departures(config, "nuswide-paper", ["candy", "divide", "kmeans"]) == [
        "Not the default setting: candy, divide ran with chunk_size=1024, epochs=50."
    ]
    assert departures(Configuration(), "caltech101", ["corregen", "candy"]) == []
    short = Configuration([{"method_catalogue": {"short": {"like": "divide", "settings": {"epochs": 3}}}}])
    assert departures(short, "scene15", ["short"]) == ["Not the default setting: short ran with epochs=3."]


def test_a_users_class_is_set_against_its_own_entry():
    keys = {"method_catalogue": {"mine": {"estimator": "mine:Mine", "like": "infonce", "settings": {"share": 0.5}}}}
    assert departures(Configuration([keys]), "caltech101", ["mine"]) == []
    changed = Configuration([keys, {"epochs": 5, "settings": {"mine": {"share": 0.1}}}])
    assert departures(changed, "digits", ["mine"]) == ["Not the default setting: mine ran with epochs=5, share=0.1."]


@pytest.mark.parametrize(
    ("entry", "estimator"),
    [
        ({"estimator": "mine:Candy", "settings": {"beta": 7}}, "mine:Candy"),
        ({"like": "kmeans"}, "corregen.methods.kmeans:KMeans"),
    ],
)
def test_a_users_own_method_may_have_a_shipped_name(entry, estimator):
    method = Configuration([{"method_catalogue": {"candy": entry}}]).method("candy", "nuswide-paper")
    usual = entry.get("settings") or Configuration().method("kmeans", "nuswide-paper").settings
    assert (method.estimator, method.settings) == (estimator, usual)
