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
        report("results/{folder}/metrics.csv", category="Tables", subcategory="{folder}"),
        report("results/{folder}/summary.csv", category="Tables", subcategory="{folder}"),
        "results/{folder}/summary.tex",
        report("results/{folder}/table.csv", category="Tables", subcategory="{folder}"),
        report("results/{folder}/table.md", category="Tables", subcategory="{folder}"),
        "results/{folder}/table.tex",
        report("results/{folder}/paper.tex", category="Tables", subcategory="{folder}"),
        multiext("results/{folder}/paper", "-clustering.tex", "-detection.tex", "-retrieval.tex", "-cost.tex"),
        report("results/{folder}/significance.csv", category="Tables", subcategory="{folder}"),
        "results/{folder}/rows.parquet",
        "results/{folder}/clusters.csv",
        "results/{folder}/suspect_pairs.csv",
        "results/{folder}/skipped.csv",
        "results/{folder}/run.json",
        "results/{folder}/config.yaml",
        "results/{folder}/provenance.json",
    log:
        "results/{folder}/aggregate.log",
    benchmark:
        "results/{folder}/aggregate.benchmark.tsv"
    threads: 1
    resources:
        **AGGREGATE.request,
    params:
        key=AGGREGATE.key,
        corregen=flow.program,
        spec=AGGREGATE.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage aggregate --spec {params.spec:q} --out {params.out:q}"
