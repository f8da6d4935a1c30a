TOPICS = flow.stage("topics")


rule topics:
    """Name the final run's clusters, and find the pairs that are far from all of them."""
    input:
        rows=TOPICS.input("rows.table"),
        views=TOPICS.input("views.safetensors"),
        issues=TOPICS.input("issues.safetensors"),
        screened=TOPICS.input("screened.table"),
        model=TOPICS.input("model.safetensors"),
        clusters=TOPICS.input("clusters.safetensors"),
    output:
        topics=f"{TOPICS.folder}/topics.safetensors",
        columns=f"{TOPICS.folder}/topics.table",
    log:
        f"{TOPICS.folder}/topics.log",
    benchmark:
        f"{TOPICS.folder}/topics.benchmark.tsv"
    threads: TOPICS.threads
    resources:
        **TOPICS.request,
    params:
        key=TOPICS.key,
        corregen=flow.program,
        spec=TOPICS.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage topics --spec {params.spec:q} --out {params.out:q}"
