"""What every backend provides: a kernel, its resources, its source and its compiled form."""
