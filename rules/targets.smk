# Rules that only ask for files. A directory() output would delete the user's own files in the folder on each rerun.
for target in flow.target_names:

    rule:
        name:
            target
        input:
            flow.target(target),


rule misspelt_target:
    """Never runs: it turns a mistyped name into a message with the nearest right one."""
    input:
        flow.refuse,
    output:
        "{misspelt}",
