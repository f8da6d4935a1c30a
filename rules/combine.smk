rule combine:
    """Join one experiment's tables over data sets."""
    input:
        flow.inputs("combine"),
    output:
        flow.outputs("combine"),
    log:
        flow.log("combine"),
    threads: 1
    resources:
        **flow.requests("combine"),
    params:
        spec=flow.spec("combine"),
        unkeyed=flow.unkeyed("combine"),
    shell:
        RUN_STAGE
