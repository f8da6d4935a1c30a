rule features:
    """Extract one view of one shard into HDF5."""
    input:
        flow.inputs("features"),
    output:
        flow.outputs("features"),
    log:
        flow.log("features"),
    threads: flow.threads("features")
    resources:
        **flow.requests("features"),
    params:
        spec=flow.spec("features"),
        unkeyed=flow.unkeyed("features"),
    shell:
        RUN_STAGE
