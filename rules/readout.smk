READOUT = flow.stage("readout")


rule readout:
    """Turn a trained model into clusters."""
    input:
        views=READOUT.input("views.safetensors"),
        noise=READOUT.input("noise.safetensors"),
        model=READOUT.input("model.safetensors"),
        issues=READOUT.input("issues.safetensors"),
    output:
        clusters=f"{READOUT.folder}/clusters.safetensors",
    log:
        f"{READOUT.folder}/readout.log",
    benchmark:
        f"{READOUT.folder}/readout.benchmark.tsv"
    threads: READOUT.threads
    resources:
        **READOUT.request,
        gpu=READOUT.gpu,
        gpu_slots=READOUT.gpu_slots,
    params:
        key=READOUT.key,
        corregen=flow.program,
        spec=READOUT.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage readout --spec {params.spec:q} --out {params.out:q}"
