"""What is claimed of a launch. Each claim is proved, refuted by a witness, or left open."""
