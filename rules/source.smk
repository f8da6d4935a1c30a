checkpoint source:
    """Find the raw files, or fetch them. A checkpoint, because the other jobs are planned from the files."""
    output:
        flow.outputs("source"),
    log:
        flow.log("source"),
    localrule: True  # cluster nodes often have no network
    threads: 1
    params:
        spec=flow.spec("source"),
        unkeyed=flow.unkeyed("source"),
    shell:
        RUN_STAGE
