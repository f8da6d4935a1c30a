FEATURES = flow.stage("features")


rule features:
    """Extract one view of one shard into HDF5."""
    input:
        manifests=FEATURES.input("manifest.json"),
    output:
        features=f"{FEATURES.folder}/features.h5",
    log:
        f"{FEATURES.folder}/features.log",
    threads: FEATURES.threads
    resources:
        **FEATURES.request,
        gpu=FEATURES.gpu,
        gpu_slots=FEATURES.gpu_slots,
    params:
        key=FEATURES.key,
        order=FEATURES.order,
    shell:
        RUN_JOB
