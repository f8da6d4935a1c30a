rule aggregate:
    """Write the tables of one results folder."""
    input:
        flow.inputs("aggregate"),
    output:
        flow.outputs("aggregate"),
    log:
        flow.log("aggregate"),
    threads: 1
    resources:
        **flow.requests("aggregate"),
    params:
        spec=flow.spec("aggregate"),
        unkeyed=flow.unkeyed("aggregate"),
    shell:
        RUN_STAGE
