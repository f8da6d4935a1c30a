"""The config, its catalogues and the machine."""
