# source -> manifest -> features -> join -> screen, noise -> train -> readout
#        -> suspects, topics, evaluate -> aggregate, figure -> report
#
#   snakemake --cores 8 --resources gpu=2 results/food101/    everything for one data set
#   snakemake --cores 8 features/food101/                     stop after a stage
#   snakemake --cores 8 results/food101/ --forcerun train     redo a stage and what follows
from corregen.pipeline.execution.launching import LAUNCHER
from corregen.pipeline.execution.wiring import Wiring
from corregen.pipeline.execution.targets import DEFAULT_TARGET

flow = Wiring(
    workflow,
    overrides=[config, workflow.config_settings.config],
    await_source=lambda **wildcards: checkpoints.source.get(**wildcards),
)
# A rule reruns when its `key` changes. Its `order` is a file that describes the job.
RUN_JOB = "{LAUNCHER} {params.order:q}"


wildcard_constraints:
    **flow.constraints,


onstart:
    flow.start()


onsuccess:
    flow.succeed()


onerror:
    flow.fail()


rule all:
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
include: "rules/suspects.smk"
include: "rules/topics.smk"
include: "rules/evaluate.smk"
include: "rules/aggregate.smk"
include: "rules/figure.smk"
include: "rules/report.smk"
include: "rules/combine.smk"
include: "rules/targets.smk"
