"""The work that the workflow's stages and the curation functions share. It knows nothing of plans or jobs."""
