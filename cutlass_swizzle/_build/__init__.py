"""Running compilers, and the one cache on disk of what they make. Needs no GPU."""
