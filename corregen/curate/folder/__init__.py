"""A results folder: writing it, opening it, and what it needs of the cache."""
