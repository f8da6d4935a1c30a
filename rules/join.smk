rule join:
    """Match the views by id."""
    input:
        flow.inputs("join"),
    output:
        flow.outputs("join"),
    log:
        flow.log("join"),
    threads: 1
    resources:
        **flow.requests("join"),
    params:
        spec=flow.spec("join"),
        unkeyed=flow.unkeyed("join"),
    shell:
        RUN_STAGE
