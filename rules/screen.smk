SCREEN = flow.stage("screen")


rule screen:
    """Find junk and copies. Only the final run leaves the junk out."""
    input:
        measures=SCREEN.input("measures.safetensors"),
        rows=SCREEN.input("rows.table"),
        views=SCREEN.input("views.safetensors"),
    output:
        issues=f"{SCREEN.folder}/issues.safetensors",
        columns=f"{SCREEN.folder}/screened.table",
    log:
        f"{SCREEN.folder}/screen.log",
    threads: SCREEN.threads
    resources:
        **SCREEN.request,
    params:
        key=SCREEN.key,
        order=SCREEN.order,
    shell:
        RUN_JOB
