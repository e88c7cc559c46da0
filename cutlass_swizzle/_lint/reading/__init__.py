"""Python, as both a wrapper and a kernel mean it. Nothing is imported or run."""
