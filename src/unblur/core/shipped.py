"""Where the trained models that come with the package lie."""

from pathlib import Path

MODELS = Path(__file__).parents[1] / "models"
