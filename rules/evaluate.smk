rule evaluate:
    """Score one run against the labels."""
    input:
        flow.inputs("evaluate"),
    output:
        flow.outputs("evaluate"),
    log:
        flow.log("evaluate"),
    threads: 1
    resources:
        **flow.requests("evaluate"),
    params:
        spec=flow.spec("evaluate"),
        unkeyed=flow.unkeyed("evaluate"),
    shell:
        RUN_STAGE
