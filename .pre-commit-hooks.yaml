- id: cutlass-swizzle
  name: cutlass-swizzle check
  description: Proves Triton kernels right, or finds their faults.
  entry: cutlass-swizzle check --allow-empty
  language: python
  additional_dependencies: [z3-solver]
  types: [python]
  require_serial: true
