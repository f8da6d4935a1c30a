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
        multiext("results/{folder}/figure-{title}", ".pdf", ".png", ".csv", ".json"),
    log:
        "results/{folder}/figure-{title}.log",
    threads: 1
    resources:
        **FIGURE.request,
    params:
        key=FIGURE.key,
        order=FIGURE.order,
    shell:
        RUN_JOB
