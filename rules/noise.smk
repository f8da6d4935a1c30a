NOISE = flow.stage("noise")


rule noise:
    """Draw which rows are swapped and which corrupted."""
    input:
        views=NOISE.input("views.safetensors"),
    output:
        noise=f"{NOISE.folder}/noise.safetensors",
    log:
        f"{NOISE.folder}/noise.log",
    threads: 1
    resources:
        **NOISE.request,
    params:
        key=NOISE.key,
        order=NOISE.order,
    shell:
        RUN_JOB
