EXPORT_FEATURES = flow.stage("export_features")


rule export_features:
    """Write the ids, the labels and every view into one HDF5 file."""
    input:
        rows=EXPORT_FEATURES.input("rows.table"),
        views=EXPORT_FEATURES.input("views.safetensors"),
    output:
        features="results/{folder}/features.h5",
    log:
        "results/{folder}/export_features.log",
    benchmark:
        "results/{folder}/export_features.benchmark.tsv"
    threads: 1
    resources:
        **EXPORT_FEATURES.request,
    params:
        key=EXPORT_FEATURES.key,
        corregen=flow.program,
        spec=EXPORT_FEATURES.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage export_features --spec {params.spec:q} --out {params.out:q}"
