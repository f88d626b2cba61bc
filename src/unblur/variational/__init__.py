"""Variational denoising models as Markov random fields: their energy, minimizer and samples."""

from unblur.variational.api import Denoised, Energy, Sampled, denoise, energy, sample

__all__ = ["Denoised", "Energy", "Sampled", "denoise", "energy", "sample"]
