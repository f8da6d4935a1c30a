# A folder on the command line, such as results/food101/, becomes a rule that only asks for files.
# As a directory() output, the folder would lose the user's own files on each rerun.
for folder in flow.requested_folders:

    rule:
        name:
            folder
        input:
            flow.target(folder),
