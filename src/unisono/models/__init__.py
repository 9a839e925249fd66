"""One Transformer, the operations that it runs on, and importers for published checkpoints."""
