MANIFEST = flow.stage("manifest")


rule manifest:
    """List one shard's samples."""
    input:
        source=MANIFEST.input("source.json"),
    output:
        manifest=f"{MANIFEST.folder}/manifest.json",
    log:
        f"{MANIFEST.folder}/manifest.log",
    threads: 1
    resources:
        **MANIFEST.request,
    params:
        key=MANIFEST.key,
        order=MANIFEST.order,
    shell:
        RUN_JOB
