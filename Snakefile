# source -> manifest -> features -> join -> screen, noise -> train -> readout
#        -> topics -> suspects, evaluate -> aggregate, figure -> report
#
#   snakemake --cores 8 --resources gpu=2 results/food101/    everything for one data set
#   snakemake --cores 8 features/food101/                     stop after a stage
#   snakemake --cores 8 results/food101/ --forcerun train     redo a stage and what follows
#
# Every rule runs `corregen stage`, and -p prints that command. Its `spec` is a JSON file with the job's settings and
# the jobs before it, and its `key` is their digest, so the rule runs again when any of them changes.
from corregen.pipeline.execution.targets import DEFAULT_TARGET
from corregen.pipeline.execution.wiring import Wiring

flow = Wiring(workflow, config, checkpoints)


wildcard_constraints:
    **flow.constraints,


onstart:
    flow.start()


onsuccess:
    flow.succeed()


onerror:
    flow.fail()


rule all:
    """The default: everything for scikit-learn's digits."""
    input:
        flow.target(DEFAULT_TARGET),


include: "rules/source.smk"
include: "rules/manifest.smk"
include: "rules/features.smk"
include: "rules/join.smk"
include: "rules/screen.smk"
include: "rules/noise.smk"
include: "rules/train.smk"
include: "rules/readout.smk"
include: "rules/topics.smk"
include: "rules/suspects.smk"
include: "rules/evaluate.smk"
include: "rules/aggregate.smk"
include: "rules/figure.smk"
include: "rules/report.smk"
include: "rules/export_features.smk"
include: "rules/combine.smk"
include: "rules/targets.smk"
