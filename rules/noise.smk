NOISE = flow.stage("noise")


rule noise:
    """Set the held-out rows aside, and draw which of the others are mismatched, corrupted or lose a view."""
    input:
        views=NOISE.input("views.safetensors"),
    output:
        noise=f"{NOISE.folder}/noise.safetensors",
    log:
        f"{NOISE.folder}/noise.log",
    benchmark:
        f"{NOISE.folder}/noise.benchmark.tsv"
    threads: 1
    resources:
        **NOISE.request,
    params:
        key=NOISE.key,
        corregen=flow.program,
        spec=NOISE.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage noise --spec {params.spec:q} --out {params.out:q}"
