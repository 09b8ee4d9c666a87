"""The Zeek scripts and the models that ship with the package."""

from pathlib import Path

SCRIPTS = Path(__file__).parent / "zeek"
MODELS = Path(__file__).parent / "models"
