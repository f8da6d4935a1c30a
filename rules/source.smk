SOURCE = flow.stage("source")


checkpoint source:
    """Find the raw files, or fetch them. A checkpoint, because the other jobs are planned from the files."""
    output:
        source=f"{SOURCE.folder}/source.json",
    log:
        f"{SOURCE.folder}/source.log",
    localrule: True  # cluster nodes often have no network
    threads: 1
    params:
        key=SOURCE.key,
        order=SOURCE.order,
    shell:
        RUN_JOB
