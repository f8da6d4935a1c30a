rule report:
    """Draw one results folder as a page that opens offline."""
    input:
        flow.inputs("report"),
    output:
        flow.outputs("report"),
    log:
        flow.log("report"),
    threads: 1
    resources:
        **flow.requests("report"),
    params:
        spec=flow.spec("report"),
        unkeyed=flow.unkeyed("report"),
    shell:
        RUN_STAGE
