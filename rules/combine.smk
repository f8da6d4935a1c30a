COMBINE = flow.stage("combine")


rule combine:
    """Join one experiment's tables over data sets."""
    input:
        metrics=COMBINE.input("metrics.csv"),
        provenance=COMBINE.input("provenance.json"),
        reports=COMBINE.input("report.html"),
    output:
        report("results/_all/{experiment}/table.csv", category="Tables", subcategory="_all/{experiment}"),
        report("results/_all/{experiment}/paper.tex", category="Tables", subcategory="_all/{experiment}"),
        multiext("results/_all/{experiment}/paper", "-clustering.tex", "-detection.tex", "-retrieval.tex", "-cost.tex"),
        multiext("results/_all/{experiment}/table", ".md", ".tex"),
        "results/_all/{experiment}/significance.csv",
        "results/_all/{experiment}/provenance.json",
    log:
        "results/_all/{experiment}/combine.log",
    benchmark:
        "results/_all/{experiment}/combine.benchmark.tsv"
    threads: 1
    resources:
        **COMBINE.request,
    params:
        key=COMBINE.key,
        corregen=flow.program,
        spec=COMBINE.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage combine --spec {params.spec:q} --out {params.out:q}"
