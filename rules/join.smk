JOIN = flow.stage("join")


rule join:
    """Make the table of rows, and find each row's vectors."""
    input:
        manifests=JOIN.input("manifest.json"),
        features=JOIN.input("features.h5"),
    output:
        views=f"{JOIN.folder}/views.safetensors",
        measures=f"{JOIN.folder}/measures.safetensors",
        rows=f"{JOIN.folder}/rows.table",
    log:
        f"{JOIN.folder}/join.log",
    benchmark:
        f"{JOIN.folder}/join.benchmark.tsv"
    threads: 1
    resources:
        **JOIN.request,
    params:
        key=JOIN.key,
        corregen=flow.program,
        spec=JOIN.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage join --spec {params.spec:q} --out {params.out:q}"
