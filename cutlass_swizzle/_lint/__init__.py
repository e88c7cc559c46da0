"""The linter: reads a Triton kernel with its launch, and proves or refutes the whole of it."""
