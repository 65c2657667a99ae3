"""The Model interface, and a module per model kind with its stored arrays, its scoring and its training."""
