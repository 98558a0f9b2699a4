"""Times one NVIDIA GPU with PyTorch, for `stepcast validate` and `stepcast calibrate`."""
