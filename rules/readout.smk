rule readout:
    """Turn a trained model into clusters."""
    input:
        flow.inputs("readout"),
    output:
        flow.outputs("readout"),
    log:
        flow.log("readout"),
    threads: flow.host.threads
    resources:
        **flow.requests("readout"),
    params:
        spec=flow.spec("readout"),
        unkeyed=flow.unkeyed("readout"),
    shell:
        RUN_STAGE
