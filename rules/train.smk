rule train:
    """Train one method at one noise level and seed."""
    input:
        flow.inputs("train"),
    output:
        flow.outputs("train"),
    log:
        flow.log("train"),
    threads: flow.host.threads
    resources:
        **flow.requests("train"),
    params:
        spec=flow.spec("train"),
        unkeyed=flow.unkeyed("train"),
    shell:
        RUN_STAGE
