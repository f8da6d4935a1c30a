REPORT = flow.stage("report")


rule report:
    """Draw one results folder as a page that opens offline."""
    input:
        metrics=REPORT.input("metrics.csv"),
        run=REPORT.input("run.json"),
        provenance=REPORT.input("provenance.json"),
        figures=REPORT.input("figure-*.png"),
        rows=REPORT.input("rows.table"),
        views=REPORT.input("views.safetensors"),
        model=REPORT.input("model.safetensors"),
        clusters=REPORT.input("clusters.safetensors"),
        suspects=REPORT.input("suspects.json"),
        issues=REPORT.input("issues.safetensors"),
        topics=REPORT.input("topics.safetensors"),
        screened=REPORT.input("screened.table"),
        pairs=REPORT.input("pairs.table"),
        off_topic=REPORT.input("topics.table"),
    output:
        page="results/{folder}/report.html",
    log:
        "results/{folder}/report.log",
    benchmark:
        "results/{folder}/report.benchmark.tsv"
    threads: 1
    resources:
        **REPORT.request,
    params:
        key=REPORT.key,
        corregen=flow.program,
        spec=REPORT.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage report --spec {params.spec:q} --out {params.out:q}"
