SUSPECTS = flow.stage("suspects")


rule suspects:
    """Name the pairs that the final run trusts least, and find better partners for them."""
    input:
        views=SUSPECTS.input("views.safetensors"),
        model=SUSPECTS.input("model.safetensors"),
        clusters=SUSPECTS.input("clusters.safetensors"),
        issues=SUSPECTS.input("issues.safetensors"),
    output:
        suspects=f"{SUSPECTS.folder}/suspects.json",
    log:
        f"{SUSPECTS.folder}/suspects.log",
    threads: 1
    resources:
        **SUSPECTS.request,
    params:
        key=SUSPECTS.key,
        order=SUSPECTS.order,
    shell:
        RUN_JOB
