SCREEN = flow.stage("screen")


rule screen:
    """Find junk and duplicates. Only the final run leaves the junk out."""
    input:
        measures=SCREEN.input("measures.safetensors"),
        rows=SCREEN.input("rows.table"),
        views=SCREEN.input("views.safetensors"),
    output:
        issues=f"{SCREEN.folder}/issues.safetensors",
        columns=f"{SCREEN.folder}/screened.table",
    log:
        f"{SCREEN.folder}/screen.log",
    benchmark:
        f"{SCREEN.folder}/screen.benchmark.tsv"
    threads: SCREEN.threads
    resources:
        **SCREEN.request,
    params:
        key=SCREEN.key,
        corregen=flow.program,
        spec=SCREEN.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage screen --spec {params.spec:q} --out {params.out:q}"
