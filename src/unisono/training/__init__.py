"""Train models, and average their checkpoints."""
