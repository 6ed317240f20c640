"""Distribution strategies, the training step and loop, and checkpoints. It knows no task."""
