TRAIN = flow.stage("train")


rule train:
    """Train one method at one noise level and seed. It never opens the table of rows, which holds the labels."""
    input:
        views=TRAIN.input("views.safetensors"),
        noise=TRAIN.input("noise.safetensors"),
        issues=TRAIN.input("issues.safetensors"),
    output:
        model=f"{TRAIN.folder}/model.safetensors",
        history=f"{TRAIN.folder}/history.safetensors",
    log:
        f"{TRAIN.folder}/train.log",
    benchmark:
        f"{TRAIN.folder}/train.benchmark.tsv"
    threads: TRAIN.threads
    resources:
        **TRAIN.request,
        gpu=TRAIN.gpu,
        gpu_slots=TRAIN.gpu_slots,
    params:
        key=TRAIN.key,
        corregen=flow.program,
        spec=TRAIN.spec_file,
        out=subpath(output[0], parent=True),
    shell:
        "{params.corregen} stage train --spec {params.spec:q} --out {params.out:q}"
