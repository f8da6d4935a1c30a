JOIN = flow.stage("join")


rule join:
    """Make the table of rows, and find each row's vectors."""
    input:
        manifests=JOIN.input("manifest.json"),
        features=JOIN.input("features.h5"),
    output:
        views=f"{JOIN.folder}/views.safetensors",
        measures=f"{JOIN.folder}/measures.safetensors",
        rows=f"{JOIN.folder}/rows.table",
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
