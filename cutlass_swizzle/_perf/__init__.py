"""Predicting DRAM traffic and time from a schedule alone."""
