"""A module for each format of file that holds rows. Each reads it into `Records`, and writes some rows back."""
