"""Turn a blurred or noisy picture into a sharp one, with nothing to tune."""
