"""What a backend declares, how backends are found, and whole configurations of their kernels."""
