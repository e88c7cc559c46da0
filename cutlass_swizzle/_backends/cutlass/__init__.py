"""What the CUTLASS backends share. It declares no family of its own."""
