"""What a user of Snakemake expects of any workflow."""

import numpy as np
import pytest
from support import REPOSITORY, blobs

from corregen.pipeline.planning.specs import OUTPUTS

IMPORTING = """
configfile: "config/config.yaml"

module corregen:
    snakefile: OURS
    config: config["corregen"]

use rule * from corregen as corregen_*

rule count:
    input: "results/mine/metrics.csv"
    output: "results/mine/lines"
    shell: "wc -l < {input} > {output}"
"""
HER_CONFIG = """
her_key: 1
corregen: {methods: [kmeans], final_method: none, threads: 1, datasets: {mine: {path: v.npz}}}
"""


def test_the_rules_are_the_stages(checkout):
    names = {line.split()[0] for line in checkout.run("snakemake --list-rules").splitlines()}
    assert names == {"all", "combine", *OUTPUTS}


@pytest.mark.parametrize("target", ["results/digits/metrics.csv", "results/digits/table1/report.html"])
def test_a_results_file_is_a_target_before_its_data_is_there(checkout, target):
    assert checkout.jobs(f"snakemake --dry-run {target}")["source"] == 1


def test_a_folder_may_be_spelt_in_any_way(checkout):
    for target in ("./results/digits", f'"{checkout.root}/results/digits/"'):
        assert checkout.jobs(f"snakemake --dry-run {target}") == {"source": 1}


def test_her_own_workflow_imports_ours_and_reads_its_results(checkout):
    """Her config has keys that are not ours, and her output looks like one of our folders."""
    her_folder = checkout.root / "hers"
    (her_folder / "config").mkdir(parents=True)
    (her_folder / "config/config.yaml").write_text(HER_CONFIG)
    ours = IMPORTING.replace("OURS", repr(str(REPOSITORY / "Snakefile")))
    (her_folder / "Snakefile").write_text(ours)
    (images, texts), labels = blobs(30)
    np.savez(her_folder / "v.npz", a=images, b=texts, y=labels)
    checkout.run("snakemake -s hers/Snakefile -d hers -c1 --config her_key=2 --resources gpu=2 results/mine/lines")
    assert (her_folder / "results/mine/lines").read_text().strip() == "3"


def test_the_shim_leaves_other_workflows_alone(checkout):
    (checkout.root / "other.smk").write_text("rule a:\n    input: []\n")
    assert "Invalid config definition" in checkout.run("snakemake -n -s other.smk --config x=1 a", status=1)
