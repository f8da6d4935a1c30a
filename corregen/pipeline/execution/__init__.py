"""Run a plan, with Snakemake or in this process."""
