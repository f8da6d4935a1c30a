FEATURES = flow.stage("features")


rule features:
    """Extract one view of one shard into HDF5."""
    input:
        manifests=FEATURES.input("manifest.json"),
    output:
        features=f"{FEATURES.folder}/features.h5",
    log:
        f"{FEATURES.folder}/features.log",
    benchmark:
        f"{FEATURES.folder}/features.benchmark.tsv"
    threads: FEATURES.threads
    resources:
        **FEATURES.request,
        gpu=FEATURES.gpu,
        gpu_slots=FEATURES.gpu_slots,
    params:
        key=FEATURES.key,
        corregen=flow.program,
        spec=FEATURES.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage features --spec {params.spec:q} --out {params.out:q}"
