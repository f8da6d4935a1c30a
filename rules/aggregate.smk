AGGREGATE = flow.stage("aggregate")


rule aggregate:
    """Write the tables of one results folder."""
    input:
        scores=AGGREGATE.input("scores.json"),
        rows=AGGREGATE.input("rows.table"),
        views=AGGREGATE.input("views.safetensors"),
        model=AGGREGATE.input("model.safetensors"),
        clusters=AGGREGATE.input("clusters.safetensors"),
        suspects=AGGREGATE.input("suspects.json"),
        issues=AGGREGATE.input("issues.safetensors"),
        topics=AGGREGATE.input("topics.safetensors"),
        screened=AGGREGATE.input("screened.table"),
        pairs=AGGREGATE.input("pairs.table"),
        off_topic=AGGREGATE.input("topics.table"),
    output:
        "results/{folder}/metrics.csv",
        "results/{folder}/summary.csv",
        "results/{folder}/summary.tex",
        "results/{folder}/table.csv",
        "results/{folder}/table.md",
        "results/{folder}/table.tex",
        "results/{folder}/paper.tex",
        "results/{folder}/significance.csv",
        "results/{folder}/rows.parquet",
        "results/{folder}/clusters.csv",
        "results/{folder}/suspect_pairs.csv",
        "results/{folder}/skipped.csv",
        "results/{folder}/run.json",
        "results/{folder}/config.yaml",
        "results/{folder}/provenance.json",
    log:
        "results/{folder}/aggregate.log",
    threads: 1
    resources:
        **AGGREGATE.request,
    params:
        key=AGGREGATE.key,
        order=AGGREGATE.order,
    shell:
        RUN_JOB
