EVALUATE = flow.stage("evaluate")


rule evaluate:
    """Compute one run's metrics."""
    input:
        rows=EVALUATE.input("rows.table"),
        views=EVALUATE.input("views.safetensors"),
        noise=EVALUATE.input("noise.safetensors"),
        model=EVALUATE.input("model.safetensors"),
        clusters=EVALUATE.input("clusters.safetensors"),
    output:
        scores=f"{EVALUATE.folder}/scores.json",
    log:
        f"{EVALUATE.folder}/evaluate.log",
    benchmark:
        f"{EVALUATE.folder}/evaluate.benchmark.tsv"
    threads: EVALUATE.threads
    resources:
        **EVALUATE.request,
    params:
        key=EVALUATE.key,
        corregen=flow.program,
        spec=EVALUATE.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage evaluate --spec {params.spec:q} --out {params.out:q}"
