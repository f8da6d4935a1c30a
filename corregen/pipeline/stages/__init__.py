"""One module for each stage, whose `run` reads its inputs, calls the core and writes its outputs."""
