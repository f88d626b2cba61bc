"""The learned cascade: small networks between data steps in the Fourier domain."""
