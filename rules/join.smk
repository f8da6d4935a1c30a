JOIN = flow.stage("join")


rule join:
    """Match the views by id."""
    input:
        manifests=JOIN.input("manifest.json"),
        features=JOIN.input("features.h5"),
    output:
        views=f"{JOIN.folder}/views.safetensors",
        samples=f"{JOIN.folder}/samples.json",
    log:
        f"{JOIN.folder}/join.log",
    threads: 1
    resources:
        **JOIN.request,
    params:
        key=JOIN.key,
        order=JOIN.order,
    shell:
        RUN_JOB
