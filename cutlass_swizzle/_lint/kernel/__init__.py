"""The kernel: its loads and stores, as terms over program ids, lanes and loop counters."""
