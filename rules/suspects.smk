SUSPECTS = flow.stage("suspects")


rule suspects:
    """Judge the rows with the final run's fit: clusters, wrong pairs, duplicates and the other checks."""
    input:
        rows=SUSPECTS.input("rows.table"),
        measures=SUSPECTS.input("measures.safetensors"),
        views=SUSPECTS.input("views.safetensors"),
        model=SUSPECTS.input("model.safetensors"),
        clusters=SUSPECTS.input("clusters.safetensors"),
        issues=SUSPECTS.input("issues.safetensors"),
        screened=SUSPECTS.input("screened.table"),
        topics=SUSPECTS.input("topics.safetensors"),
        off_topic=SUSPECTS.input("topics.table"),
    output:
        suspects=f"{SUSPECTS.folder}/suspects.json",
        columns=f"{SUSPECTS.folder}/pairs.table",
        judge=f"{SUSPECTS.folder}/judge.safetensors",
    log:
        f"{SUSPECTS.folder}/suspects.log",
    benchmark:
        f"{SUSPECTS.folder}/suspects.benchmark.tsv"
    threads: 1
    resources:
        **SUSPECTS.request,
    params:
        key=SUSPECTS.key,
        corregen=flow.program,
        spec=SUSPECTS.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage suspects --spec {params.spec:q} --out {params.out:q}"
