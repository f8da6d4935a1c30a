rule noise:
    """Draw the swapped and the corrupted rows."""
    input:
        flow.inputs("noise"),
    output:
        flow.outputs("noise"),
    log:
        flow.log("noise"),
    threads: 1
    resources:
        **flow.requests("noise"),
    params:
        spec=flow.spec("noise"),
        unkeyed=flow.unkeyed("noise"),
    shell:
        RUN_STAGE
