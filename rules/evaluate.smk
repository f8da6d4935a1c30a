EVALUATE = flow.stage("evaluate")


rule evaluate:
    """Score one run against the labels."""
    input:
        rows=EVALUATE.input("rows.table"),
        views=EVALUATE.input("views.safetensors"),
        noise=EVALUATE.input("noise.safetensors"),
        clusters=EVALUATE.input("clusters.safetensors"),
    output:
        scores=f"{EVALUATE.folder}/scores.json",
    log:
        f"{EVALUATE.folder}/evaluate.log",
    threads: 1
    resources:
        **EVALUATE.request,
    params:
        key=EVALUATE.key,
        order=EVALUATE.order,
    shell:
        RUN_JOB
