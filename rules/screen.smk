SCREEN = flow.stage("screen")


rule screen:
    """Find junk and copies. Only the final run leaves the junk out."""
    input:
        manifests=SCREEN.input("manifest.json"),
        pictures=SCREEN.input("features.h5"),
        samples=SCREEN.input("samples.json"),
        views=SCREEN.input("views.safetensors"),
    output:
        issues=f"{SCREEN.folder}/issues.safetensors",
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
