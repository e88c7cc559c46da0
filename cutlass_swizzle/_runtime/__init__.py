"""Running kernels on PyTorch's tensors. Only `api` can be imported without PyTorch."""
