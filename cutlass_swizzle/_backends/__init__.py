"""One folder for each backend. Nothing outside this package knows which there are."""
