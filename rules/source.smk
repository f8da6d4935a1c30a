SOURCE = flow.stage("source")


checkpoint source:
    """Find the raw files, or fetch them. A checkpoint, because the other jobs are planned from the files."""
    output:
        source=f"{SOURCE.folder}/source.json",
    log:
        f"{SOURCE.folder}/source.log",
    benchmark:
        f"{SOURCE.folder}/source.benchmark.tsv"
    localrule: True  # cluster nodes often have no network
    threads: 1
    params:
        key=SOURCE.key,
        corregen=flow.program,
        spec=SOURCE.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage source --spec {params.spec:q} --out {params.out:q}"
