"""Building kernels, timing them on a GPU, and fitting a device to the results."""
