"""The steps of curation: read, embed, fit and write. `judge`, which the workflow shares, is in `pipeline.core`."""
