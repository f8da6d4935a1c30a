rule figure:
    """Draw one of a results folder's figures."""
    input:
        flow.inputs("figure"),
    output:
        flow.outputs("figure"),
    log:
        flow.log("figure"),
    threads: 1
    resources:
        **flow.requests("figure"),
    params:
        spec=flow.spec("figure"),
        unkeyed=flow.unkeyed("figure"),
    shell:
        RUN_STAGE
