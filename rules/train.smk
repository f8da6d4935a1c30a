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
    threads: TRAIN.threads
    resources:
        **TRAIN.request,
        gpu=TRAIN.gpu,
        gpu_slots=TRAIN.gpu_slots,
    params:
        key=TRAIN.key,
        order=TRAIN.order,
    shell:
        RUN_JOB
