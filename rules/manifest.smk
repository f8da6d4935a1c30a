MANIFEST = flow.stage("manifest")


rule manifest:
    """List one shard's samples."""
    input:
        source=MANIFEST.input("source.json"),
    output:
        manifest=f"{MANIFEST.folder}/manifest.json",
    log:
        f"{MANIFEST.folder}/manifest.log",
    benchmark:
        f"{MANIFEST.folder}/manifest.benchmark.tsv"
    threads: 1
    resources:
        **MANIFEST.request,
    params:
        key=MANIFEST.key,
        corregen=flow.program,
        spec=MANIFEST.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage manifest --spec {params.spec:q} --out {params.out:q}"
