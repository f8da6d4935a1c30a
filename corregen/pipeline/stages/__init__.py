"""One module per stage, each with `run(context)`."""
