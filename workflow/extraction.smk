# The extraction of `corregen cluster`, on several cards or through Slurm. The command has planned the jobs, and left an
# order for each in the folder `orders`.
from pathlib import Path

from corregen.pipeline.execution import resources
from corregen.pipeline.execution.launching import LAUNCHER
from corregen.pipeline.execution.orders import Order

ORDERS = {path.stem: Order.read(path) for path in Path(config["orders"]).iterdir()}
FIRST = next(iter(ORDERS.values()))
FEATURES = f"{Path(FIRST.folder).parent}/{{key}}/features.h5"


rule all:
    input:
        expand(FEATURES, key=ORDERS),


rule features:
    output:
        FEATURES,
    threads: FIRST.host.threads
    resources:
        **resources.request(lambda wildcards: ORDERS[wildcards.key], config.get("partitions")),
        gpu=lambda wildcards: int(ORDERS[wildcards.key].uses_gpu),
    params:
        order=f"{config['orders']}/{{key}}.json",
    shell:
        "{LAUNCHER} {params.order:q}"
