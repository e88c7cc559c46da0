"""Integer terms, and the three things done with them: proving, evaluating and inverting."""
