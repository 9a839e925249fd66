"""The training operations as compiled CPU kernels, with their gradients."""
