rule manifest:
    """List one shard's samples."""
    input:
        flow.inputs("manifest"),
    output:
        flow.outputs("manifest"),
    log:
        flow.log("manifest"),
    threads: 1
    resources:
        **flow.requests("manifest"),
    params:
        spec=flow.spec("manifest"),
        unkeyed=flow.unkeyed("manifest"),
    shell:
        RUN_STAGE
