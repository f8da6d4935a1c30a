# Rules that only ask for files. A directory() output would delete the user's own files in the folder on each rerun.
for target in flow.target_names:

    rule:
        name:
            target
        input:
            flow.target(target),
