"""The papers' figures. Each is a function that draws on a page and returns the numbers that it drew."""
