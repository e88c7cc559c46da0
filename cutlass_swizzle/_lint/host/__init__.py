"""The wrapper: which tensors and sizes it accepts, and how it launches the kernel."""
