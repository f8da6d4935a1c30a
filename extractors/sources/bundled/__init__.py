"""Layouts whose sample is some files of one name: folders, and tar files."""
