"""The writers of formats other than the input's, and what a folder needs beside its rows."""
