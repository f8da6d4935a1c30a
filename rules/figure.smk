FIGURE = flow.stage("figure")


rule figure:
    """Draw one of a results folder's figures."""
    input:
        rows=FIGURE.input("rows.table"),
        views=FIGURE.input("views.safetensors"),
        models=FIGURE.input("model.safetensors"),
        noise=FIGURE.input("noise.safetensors"),
        history=FIGURE.input("history.safetensors"),
        clusters=FIGURE.input("clusters.safetensors"),
        scores=FIGURE.input("scores.json"),
    output:
        report("results/{folder}/figure-{title}.png", category="Figures", subcategory="{folder}"),
        multiext("results/{folder}/figure-{title}", ".pdf", ".csv", ".json"),
    log:
        "results/{folder}/figure-{title}.log",
    benchmark:
        "results/{folder}/figure-{title}.benchmark.tsv"
    threads: 1
    resources:
        **FIGURE.request,
    params:
        key=FIGURE.key,
        corregen=flow.program,
        spec=FIGURE.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage figure --spec {params.spec:q} --out {params.out:q}"
