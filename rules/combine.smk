COMBINE = flow.stage("combine")


rule combine:
    """Join one experiment's tables over data sets."""
    input:
        metrics=COMBINE.input("metrics.csv"),
        provenance=COMBINE.input("provenance.json"),
        reports=COMBINE.input("report.html"),
    output:
        multiext("results/_all/{experiment}/table", ".csv", ".md", ".tex"),
        "results/_all/{experiment}/paper.tex",
        "results/_all/{experiment}/significance.csv",
        "results/_all/{experiment}/provenance.json",
    log:
        "results/_all/{experiment}/combine.log",
    threads: 1
    resources:
        **COMBINE.request,
    params:
        key=COMBINE.key,
        order=COMBINE.order,
    shell:
        RUN_JOB
