"""What the figures draw, read back from their axes."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from corregen.io.storage import write_json
from corregen.study.figures import embeddings, robustness, sweeps
from corregen.study.figures.canvas import COLUMN_WIDTH, NothingToDraw
from corregen.study.figures.material import FinishedRun, Material


@pytest.fixture
def material_of(tmp_path):
    """Runs with seeds 3 and 4, whose ACC is the method's score less 10 MR, and then 1 less or 1 more."""

    def material(scores, levels=((0, "random"),), swept=()):
        runs = []
        for method, score in scores.items():
            for mismatch, kind in levels:
                for seed, offset in ((3, -1), (4, 1)):
                    folder = tmp_path / str(len(runs))
                    folder.mkdir(exist_ok=True)
                    run = FinishedRun(method, mismatch, 0, 0, seed, kind, {"evaluate": folder})
                    line = run.columns | {"acc": score - 10 * mismatch + offset}
                    write_json(
                        folder / "scores.json", {"rows": [line | {"scored_on": on} for on in ("clean", "observed")]}
                    )
                    runs.append(run)
        points = np.random.default_rng(0).normal(size=(12, 3))
        return Material(runs, ["a", "b"] * 6, list(swept), {"soft": "Ours"}, lambda run, rows: (points, rows % 2))

    return material


def variants(*settings):
    return [{"method": f"soft({index})", "settings": list(values.items())} for index, values in enumerate(settings)]


def test_each_kind_of_mismatch_gets_a_panel_that_starts_from_the_runs_without_any(material_of):
    page = Figure()
    material = material_of({"soft": 50, "kmeans": 30}, [(0, "random"), (0.5, "random"), (0.2, "within_class")])
    drawn = robustness.mismatch(page, material)
    assert [axes.get_title() for axes in page.axes] == ["random", "within class"]
    line, _, (bars,) = page.axes[1].containers[0]
    assert line.get_xydata().tolist() == [[0, 50], [20, 48]]
    assert bars.get_segments()[0][:, 1] == pytest.approx([50 - 2**0.5, 50 + 2**0.5], abs=0.01)
    assert [text.get_text() for text in page.legends[0].texts] == ["Ours", "kmeans"]
    assert page.get_figwidth() == COLUMN_WIDTH
    assert "seeds 3, 4" in drawn.caption and "training rows" in drawn.caption


def test_a_figure_without_its_metric_says_what_it_needs(material_of):
    with pytest.raises(NothingToDraw, match="recall"):
        robustness.retrieval(Figure(), material_of({"kmeans": 30}))


def test_a_sweep_of_one_setting_is_a_line(material_of):
    page = Figure()
    swept = variants({"rate": "0.1", "width": "4"}, {"rate": "0.001", "width": "4"})
    sweeps.sweeps(page, material_of({"soft(0)": 40, "soft(1)": 60}, swept=[swept]))
    (axes,) = page.axes
    assert axes.containers[0][0].get_xydata().tolist() == [[0.001, 60], [0.1, 40]]
    assert (axes.get_xlabel(), axes.get_xscale(), axes.get_title()) == ("rate", "log", "Ours")


def test_a_heat_maps_colours_depend_only_on_what_it_draws(material_of):
    page = Figure()
    swept = variants(*({"a": a, "b": b} for a in "12" for b in "xy"))
    scores = {"kmeans": 5} | {f"soft({index})": 40 + index for index in range(4)}
    sweeps.sweeps(page, material_of(scores, swept=[swept]))
    (image,) = page.axes[0].images
    assert (image.get_array().tolist(), image.get_clim()) == ([[40, 41], [42, 43]], (40, 43))


def test_tsne_names_the_one_seed_that_it_draws(material_of):
    drawn = embeddings.tsne(Figure(), material_of({"soft": 50}))
    assert set(drawn.numbers["seed"]) == {3}
    assert drawn.caption.startswith("Seed 3 only.")
