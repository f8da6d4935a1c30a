# The extraction of `corregen cluster`, on several GPUs or through Slurm. The command has planned the jobs, and left
# their specs in the folder `specs`.
from pathlib import Path

from corregen.pipeline.execution import resources
from corregen.pipeline.execution.job_spec import JobSpec
from corregen.pipeline.execution.launching import PROGRAM

JOBS = {path.stem: JobSpec.read(path) for path in Path(config["specs"]).iterdir()}
FIRST = next(iter(JOBS.values()))
FEATURES = f"{Path(FIRST.folder).parent}/{{key}}/features.h5"


rule all:
    input:
        expand(FEATURES, key=JOBS),


rule features:
    output:
        FEATURES,
    threads: FIRST.host.threads
    resources:
        **resources.request(lambda wildcards: JOBS[wildcards.key], config.get("partitions")),
        gpu=lambda wildcards: int(JOBS[wildcards.key].uses_gpu),
    params:
        spec=f"{config['specs']}/{{key}}.json",
    shell:
        "{PROGRAM} stage features --spec {params.spec:q}"
